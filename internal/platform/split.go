package platform

import (
	"context"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Split is a platform under test, and another that holds the drivers.
type Split struct{ Nodes, Drivers Platform }

func (s Split) of(driver bool) Platform {
	if driver {
		return s.Drivers
	}
	return s.Nodes
}

// sides lists the two platforms as arguments for Split.of: the nodes', and then the drivers'.
var sides = []bool{false, true}

// Check implements Platform.
func (s Split) Check(ctx context.Context, run node.RunID, demands []node.Demand) []Finding {
	findings, _ := Gather(sides, func(drivers bool) ([]Finding, error) {
		ofOtherSide := func(d node.Demand) bool { return (d.Spec.Role == node.Driver) != drivers }
		own := slices.DeleteFunc(slices.Clone(demands), ofOtherSide)
		found := s.of(drivers).Check(ctx, run, own)
		if drivers {
			found = OnHost("Drivers", found)
		}
		return found, nil
	})
	return findings
}

// Lease implements Platform.
func (s Split) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	pinBeside, avoid := s.Nodes.Capabilities().PinBeside, s.Drivers.Capabilities().Avoid
	if pinBeside == nil || avoid == nil || len(nodes) == 0 {
		return s.leaseBoth(ctx, run, nodes)
	}
	pinned, err := pinBeside(ctx, run, nodes)
	if err != nil {
		return err
	}
	if err := s.leaseBoth(ctx, run, nodes); err != nil {
		return err
	}
	return avoid(run, pinned)
}

func (s Split) leaseBoth(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	drivers, tested := SplitDrivers(nodes)
	if len(tested) > 0 {
		// New nodes claim their CPUs first, so that drivers on the same host can keep off those.
		if err := s.Nodes.Lease(ctx, run, tested); err != nil {
			return err
		}
		return s.Drivers.Lease(ctx, run, drivers)
	}
	return Each(sides, func(ofDrivers bool) error {
		if ofDrivers {
			return s.Drivers.Lease(ctx, run, drivers)
		}
		return s.Nodes.Lease(ctx, run, nil)
	})
}

// SplitDrivers separates the drivers from the nodes under test, and keeps the order of each.
func SplitDrivers(specs []node.Spec) (drivers, tested []node.Spec) {
	for _, spec := range specs {
		if spec.Role == node.Driver {
			drivers = append(drivers, spec)
		} else {
			tested = append(tested, spec)
		}
	}
	return drivers, tested
}

// Create implements Platform.
func (s Split) Create(ctx context.Context, spec node.Spec, identity node.Identity) (Node, error) {
	return s.of(spec.Role == node.Driver).Create(ctx, spec, identity)
}

// List implements Platform.
func (s Split) List(ctx context.Context) ([]Resource, error) {
	return Gather(sides, func(drivers bool) ([]Resource, error) {
		resources, err := s.of(drivers).List(ctx)
		for i := range resources {
			resources[i].Drivers = drivers
		}
		return resources, err
	})
}

// Destroy implements Platform.
func (s Split) Destroy(ctx context.Context, resource Resource) error {
	return s.of(resource.Drivers).Destroy(ctx, resource)
}

// Describe returns the hosts under test.
func (s Split) Describe(ctx context.Context) ([]record.Host, error) { return s.Nodes.Describe(ctx) }

// Capabilities returns those of the platform under test, except that Disconnect closes both platforms.
func (s Split) Capabilities() Capabilities {
	c := s.Nodes.Capabilities()
	c.Disconnect = func() {
		Disconnect(s.Nodes)
		Disconnect(s.Drivers)
	}
	return c
}
