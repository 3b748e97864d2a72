//go:build accept && linux

package accept

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/appliance"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/libvirt"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/platformtest"
)

// virshOnA runs a command on the libvirt lab's first host.
func virshOnA(t *testing.T, words ...string) []string {
	t.Helper()
	return tool(t, append([]string{"virsh", "--quiet", "-c", lab(t, "LAB_LIBVIRT_A")}, words...)...)
}

// defineNetwork gives the first host a stopped network for the length of the test. Its subnet is 198.18.52.0/24.
func defineNetwork(t *testing.T, name, inner string) {
	file := filepath.Join(t.TempDir(), "network.xml")
	text := fmt.Sprintf("<network><name>%s</name><forward mode='open'/><bridge stp='off'/>"+
		"<dns enable='no'/>%s</network>", name, inner)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	virshOnA(t, "net-define", file)
	t.Cleanup(func() { virshOnA(t, fmt.Sprintf("net-destroy %s; net-undefine %[1]s", name)) })
}

// enterA runs a command in the first host's namespaces.
func enterA(t *testing.T, words ...string) {
	t.Helper()
	pid, err := os.ReadFile(lab(t, "LAB_LIBVIRT_SHARED") + "/../a/pid")
	if err != nil {
		t.Fatal(err)
	}
	enter := []string{"nsenter", "--target", strings.TrimSpace(string(pid)), "--mount", "--net", "--pid"}
	tool(t, append(enter, words...)...)
}

// startNetwork also has the host answer for its guests on the lab's bridge, so that this machine reaches them.
func startNetwork(t *testing.T, name, inner string) {
	defineNetwork(t, name, inner)
	virshOnA(t, "net-start", name)
	enterA(t, "sysctl", "net.ipv4.conf.br0.proxy_arp=1")
	t.Cleanup(func() { enterA(t, "sysctl", "net.ipv4.conf.br0.proxy_arp=0") })
}

// guestRun is a run on the first host.
type guestRun struct {
	platform.Platform
	t    *testing.T
	site platformtest.Site
	id   node.RunID
}

// openOnA returns a run by a new controller.
func openOnA(t *testing.T, program payload.Source, change func(*libvirt.Settings)) *guestRun {
	return openWithCache(t, t.TempDir(), program, change)
}

func openWithCache(t *testing.T, cache string, program payload.Source, change func(*libvirt.Settings)) *guestRun {
	s := libvirt.Defaults()
	s.Hosts, s.Datastores, s.Emulate = libvirtHosts(t)[:1], []string{"local"}, true
	change(&s)
	defer t.Setenv("XDG_CACHE_HOME", os.Getenv("XDG_CACHE_HOME"))
	t.Setenv("XDG_CACHE_HOME", cache)
	r := &guestRun{libvirt.New(s, nil, program, nil), t, site(t, libvirtLab(t)), platformtest.NewRun()}
	t.Cleanup(func() {
		r.end()
		platform.Disconnect(r.Platform)
	})
	return r
}

func (r *guestRun) end() {
	if err := platform.DestroyRun(context.Background(), r.Platform, r.id); err != nil {
		r.t.Error(err)
	}
}

// blockers returns what Check has against so many guests.
func (r *guestRun) blockers(guests int) []platform.Finding {
	demands := make([]node.Demand, guests)
	for i := range demands {
		demands[i].Spec = r.site.Node
		demands[i].Spec.Name = node.Name(fmt.Sprint("guest-", i+1))
	}
	return slices.DeleteFunc(r.Check(r.t.Context(), "", demands), func(f platform.Finding) bool {
		return f.Severity != platform.Blocker
	})
}

// try creates guests at once, and greets their agents.
func (r *guestRun) try(names ...node.Name) ([]platform.Node, error) {
	ctx := r.t.Context()
	if err := r.Lease(ctx, r.id, nil); err != nil {
		return nil, err
	}
	return platform.Gather(names, func(name node.Name) ([]platform.Node, error) {
		spec, identity := r.site.Node, r.site.Identity(r.id, name)
		spec.Name = name
		guest, err := r.Create(ctx, spec, identity)
		if err != nil {
			return nil, err
		}
		conn, err := guest.Dial(ctx)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		return []platform.Node{guest}, r.site.Greet(conn, identity)
	})
}

// create returns the guests, and their addresses in order.
func (r *guestRun) create(names ...node.Name) (guests []platform.Node, addresses []string) {
	r.t.Helper()
	guests, err := r.try(names...)
	if err != nil {
		r.t.Fatal(err)
	}
	for _, guest := range guests {
		address, _, _ := net.SplitHostPort(guest.Address(1))
		addresses = append(addresses, address)
	}
	return guests, slices.Sorted(slices.Values(addresses))
}

func (r *guestRun) expectLimit(topic platform.Topic, name node.Name) {
	r.t.Helper()
	_, err := r.try(name)
	r.t.Log(err)
	if limit, ok := errors.AsType[*platform.Limit](err); !ok || limit.Topic != topic {
		r.t.Errorf("the error is no limit of %s", topic)
	}
}

func builtDisk(t *testing.T) string {
	image, err := appliance.Image{Flavour: node.Embedded, Format: appliance.Qcow2}.Build(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func TestLabTheCommandsOfACheckMendAHost(t *testing.T) {
	image := filepath.Join(t.TempDir(), "unused.qcow2")
	if err := os.WriteFile(image, []byte("QFI\xfb"), 0o600); err != nil {
		t.Fatal(err)
	}
	defineNetwork(t, "bare", "<ip address='198.18.52.1' netmask='255.255.255.240'/>")
	virshOnA(t, "pool-define-as stopped dir --target /var/lib/libvirt/images/stopped; pool-build stopped")
	r := openOnA(t, nil, func(s *libvirt.Settings) {
		s.Image, s.Network, s.Datastores = image, "bare", []string{"it's missing", "stopped"}
	})
	faults := r.blockers(1)
	if len(faults) != 4 {
		t.Fatalf("two pools, a network and its DHCP are at fault, and the check found %v", faults)
	}
	for _, fault := range faults {
		tool(t, "sh", "-ec", strings.Join(fault.Commands, "\n"))
	}
	for _, pool := range []string{"it's missing", "stopped"} {
		t.Cleanup(func() {
			for _, command := range []string{"pool-destroy", "pool-delete", "pool-undefine"} {
				virshOnA(t, command, pool)
			}
		})
	}
	if left := r.blockers(13); len(left) > 0 {
		t.Errorf("after the commands, the same platform finds %v", left)
	}
	if left := r.blockers(14); len(left) != 1 || left[0].Topic != platform.Addresses {
		t.Errorf("14 guests on 13 addresses gave %v", left)
	}

	r = openOnA(t, nil, func(s *libvirt.Settings) {
		s.Image, s.Bridge, s.HugePages, s.Emulate = image, "br9", true, false
	})
	found := fmt.Sprint(r.blockers(1))
	for _, want := range []string{`no bridge "br9"`, "allocpages", "cannot run at full speed"} {
		if !strings.Contains(found, want) {
			t.Errorf("%q is not in %s", want, found)
		}
	}
	left := openOnA(t, nil, func(s *libvirt.Settings) { s.Image, s.Bridge = image, "br0" }).blockers(1)
	if len(left) > 0 {
		t.Errorf("a bridge that is there gave %v", left)
	}
}

func TestASmallDHCPRangeInLab(t *testing.T) {
	image, program := builtDisk(t), staticBuild(t)
	dhcp := "<range start='198.18.52.11' end='198.18.52.22'/>"
	for n := range 9 {
		dhcp += fmt.Sprintf("<host mac='52:54:00:00:00:0%d' ip='198.18.52.%d'/>", n, 11+n)
	}
	startNetwork(t, "twelve", "<ip address='198.18.52.1' prefix='24'><dhcp>"+dhcp+"</dhcp></ip>")
	settings := func(s *libvirt.Settings) { s.Image, s.Network = image, "twelve" }
	other := openOnA(t, program, settings)
	other.create("a")

	cache := t.TempDir()
	r := openWithCache(t, cache, program, settings)
	fits, over := r.blockers(2), r.blockers(3)
	if len(fits) > 0 || !strings.Contains(fmt.Sprint(over), "12 addresses, of which others hold 10") {
		t.Errorf("2 guests gave %v, and 3 gave %v", fits, over)
	}
	guests, first := r.create("a", "b")
	if err := platform.Each(guests, func(guest platform.Node) error { return guest.Remove(t.Context()) }); err != nil {
		t.Fatal(err)
	}
	r.end()
	// Their leases are still there, and are the next run's own.
	r = openWithCache(t, cache, program, settings)
	if found := r.blockers(2); len(found) > 0 {
		t.Errorf("the controller's next run finds %v", found)
	}
	if _, second := r.create("c", "d"); !slices.Equal(first, second) {
		t.Errorf("the first guests had %v, and the next %v", first, second)
	}
	r.expectLimit(platform.Addresses, "e")
	r.end()
	other.end()
	if leases := virshOnA(t, "net-dhcp-leases", "twelve"); len(leases) > 0 {
		t.Errorf("the runs have left the leases %v", leases)
	}
}

func TestStaticAddressesInLab(t *testing.T) {
	image, program := builtDisk(t), staticBuild(t)
	// The host itself answers for the range's first address.
	startNetwork(t, "static", "<ip address='198.18.52.1' prefix='24'/><ip address='198.18.52.10' prefix='32'/>")
	r := openOnA(t, program, func(s *libvirt.Settings) {
		s.Image, s.Network = image, "static"
		s.StaticAddresses = &guestnet.Static{Range: "198.18.52.10-198.18.52.12", Prefix: 24, Gateway: "198.18.52.1"}
	})
	if fits, over := r.blockers(3), r.blockers(4); len(fits) > 0 || len(over) != 1 {
		t.Errorf("3 guests gave %v, and 4 gave %v", fits, over)
	}
	guests, addresses := r.create("a", "b")
	if !slices.Equal(addresses, []string{"198.18.52.11", "198.18.52.12"}) {
		t.Errorf("the guests have %v", addresses)
	}
	r.expectLimit(platform.Addresses, "c")
	if err := guests[0].Remove(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.create("c")
}

func TestAFullPoolInLab(t *testing.T) {
	image, program := builtDisk(t), staticBuild(t)
	const folder = "/var/lib/libvirt/small"
	enterA(t, "mount", "--mkdir", "-t", "tmpfs", "-o", "size=64m", "small", folder)
	virshOnA(t, "pool-create-as", "small", "dir", "--target", folder)
	t.Cleanup(func() {
		virshOnA(t, "pool-destroy", "small")
		enterA(t, "umount", folder)
	})
	r := openOnA(t, program, func(s *libvirt.Settings) {
		s.Image, s.Datastores, s.Cache = image, []string{"small"}, "write-back"
	})
	r.expectLimit(platform.Disk, "template")

	// With room for the template and the seed alone, QEMU pauses the guest as it boots.
	var need int64
	for _, file := range []string{image, build(t, static)} {
		info, err := os.Stat(file)
		if err != nil {
			t.Fatal(err)
		}
		need += info.Size()
	}
	enterA(t, "mount", "-o", fmt.Sprint("remount,size=", need+int64(2*node.MiB)), folder)
	r.expectLimit(platform.Disk, "boot")

	enterA(t, "mount", "-o", "remount,size=2g", folder)
	r.create("a")
}
