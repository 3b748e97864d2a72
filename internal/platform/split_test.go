package platform_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// pinningHost pins a node to the CPU that it is given, if it has been told of a driver.
type pinningHost struct {
	platform.Platform
	cpus    cpuset.CPUSet
	leased  []node.Spec
	avoided cpuset.CPUSet
}

func (h *pinningHost) Lease(_ context.Context, _ node.RunID, nodes []node.Spec) error {
	h.leased = nodes
	return nil
}

func (h *pinningHost) Capabilities() platform.Capabilities {
	return platform.Capabilities{PinBeside: h.pinBeside, Avoid: h.avoid}
}

func (h *pinningHost) pinBeside(_ context.Context, _ node.RunID, nodes []node.Spec) (cpuset.CPUSet, error) {
	if drivers, tested := platform.SplitDrivers(nodes); len(drivers) != 1 || len(tested) != 1 {
		return cpuset.New(), nil
	}
	return h.cpus, nil
}

func (h *pinningHost) avoid(_ node.RunID, cpus cpuset.CPUSet) error {
	h.avoided = cpus
	return nil
}

func TestDriversAreToldWhatTheHostsHavePinnedBesideThem(t *testing.T) {
	here, elsewhere, drivers := &pinningHost{cpus: cpuset.New(7)}, &pinningHost{}, &pinningHost{}
	split := platform.Split{
		Nodes:   platform.Join([]platform.Host{{Name: "here", Platform: here}, {Name: "elsewhere", Platform: elsewhere}}),
		Drivers: drivers,
	}
	specs := []node.Spec{{Name: "a", Role: "app"}, {Name: "b", Role: "app"}, {Name: "driver-1", Role: node.Driver}}
	if err := split.Lease(t.Context(), "run", specs); err != nil {
		t.Fatal(err)
	}
	if !drivers.avoided.Equals(here.cpus) || len(here.leased) != 1 || len(elsewhere.leased) != 1 || len(drivers.leased) != 1 {
		t.Errorf("the drivers avoid %v; leased: %v, %v and %v", drivers.avoided, here.leased, elsewhere.leased, drivers.leased)
	}
}

// leasing is a platform that reports each Lease when it is done.
type leasing struct {
	capable
	took time.Duration
	done func()
}

func (l leasing) Lease(context.Context, node.RunID, []node.Spec) error {
	time.Sleep(l.took)
	l.done()
	return nil
}

func TestNewNodesArePlacedBeforeTheDrivers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		order := make(chan string, 2)
		split := platform.Split{
			Nodes:   leasing{took: time.Second, done: func() { order <- "nodes" }},
			Drivers: leasing{done: func() { order <- "drivers" }},
		}
		err := split.Lease(t.Context(), "run", []node.Spec{{Name: "a", Role: "app"}})
		if first, second := <-order, <-order; err != nil || first != "nodes" {
			t.Errorf("the %s came before the %s: %v", first, second, err)
		}
	})
}

// capable is a platform that has only its capabilities.
type capable struct {
	platform.Platform
	capabilities platform.Capabilities
}

func (c capable) Capabilities() platform.Capabilities { return c.capabilities }

func TestASplitHasTheNodesCapabilitiesAndDisconnectsBothSides(t *testing.T) {
	closed := 0
	disconnect := func() { closed++ }
	split := platform.Split{
		Nodes:   capable{capabilities: platform.Capabilities{Evicts: true, Disconnect: disconnect}},
		Drivers: capable{capabilities: platform.Capabilities{Disconnect: disconnect}},
	}
	platform.Disconnect(split)
	if !split.Capabilities().Evicts || closed != 2 {
		t.Errorf("%d sides were closed, and the capabilities are %+v", closed, split.Capabilities())
	}
}
