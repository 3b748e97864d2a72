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
	host       record.Host
	room       platform.Room
	processors processors
	// noKVM says why guests must be emulated, if they must.
	noKVM string
	// pools holds those of the study's that can be used.
	pools     map[string]pool
	network   network
	hugePages hugePages
	// faults keep the host from being used at any load.
	faults []platform.Finding
}

const waitingForDaemon = "Waiting for libvirt. A daemon that has just started can take a minute to probe QEMU."

// survey finds all of a host's faults at once. Only a host without any is remembered, since they may be mended.
// It fails if the host cannot be reached.
func (c *cluster) survey(ctx context.Context, h *host) (*facts, error) {
	h.factsMu.Lock()
	defer h.factsMu.Unlock()
	if h.facts != nil {
		return h.facts, nil
	}
	done := platform.Waiting(ctx, waitingForDaemon)
	defer done()
	known, err := ask(ctx, h, func(conn *rpc.Libvirt) (*facts, error) { return c.readFacts(conn, h), nil })
	if err == nil && len(known.faults) == 0 {
		h.facts = known
	}
	return known, err
}

func (c *cluster) readFacts(conn *rpc.Libvirt, h *host) *facts {
	f := &facts{pools: map[string]pool{}}
	note := func(faults []platform.Finding, err error) {
		f.faults = append(f.faults, platform.OnHost(h.uri, faults)...)
		if err != nil {
			f.faults = append(f.faults, h.unreachable(fmt.Errorf("host %s: %w", h.uri, err)))
		}
	}
	note(nil, cmp.Or(f.readMachine(conn, h.uri), f.readMemory(conn)))
	if f.noKVM != "" && !c.settings.Emulate {
		note([]platform.Finding{h.withoutKVM(conn, f.noKVM)}, nil)
	}
	note(f.readPools(conn, h, c.settings.Datastores))
	note(f.readNetwork(conn, h, c.settings))
	if c.settings.HugePages {
		note(nil, f.readHugePages(conn, c.settings.NUMANodes))
	}
	return f
}

// hostFacts returns the facts of a host that can be used.
func (c *cluster) hostFacts(ctx context.Context, h *host) (*facts, error) {
	known, err := c.survey(ctx, h)
	if err != nil {
		return nil, err
	}
	for _, fault := range known.faults {
		err = errors.Join(err, errors.New(fault.String()))
	}
	return known, err
}

func (f *facts) readMachine(conn *rpc.Libvirt, uri string) error {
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
	f.host = record.Host{
		Name: name, CPUs: int(cpus), Memory: int64(memory) << 10,
		CPUModel: strings.TrimSpace(cpu.Vendor + " " + cpu.Model),
	}
	f.host.Engine, f.host.System = versions(conn), systemOf(conn)
	f.processors = processorsOf(capabilities, int(cpus)).refine(uri, name, ownMachine())
	f.noKVM = whyNoKVM(capabilities, expand(conn, cpu))
	return errors.Join(err, nameErr, payload.CheckMachine("linux", cpu.Arch))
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
	isKVM := func(d libvirtxml.CapsGuestDomain) bool { return d.Type == "kvm" }
	offered := slices.ContainsFunc(capabilities.Guests, func(g libvirtxml.CapsGuest) bool {
		return g.Arch.Name == "x86_64" && slices.ContainsFunc(g.Arch.Domains, isKVM)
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

func (c *cluster) Describe(ctx context.Context) ([]record.Host, error) {
	return platform.Gather(c.hosts, func(h *host) ([]record.Host, error) {
		known, err := c.hostFacts(ctx, h)
		if err != nil {
			return nil, err
		}
		described := known.host
		described.Address = h.uri
		described.System = c.settings.discloseMigration(described.System)
		return []record.Host{described}, nil
	})
}
