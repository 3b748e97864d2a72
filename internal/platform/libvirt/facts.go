package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/record"
)

// facts is what is known of a host from before our first node.
type facts struct {
	host record.Host
	room platform.Room
	// noKVM says why guests must be emulated, if they must.
	noKVM string
	pools map[string]pool
}

type pool struct {
	folder string
	free   node.Bytes
}

// learn asks a host once. After a failure, which may pass, the next caller asks again.
func (c *cluster) learn(ctx context.Context, h *host) (*facts, error) {
	h.learning.Lock()
	defer h.learning.Unlock()
	if h.facts != nil {
		return h.facts, nil
	}
	brief, cancel := briefly(ctx)
	defer cancel()
	known, err := ask(brief, h, func(conn *rpc.Libvirt) (*facts, error) {
		f := &facts{pools: map[string]pool{}}
		return f, errors.Join(f.readMachine(conn), f.readMemory(conn), f.readPools(conn, c.settings.Datastores), c.checkNetwork(conn))
	})
	if err == nil {
		h.facts = known
	}
	return known, err
}

func (f *facts) readMachine(conn *rpc.Libvirt) error {
	var capabilities libvirtxml.Caps
	text, err := conn.ConnectGetCapabilities()
	if err == nil {
		err = capabilities.Unmarshal(text)
	}
	if err != nil {
		return err
	}
	cpu := capabilities.Host.CPU
	if cpu == nil || cpu.Arch != "x86_64" {
		return errors.New("the appliance boots only on x86_64 hosts")
	}
	_, memory, cpus, _, _, _, _, _, err := conn.NodeGetInfo()
	name, nameErr := conn.ConnectGetHostname()
	f.host = record.Host{Name: name, CPUs: int(cpus), Memory: int64(memory) << 10, CPUModel: strings.TrimSpace(cpu.Vendor + " " + cpu.Model)}
	f.host.Engine, f.host.System = versions(conn), systemOf(conn)
	f.room.CPUs = cpusOf(capabilities, int(cpus))
	f.noKVM = whyNoKVM(capabilities, expand(conn, cpu))
	return errors.Join(err, nameErr, payload.CheckMachine("linux", cpu.Arch))
}

// cpusOf returns a host's CPUs by core. If it states no topology, they are the first so many.
func cpusOf(capabilities libvirtxml.Caps, count int) (cpus []int) {
	siblings := map[int]string{}
	if numa := capabilities.Host.NUMA; numa != nil && numa.Cells != nil {
		for _, cell := range numa.Cells.Cells {
			for _, cpu := range cmp.Or(cell.CPUS, &libvirtxml.CapsHostNUMACPUs{}).CPUs {
				cpus, siblings[cpu.ID] = append(cpus, cpu.ID), cpu.Siblings
			}
		}
	}
	if len(cpus) != count {
		cpus = nil
		for n := range count {
			cpus = append(cpus, n)
		}
	}
	return platform.ByCore(cpus, func(cpu int) int { return platform.CoreOf(cpu, siblings[cpu]) })
}

// expand returns a CPU's XML with all of its model's features, or "" if the daemon cannot say.
func expand(conn *rpc.Libvirt, cpu *libvirtxml.CapsHostCPU) string {
	text, _ := cpu.Marshal() // without it the call fails
	expanded, _ := conn.ConnectBaselineCPU([]string{text}, rpc.ConnectBaselineCPUExpandFeatures)
	return expanded
}

var hardwareVirtualization = regexp.MustCompile(`policy='require' name='(vmx|svm)'`)

// whyNoKVM does not trust /dev/kvm alone: without the CPU's help, its guests can hang at once.
func whyNoKVM(capabilities libvirtxml.Caps, cpu string) string {
	offered := slices.ContainsFunc(capabilities.Guests, func(g libvirtxml.CapsGuest) bool {
		return g.Arch.Name == "x86_64" && slices.ContainsFunc(g.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == "kvm" })
	})
	switch {
	case !offered:
		return "libvirt offers no KVM here"
	case cpu != "" && !hardwareVirtualization.MatchString(cpu):
		return "libvirt offers KVM, but the CPU has neither vmx nor svm, and guests would hang"
	default:
		return ""
	}
}

func (f *facts) readMemory(conn *rpc.Libvirt) error {
	const allCells = -1
	_, n, err := conn.NodeGetMemoryStats(0, allCells, 0)
	if err != nil {
		return err
	}
	stats, _, err := conn.NodeGetMemoryStats(n, allCells, 0)
	for _, stat := range stats {
		if stat.Field != "total" { // the others are free memory and caches
			f.room.Memory += node.Bytes(stat.Value) * node.KiB
		}
	}
	return err
}

func (f *facts) readPools(conn *rpc.Libvirt, names []string) error {
	for _, name := range names {
		found, err := refreshed(conn, name)
		if err != nil {
			return err
		}
		var described libvirtxml.StoragePool
		text, err := conn.StoragePoolGetXMLDesc(found, 0)
		if err = cmp.Or(err, described.Unmarshal(text)); err != nil {
			return err
		}
		if !slices.Contains([]string{"dir", "fs", "netfs"}, described.Type) {
			return fmt.Errorf("the pool %q is of type %s, and linked clones need one of files: dir, fs or netfs", name, described.Type)
		}
		f.pools[name] = pool{folder: described.Target.Path, free: node.Bytes(described.Available.Value)}
	}
	return nil
}

func (c *cluster) checkNetwork(conn *rpc.Libvirt) (err error) {
	if c.settings.Bridge == "" {
		_, err = conn.NetworkLookupByName(c.settings.Network)
	}
	return err
}

func (c *cluster) Describe(ctx context.Context) ([]record.Host, error) {
	return platform.Gather(c.hosts, func(h *host) ([]record.Host, error) {
		known, err := c.learn(ctx, h)
		if err != nil {
			return nil, err
		}
		described := known.host
		described.Address = h.uri
		described.System = c.settings.discloseMigration(described.System)
		return []record.Host{described}, nil
	})
}
