package platform

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"

	"tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Host is a platform of one machine, under the name that a study gives it.
type Host struct {
	Name string
	Platform
}

func (h Host) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("host %s: %w", h.Name, err)
}

// hosts is several machines that know nothing of each other.
type hosts struct {
	all    []Host
	spread *Spread
}

// Join returns a platform that spreads its nodes evenly over the hosts.
func Join(all []Host) Platform {
	names := make([]string, len(all))
	for i, host := range all {
		names[i] = host.Name
	}
	return &hosts{all: all, spread: NewSpread(names)}
}

func (h *hosts) Check(ctx context.Context, run node.RunID, demands []node.Demand) []Finding {
	parts := h.spread.Demands(demands)
	findings, _ := Gather(h.all, func(host Host) ([]Finding, error) {
		return OnHost(host.Name, host.Check(ctx, run, parts[host.Name])), nil
	})
	// A role's nodes follow each other, and each host has a shared folder of its own.
	for i := 1; i < len(demands); i++ {
		a, b := demands[i-1].Spec, demands[i].Spec
		if a.Shares && a.Role == b.Role && h.spread.Of(a) != h.spread.Of(b) {
			remedy := fmt.Sprintf("Keep them on one host with nodes.%s.host, "+
				"or have the workload keep its files elsewhere.", a.Role)
			return append(findings, CheckUnshared(demands[i-1:], remedy)...)
		}
	}
	return findings
}

// deal returns each host's nodes, by its name.
func (h *hosts) deal(nodes []node.Spec) map[string][]node.Spec {
	parts := map[string][]node.Spec{}
	for _, spec := range nodes {
		name := h.all[h.spread.Of(spec)].Name
		spec.Host = ""
		parts[name] = append(parts[name], spec)
	}
	return parts
}

func (h *hosts) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	parts := h.deal(nodes)
	return Each(h.all, func(host Host) error { return host.explain(host.Lease(ctx, run, parts[host.Name])) })
}

// Capabilities returns those that make sense for hosts that know nothing of each other.
func (h *hosts) Capabilities() Capabilities {
	images := len(h.all) > 0 && h.all[0].Capabilities().Images
	return Capabilities{Images: images, PinBeside: h.pinBeside, Machine: h.machine, Disconnect: h.disconnect}
}

// pinBeside tells each host of all drivers, since only the host knows whether it is the controller's machine.
func (h *hosts) pinBeside(ctx context.Context, run node.RunID, nodes []node.Spec) (cpuset.CPUSet, error) {
	drivers, tested := SplitDrivers(nodes)
	parts := h.deal(tested)
	sets, err := Gather(h.all, func(host Host) ([]cpuset.CPUSet, error) {
		pinBeside := host.Capabilities().PinBeside
		if pinBeside == nil {
			return nil, nil
		}
		pinned, err := pinBeside(ctx, run, slices.Concat(parts[host.Name], drivers))
		return []cpuset.CPUSet{pinned}, host.explain(err)
	})
	return cpuset.New().Union(sets...), err
}

func (h *hosts) Create(ctx context.Context, spec node.Spec, identity node.Identity) (Node, error) {
	host := h.all[h.spread.Of(spec)]
	spec.Host = ""
	created, err := host.Create(ctx, spec, identity)
	return created, host.explain(err)
}

func (h *hosts) List(ctx context.Context) ([]Resource, error) {
	return Gather(h.all, func(host Host) ([]Resource, error) {
		resources, err := host.List(ctx)
		for i := range resources {
			resources[i].Host = host.Name
		}
		return resources, host.explain(err)
	})
}

func (h *hosts) Destroy(ctx context.Context, resource Resource) error {
	for _, host := range h.all {
		if host.Name == resource.Host {
			resource.Host = ""
			return host.Destroy(ctx, resource)
		}
	}
	return fmt.Errorf("there is no host %q", resource.Host)
}

func (h *hosts) Describe(ctx context.Context) ([]record.Host, error) {
	return Gather(h.all, func(host Host) ([]record.Host, error) {
		described, err := host.Describe(ctx)
		for i := range described {
			described[i].Address = host.Name
		}
		return described, host.explain(err)
	})
}

func (h *hosts) machine(described record.Host) machine.Machine {
	for _, host := range h.all {
		if machineOf := host.Capabilities().Machine; machineOf != nil && host.Name == described.Address {
			return machineOf(described)
		}
	}
	return nil
}

func (h *hosts) disconnect() {
	for _, host := range h.all {
		Disconnect(host.Platform)
	}
}
