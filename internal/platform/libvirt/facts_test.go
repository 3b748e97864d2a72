package libvirt

import (
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

func TestKVMNeedsTheCPUsHelp(t *testing.T) {
	offering := func(kind string) libvirtxml.Caps {
		return libvirtxml.Caps{Guests: []libvirtxml.CapsGuest{{Arch: libvirtxml.CapsGuestArch{Name: "x86_64", Domains: []libvirtxml.CapsGuestDomain{{Type: kind}}}}}}
	}
	const able, unable = "<feature policy='require' name='svm'/>", "<feature policy='disable' name='svm'/>"
	if whyNoKVM(offering("kvm"), able) != "" || whyNoKVM(offering("kvm"), unable) == "" || whyNoKVM(offering("qemu"), able) == "" {
		t.Error("KVM is used where it cannot work, or not where it can")
	}
}

func TestAStudysTuningReachesTheDomain(t *testing.T) {
	s := Defaults()
	s.Pin, s.HugePages, s.NUMANodes, s.Cache, s.Bridge = true, true, []int{0, 1}, "write-back", "br7"
	s.Devices = map[string]string{"store": "<hostdev mode='subsystem' type='pci'/>", "mail": "<sound/>"}
	h := &host{facts: &facts{room: platform.Room{CPUs: []int{3, 2, 1, 0}}}}
	g := &guest{cluster: &cluster{settings: s}, lease: &lease{run: "r"}, spec: platform.GuestSized(node.Spec{Name: "store-1", Role: "store", CPUs: 1.5})}
	text, err := g.domainXML(h, volume{})
	for _, want := range []string{
		`type="kvm"`, "<vcpu>2<", "<global_quota>150000<", `vcpu="1" cpuset="3"`, "<hugepages>", `nodeset="0,1"`, `cache="writeback"`, `bridge="br7"`, "<hostdev",
	} {
		if err != nil || !strings.Contains(text, want) || strings.Contains(text, "sound") {
			t.Fatalf("%v; %s is not in:\n%s", err, want, text)
		}
	}
}

func TestACoresThreadsArePinnedTogether(t *testing.T) {
	var capabilities libvirtxml.Caps
	if err := capabilities.Unmarshal(`<capabilities><host><topology><cells><cell id="0"><cpus>
		<cpu id="0" siblings="0,2"/><cpu id="1" siblings="1,3"/><cpu id="2" siblings="0,2"/><cpu id="3" siblings="1,3"/>
		</cpus></cell></cells></topology></host></capabilities>`); err != nil {
		t.Fatal(err)
	}
	var pins platform.Pins
	if got := platform.ListCPUs(pins.Take(node.Spec{CPUs: 2}, cpusOf(capabilities, 4))); got != "1,3" {
		t.Errorf("a guest of 2 CPUs got %s", got)
	}
	if got := platform.ListCPUs(cpusOf(libvirtxml.Caps{}, 3)); got != "2,1,0" {
		t.Errorf("without a topology the CPUs are %s", got)
	}
}

func TestPinnedGuestsStayOnTheirHosts(t *testing.T) {
	c := &cluster{settings: Settings{Pin: true}, hosts: []*host{{}, {}}}
	c.settings.Datastores = []string{"a", "b"}
	lacks := c.Lacks(t.Context(), "r")
	if len(lacks) != 2 || !strings.Contains(lacks[record.LiveMigration], "pinned") || !strings.Contains(lacks[record.SharedNothingMigration], "pinned") {
		t.Errorf("%v", lacks)
	}
}
