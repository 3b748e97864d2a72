package libvirt

import (
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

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

func TestPinnedGuestsStayOnTheirHosts(t *testing.T) {
	c := &cluster{settings: Settings{Pin: true}, hosts: []*host{{}, {}}}
	c.settings.Datastores = []string{"a", "b"}
	lacks := c.unsupportedOps(t.Context(), "r")
	if len(lacks) != 2 || !strings.Contains(lacks[record.LiveMigration], "pinned") || !strings.Contains(lacks[record.SharedNothingMigration], "pinned") {
		t.Errorf("%v", lacks)
	}
}
