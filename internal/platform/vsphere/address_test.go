package vsphere_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
)

func called(name node.Name) node.Spec {
	spec := small
	spec.Name = name
	return spec
}

func (r *rig) macOf(spec node.Spec) string {
	r.t.Helper()
	for _, device := range r.VM(r.nameOf(spec)).Config.Hardware.Device {
		if card, ok := device.(types.BaseVirtualEthernetCard); ok {
			return card.GetVirtualEthernetCard().MacAddress
		}
	}
	r.t.Fatal("the VM has no network card")
	return ""
}

func expectNoAddress(t *testing.T, err error) {
	t.Helper()
	if limit, ok := errors.AsType[*platform.Limit](err); !ok || limit.Topic != platform.Addresses {
		t.Errorf("the error is %v", err)
	}
}

func TestVMsUseTheirMACsAgain(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	r := newRig(t, nil)
	r.create(called("a"))
	second := r.create(called("b"))
	a, b := r.macOf(called("a")), r.macOf(called("b"))
	r.Must(second.Remove(t.Context()))
	r.create(called("clone"))
	clone := r.macOf(called("clone"))
	r.end()
	next := rigOn(t, r.VCenter, nil)
	next.create(called("z"))
	if z := next.macOf(called("z")); a == b || clone != b || z != a {
		t.Errorf("two VMs had %s and %s, the second's successor %s, and the next run's first %s", a, b, clone, z)
	}
	next.end()
}

func TestAVMWithoutAnAddressIsALimit(t *testing.T) {
	r := rigOn(t, simulate(t, func(_ context.Context, m vspheretest.Machine) error {
		m.Tell("log", base64.StdEncoding.EncodeToString([]byte("No DHCP server gave the guest an address.\n")))
		m.Tell("status", "1")
		return nil
	}), nil)
	_, err := r.try(small)
	expectNoAddress(t, err)
	r.end()

	r = newRig(t, func(s *vsphere.Settings) { s.Networks = []string{"VM Network", "DC0_DVPG0"} })
	r.SetNetwork(vspheretest.Network{FirstCardOnly: true})
	_, err = r.try(small)
	expectNoAddress(t, err)
	r.end()
}

func TestVMsTakeStaticAddresses(t *testing.T) {
	// The subnet is random, which keeps the VMs of two test processes apart.
	subnet := fmt.Sprintf("127.%d.%d.", 1+rand.N(60), rand.N(256))
	r := newRig(t, func(s *vsphere.Settings) {
		s.StaticAddresses = &guestnet.Static{Range: subnet + "10-" + subnet + "12", Prefix: 8}
	})
	expectText(t, r.blockers(called("a"), called("b"), called("c"), called("d")),
		"has 3 addresses, and the guests need 4")
	r.SetNetwork(vspheretest.Network{Occupied: []string{subnet + "10"}})
	expectText(t, r.create(called("a")).Address(1), subnet+"11:1")
	expectText(t, r.create(called("b")).Address(1), subnet+"12:1")
	_, err := r.try(called("c"))
	expectNoAddress(t, err)
	r.end()

	r.SetNetwork(vspheretest.Network{IgnoresOffers: true})
	_, err = r.try(small)
	if expectText(t, err, "platform.image"); !errors.Is(err, platform.ErrSetup) {
		t.Errorf("an image that ignores the offer gave %v", err)
	}
	r.end()
}
