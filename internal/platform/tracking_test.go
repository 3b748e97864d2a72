package platform_test

import (
	"os"
	"path/filepath"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func TestConnectionsThatWouldFillTheTrackingTableAreRefused(t *testing.T) {
	demand := func(role node.Role, connections int) node.Demand {
		return node.Demand{Spec: node.Spec{Role: role}, Needs: node.Needs{Descriptors: connections}}
	}
	for name, c := range map[string]struct {
		count   string
		demands []node.Demand
		want    platform.Severity
	}{
		"they fit":               {"7", []node.Demand{demand(node.Driver, 800), demand("app", 880)}, platform.OK},
		"two drivers do not":     {"7", []node.Demand{demand(node.Driver, 500), demand(node.Driver, 500)}, platform.Blocker},
		"drivers are elsewhere":  {"7", []node.Demand{demand("app", 950)}, platform.Blocker},
		"nothing is tracked":     {"0", []node.Demand{demand(node.Driver, 5000)}, ""},
		"there is no such table": {"", []node.Demand{demand(node.Driver, 5000)}, ""},
	} {
		proc := t.TempDir()
		if c.count != "" {
			folder := filepath.Join(proc, "sys/net/netfilter")
			if err := os.MkdirAll(folder, 0o700); err != nil {
				t.Fatal(err)
			}
			for file, text := range map[string]string{"nf_conntrack_max": "1000\n", "nf_conntrack_count": c.count + "\n"} {
				if err := os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
		var got platform.Finding
		for _, got = range platform.ReadTracking(proc).Check(c.demands) {
			t.Log(got)
		}
		if got.Severity != c.want || (got.Commands != nil) != (c.want == platform.Blocker) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
