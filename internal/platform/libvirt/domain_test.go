package libvirt

import (
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
	"tilemark/internal/platform/vm"
)

// twoSockets has two NUMA nodes of four cores. CPUs n and n+8 are siblings.
func twoSockets() processors {
	p := processors{memory: map[int]node.Bytes{0: 8 * node.GiB, 1: 8 * node.GiB}}
	for cpu := range 16 {
		p.topology = append(p.topology, placement.Thread{CPU: cpu, Core: cpu % 8, NUMA: cpu % 8 / 4})
	}
	return p
}

// clusterOn returns a cluster of one KVM host that is known already, and so is never dialled.
func clusterOn(p processors, change func(*Settings)) *cluster {
	s := Defaults()
	s.Hosts = []string{"host"}
	change(&s)
	h := &host{facts: &facts{processors: p, room: platform.Room{Memory: 12 * node.GiB}}}
	return &cluster{settings: s, hosts: []*host{h}, spread: platform.NewSpread(s.Hosts)}
}

func guestOn(c *cluster, cpus node.CPUs) *guest {
	spec := platform.GuestSized(node.Spec{Name: "store-1", Role: "store", CPUs: cpus})
	return &guest{cluster: c, lease: &heldLease{run: "r"}, Guest: &vm.Guest{Name: "guest", Spec: spec}, home: c.hosts[0], host: c.hosts[0]}
}

// expectXML checks that a guest's XML has each of some texts, and none of those that start with "!".
func expectXML(t *testing.T, g *guest, texts ...string) {
	t.Helper()
	share, err := g.takeShare(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text, err := g.domainXML(g.home, volume{}, share)
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, text, texts...)
}

func expectText(t *testing.T, text string, texts ...string) {
	t.Helper()
	for _, want := range texts {
		if words, absent := strings.CutPrefix(want, "!"); strings.Contains(text, words) == absent {
			t.Fatalf("%s does not hold for:\n%s", want, text)
		}
	}
}

func TestAStudysTuningReachesTheDomain(t *testing.T) {
	c := clusterOn(twoSockets(), func(s *Settings) {
		s.HugePages, s.Cache, s.Bridge = true, "write-back", "br7"
		s.Devices = map[string]string{"store": "<hostdev mode='subsystem' type='pci'/>", "mail": "<sound/>"}
	})
	expectXML(t, guestOn(c, 1.5), `type="kvm"`, "<vcpu>2<", "<global_quota>150000<", "<hugepages>", `cache="writeback"`,
		`bridge="br7"`, "<hostdev", `sockets="1" cores="2" threads="1"`, "!sound", "!cpuset", "!numatune")
}
