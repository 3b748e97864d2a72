package harness

import (
	"context"
	"fmt"
	"strings"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// agentNeeds is what an agent takes for itself, whatever the load.
var agentNeeds = node.Needs{Descriptors: 64, Memory: 32 * node.MiB}

// Demands returns the nodes and drivers of a load, with what each will consume.
func (p *Plan) Demands(load record.Load) []node.Demand { return p.demands(p.instances(load)) }

func (p *Plan) demands(instances []instance) (demands []node.Demand) {
	for _, in := range instances {
		for _, spec := range in.nodes {
			demands = append(demands, node.Demand{Spec: spec, Needs: in.needs.Nodes[spec.Role].Plus(agentNeeds)})
		}
	}
	for n, work := range deal(instances, p.drivers(instances)) {
		demands = append(demands, node.Demand{Spec: p.driverSpec(n + 1), Needs: work.needs.Plus(agentNeeds)})
	}
	return demands
}

func (p *Plan) driverSpec(n int) node.Spec {
	spec := p.driver
	spec.Name, spec.Role = node.Name(fmt.Sprintf("%s-%d", node.Driver, n)), node.Driver
	return spec
}

// Check returns what the platform has to say of the highest load that the run is sure to try.
func (p *Plan) Check(ctx context.Context) []platform.Finding {
	return append(p.check(ctx, "", p.KnownLoad()), p.leftOut...)
}

func (p *Plan) check(ctx context.Context, run node.RunID, load record.Load) []platform.Finding {
	instances, have := p.instances(load), driver.Ports()
	findings := p.Platform.Check(ctx, run, p.demands(instances))
	for _, in := range instances {
		if need := in.needs.Ports; need > have {
			findings = append(findings, platform.Finding{
				Topic: platform.Descriptors, Severity: platform.Blocker,
				Seen: fmt.Sprintf("The drivers need %d ports to connect from, and this machine offers %d.", need, have),
				Mend: "Widen net.ipv4.ip_local_port_range, or lower the load.",
			})
		}
	}
	return findings
}

// Unfit is the error of a platform that cannot hold a load.
type Unfit struct {
	Load     record.Load
	Blockers []platform.Finding
}

func (u *Unfit) Error() string {
	lines := []string{fmt.Sprintf("the platform cannot hold %v:", u.Load)}
	for _, f := range u.Blockers {
		lines = append(lines, "  "+f.String())
	}
	return strings.Join(lines, "\n")
}

// Blocked returns an *Unfit if any of the findings on a load stops a run.
func Blocked(load record.Load, findings []platform.Finding) error {
	if u := unfit(load, findings); u != nil {
		return u
	}
	return nil
}

func unfit(load record.Load, findings []platform.Finding) *Unfit {
	u := &Unfit{Load: load}
	for _, f := range findings {
		if f.Severity == platform.Blocker {
			u.Blockers = append(u.Blockers, f)
		}
	}
	if len(u.Blockers) == 0 {
		return nil
	}
	return u
}

// ceiling returns nil if there is room for the wanted load, and otherwise the
// highest that there is room for, given one that is known to fit.
func (p *Plan) ceiling(ctx context.Context, run node.RunID, fits, wanted float64) *record.Ceiling {
	var blocker platform.Finding
	room := func(amount float64) bool {
		load := p.Search.Axis.At(amount)
		u := unfit(load, p.check(ctx, run, load))
		if u != nil {
			blocker = u.Blockers[0]
		}
		return u == nil
	}
	if room(wanted) {
		return nil
	}
	highest := p.Search.HighestThat(fits, wanted, room)
	return &record.Ceiling{Load: p.Search.Axis.At(highest), Resource: string(blocker.Topic), Reason: p.Redact(blocker.String())}
}

// Ceiling returns where a search would run out of room, or nil if that is
// beyond its "to", or beyond so many times its first load.
func (p *Plan) Ceiling(ctx context.Context, times float64) *record.Ceiling {
	if p.Search == nil {
		return nil
	}
	wanted := p.Search.Start * times
	if p.Search.Highest > 0 {
		wanted = min(wanted, p.Search.Highest)
	}
	return p.ceiling(ctx, "", p.Search.Start, wanted)
}
