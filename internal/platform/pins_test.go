package platform_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
	"tilemark/internal/record"
)

// twoCores has two threads on each.
var twoCores = placement.Topology{{CPU: 0, Core: 0}, {CPU: 1, Core: 1}, {CPU: 2, Core: 0}, {CPU: 3, Core: 1}}

func sized(name node.Name, cpus node.CPUs) node.Spec {
	return node.Spec{Name: name, Role: "app", CPUs: cpus}
}

func take(t *testing.T, pins *platform.Pins, run node.RunID, spec node.Spec) *platform.Pin {
	t.Helper()
	pin, err := pins.Take(t.Context(), run, twoCores, spec)
	if err != nil {
		t.Fatal(err)
	}
	return pin
}

func TestNodesKeepThePlacesOfTheirLeaseWhicheverStartsFirst(t *testing.T) {
	var pins platform.Pins
	a, b := sized("a", 1), sized("b", 1)
	if err := pins.Place(t.Context(), "r", twoCores, []node.Spec{a, b}); err != nil {
		t.Fatal(err)
	}
	second, first := take(t, &pins, "r", b), take(t, &pins, "r", a)
	if got := first.Share().CPUs.String() + " " + second.Share().CPUs.String(); got != "3 2" {
		t.Errorf("the nodes are on %s", got)
	}
	if got := take(t, &pins, "next", b).Share().CPUs.String(); got != "3" {
		t.Errorf("the first node of the next run is on %s", got)
	}
	first.Release()
	if got := pins.Exclusive("r").String(); got != "2" || !first.Describe(record.Node{}).Pinned {
		t.Errorf("after a node has gone, %s is pinned and it is described as %+v", got, first.Describe(record.Node{}))
	}
	again := take(t, &pins, "r", a)
	first.Release()
	if !again.Share().Pinned {
		t.Error("a second release took the CPUs of a later node of the same name")
	}
}

func TestNodesAreUnpinnedWhenTheyOutnumberTheCPUs(t *testing.T) {
	var pins platform.Pins
	var moves []string
	follow := func(name string, pin *platform.Pin, started placement.Share) {
		err := pin.Follow(t.Context(), started, func(_ context.Context, share placement.Share) error {
			moves = append(moves, name+" to "+share.CPUs.String())
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	running, gone := take(t, &pins, "r", sized("running", 1)), take(t, &pins, "r", sized("gone", 1))
	follow("running", running, running.Share())
	follow("gone", gone, gone.Share())
	gone.Release()
	starting := take(t, &pins, "r", sized("starting", 1))
	started := starting.Share()
	take(t, &pins, "r", sized("large", 3))
	follow("starting", starting, started)
	if !slices.Equal(moves, []string{"running to 0-3", "starting to 0-3"}) {
		t.Errorf("the moves were %q", moves)
	}
	described := running.Describe(record.Node{})
	if described.Pinned || described.Placement != nil || !strings.Contains(described.Held, "not pinned") {
		t.Errorf("a node that was moved is described as %+v", described)
	}
}

func TestANodeThatCannotBeMovedFailsThePlacement(t *testing.T) {
	var pins platform.Pins
	refusal := errors.New("no")
	pin := take(t, &pins, "r", sized("a", 1))
	err := pin.Follow(t.Context(), pin.Share(), func(context.Context, placement.Share) error { return refusal })
	if err != nil {
		t.Fatal(err)
	}
	if err := pins.Place(t.Context(), "r", twoCores, []node.Spec{sized("b", 4)}); !errors.Is(err, refusal) {
		t.Errorf("the error is %v", err)
	}
}

func TestAPlanSaysWhenNodesWillNotBePinned(t *testing.T) {
	for _, c := range []struct {
		cpus        node.CPUs
		controllers bool
		want        string
	}{
		{3, true, "Each node is pinned"},
		{4, false, "Each node is pinned"},
		{4, true, "only if no driver"},
		{5, false, "No node is pinned"},
		{0, false, "no ceiling"},
	} {
		got := platform.CheckPins([]node.Demand{{Spec: sized("a", c.cpus)}}, 4, c.controllers)
		if len(got) != 1 || !strings.Contains(got[0].Message, c.want) || got[0].Severity == platform.Blocker {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestAReservationLeavesTheDriversOneCPU(t *testing.T) {
	reserving := func(cpus node.CPUs) node.Demand {
		return node.Demand{Spec: node.Spec{Name: "a", Role: "app", CPUs: cpus, Reserve: true}}
	}
	driver := node.Demand{Spec: node.Spec{Name: "driver", Role: node.Driver}}
	blocks := func(f platform.Finding) bool { return f.Severity == platform.Blocker }
	for cpus, tooMany := range map[node.CPUs]bool{3: false, 4: true} {
		got := platform.Room{CPUs: 4}.Check([]node.Demand{reserving(cpus), driver})
		if slices.ContainsFunc(got, blocks) != tooMany {
			t.Errorf("%v beside a driver on the same platform: %v", cpus, got)
		}
		if got := platform.CheckPins([]node.Demand{reserving(cpus)}, 4, true); (got != nil) != tooMany {
			t.Errorf("%v on the controller's machine: %v", cpus, got)
		}
	}
}

func TestStartingAPlacedNodeCostsTheSameHoweverManyThereAre(t *testing.T) {
	bytesPerNode := func(count int) uint64 {
		var pins platform.Pins
		specs := make([]node.Spec, count)
		for i := range specs {
			specs[i] = sized(node.Name(fmt.Sprint("n", i)), 1)
		}
		if err := pins.Place(t.Context(), "r", twoCores, specs); err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, spec := range specs {
			pin := take(t, &pins, "r", spec)
			if err := pin.Follow(t.Context(), pin.Share(), nil); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		return (after.TotalAlloc - before.TotalAlloc) / uint64(count)
	}
	if few, many := bytesPerNode(50), bytesPerNode(1000); many > 4*few {
		t.Errorf("a node takes %d bytes among 50, and %d among 1,000", few, many)
	}
}
