package platform_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func TestTilesAreSpreadEvenlyAsTheyGrow(t *testing.T) {
	for hosts := 1; hosts <= 12; hosts++ {
		names := make([]string, hosts)
		for i := range names {
			names[i] = fmt.Sprint("host", i)
		}
		spread, counts, auctions := platform.NewSpread(names), make([]int, hosts), make([]int, hosts)
		for tile := range 3 * hosts {
			for _, role := range []node.Role{"auction", "store", "social", "mail", "standby"} {
				spec := node.Spec{Name: node.Name(fmt.Sprint(role, tile)), Role: role}
				host := spread.Of(spec)
				if counts[host]++; role == "auction" {
					auctions[host]++
				}
				if spread.Of(spec) != host || slices.Max(counts)-slices.Min(counts) > 1 {
					t.Fatalf("%d hosts have %v nodes", hosts, counts)
				}
			}
		}
		if slices.Max(auctions)-slices.Min(auctions) > 2 || spread.Of(node.Spec{Name: "x", Host: names[hosts-1]}) != hosts-1 {
			t.Errorf("%d hosts have %v auctions", hosts, auctions)
		}
	}
}

type roomy struct{ platform.Platform }

func (roomy) Check(context.Context, node.RunID, []node.Demand) []platform.Finding { return nil }

func TestNodesThatShareAFolderMustShareAHost(t *testing.T) {
	for host, blockers := range map[string]int{"": 1, "b": 0} {
		sharing := func(name node.Name) node.Demand {
			return node.Demand{Spec: node.Spec{Name: name, Role: "app", Host: host, Shares: true}}
		}
		joined := platform.Join([]platform.Host{{Name: "a", Platform: roomy{}}, {Name: "b", Platform: roomy{}}})
		if got := joined.Check(t.Context(), "", []node.Demand{sharing("app-1"), sharing("app-2")}); len(got) != blockers {
			t.Errorf("on host %q: %v", host, got)
		}
	}
}
