package docker

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/system"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func TestASmallSubnetIsWidenedOnlyWithinItsPool(t *testing.T) {
	pools := []system.NetworkAddressPool{
		{Base: netip.MustParsePrefix("192.0.2.0/26")},
		{Base: netip.MustParsePrefix("198.18.0.0/21")},
	}
	for given, want := range map[string]string{
		"10.89.0.0/24":  "[10.89.252.0/22 10.89.248.0/22 10.89.244.0/22]",
		"198.18.0.0/26": "[198.18.6.0/23 198.18.4.0/23 198.18.2.0/23]",
		"192.0.2.0/28":  "[]",
		"172.18.0.0/16": "[]",
		"10.1.0.0/24":   "[]",
	} {
		if got := fmt.Sprint(widerSubnets(netip.MustParsePrefix(given), pools)); got != want {
			t.Errorf("in place of %s it tries %s", given, got)
		}
	}
}

func TestABridgesLimitsAreFoundBeforehand(t *testing.T) {
	table := filepath.Join(t.TempDir(), "gc_thresh3")
	if err := os.WriteFile(table, []byte("1024\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		subnet, boot string
		most         int
		limit        string
	}{
		{"192.0.2.0/28", "", 13, "/28 subnet"},
		{"172.18.0.0/16", "", 1023, "1023 ports"},
		{"172.18.0.0/16", bootID(), 511, "ARP table"},
	} {
		check := func(network Network, nodes int) []platform.Finding {
			known := facts{Subnet: netip.MustParsePrefix(c.subnet), Boot: c.boot}
			e := &engine{settings: Settings{Network: network}}
			return e.checkAddresses(known, make([]node.Demand, nodes), table)
		}
		over := check(Bridge, c.most+1)
		if len(over) != 1 || over[0].Topic != platform.Addresses || !strings.Contains(over[0].Message, c.limit) {
			t.Errorf("%+v: one too many gives %v", c, over)
		}
		if fits := append(check(Bridge, c.most), check(Host, c.most+1)...); len(fits) > 0 {
			t.Errorf("%+v: %v", c, fits)
		}
	}
}

func TestAnEnginesTableOfConnectionsIsEnlargedOnItsOwnMachine(t *testing.T) {
	demands := []node.Demand{{Needs: node.Needs{Descriptors: 1000}}}
	for boot, want := range map[string]string{bootID(): "sudo sysctl", "another": "ssh -t -- far 'sudo sysctl"} {
		e := &engine{settings: Settings{Network: Bridge}, address: "far"}
		got := e.checkTracking(facts{Tracked: 1000, Boot: boot}, demands)
		if len(got) != 1 || len(got[0].Commands) != 1 || !strings.HasPrefix(got[0].Commands[0], want) {
			t.Errorf("on the boot %s: %v", boot, got)
		}
	}
}
