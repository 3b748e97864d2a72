package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/telemetry"
)

// agentNeeds is what an agent takes for itself, whatever the load.
var agentNeeds = node.Needs{Descriptors: 64 + telemetry.Descriptors, Memory: 32 * node.MiB}

// settingsCopies is how many times a driver holds a workload's settings while it decodes them.
// Every driver gets them whole, and they include the study's data and bodies.
const settingsCopies = 8

// Demands returns the nodes and drivers of a level, with what each will consume.
func (p *Plan) Demands(level Level) []node.Demand { return p.demands(p.instances(level)) }

func (p *Plan) demands(instances []instance) (demands []node.Demand) {
	for _, in := range instances {
		demands = append(demands, in.nodes...)
	}
	if p.batch() != nil {
		return demands
	}
	for n, work := range deal(instances, p.drivers(instances)) {
		needs := work.needs.Plus(agentNeeds)
		for i := range work.shares {
			in := instances[i]
			needs.Memory += settingsCopies * node.Bytes(len(in.unit.settings[in.Workload])) / node.MiB * node.MiB
		}
		demands = append(demands, node.Demand{Spec: p.driverSpec(n + 1), Needs: needs})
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
	findings := append(p.check(ctx, "", p.KnownLevel()), p.unfitSizes...)
	findings = append(findings, p.checkPorts(ctx)...)
	for _, u := range p.units {
		for _, note := range u.description.Notes {
			findings = append(findings, platform.Warn(platform.System, note, ""))
		}
	}
	return findings
}

func (p *Plan) check(ctx context.Context, run node.RunID, level Level) []platform.Finding {
	p.askDriverHosts(ctx)
	instances := p.instances(level)
	have := p.driverLimits().ports * p.driverMachines(p.drivers(instances))
	where := "their machines offer"
	if p.driversRunHere() {
		where = "this machine offers"
	}
	clones := p.expectInfra(ctx, instances, level.Load)
	findings := p.Platform.Check(ctx, run, append(p.demands(instances), clones...))
	for _, in := range instances {
		if need := in.needs.Ports; need > have {
			findings = append(findings, platform.Finding{
				Topic: platform.Descriptors, Severity: platform.Blocker,
				Seen: fmt.Sprintf("The drivers need %d ports to connect from, and %s %d.", need, where, have),
				Mend: "Widen net.ipv4.ip_local_port_range, or lower the load.",
			})
		}
	}
	return findings
}

// preflight stops a run that cannot fit, and keeps the warnings that its result is to carry.
func (p *Plan) preflight(ctx context.Context, warn func(string)) error {
	findings := p.Check(ctx)
	if Blocked(p.KnownLevel(), findings) == nil {
		findings = append(findings, p.CheckPower(ctx)...)
	}
	if err := errors.Join(ctx.Err(), Blocked(p.KnownLevel(), findings)); err != nil {
		return err
	}
	p.warnings = nil
	for _, finding := range findings {
		if finding.Severity != platform.Warning {
			continue
		}
		warn(p.Redact(finding.String()))
		if finding.Topic != platform.Leftovers {
			p.warnings = append(p.warnings, finding)
		}
	}
	const usualReach = 8 // a search seldom goes beyond this many times its first load
	if ceiling := p.Ceiling(ctx, usualReach); ceiling != nil {
		warn(ceiling.String())
	}
	return nil
}

// Unfit is the error of a platform that cannot hold a load.
type Unfit struct {
	Level    Level
	Blockers []platform.Finding
}

func (u *Unfit) Error() string {
	lines := []string{fmt.Sprintf("the platform cannot hold %v:", u.Level)}
	if u.Blockers[0].Topic == powerTopic {
		lines[0] = "power cannot be measured or set as the study asks:"
	} else if u.Level == (Level{}) {
		lines[0] = "the platform cannot run the jobs:"
	}
	for _, f := range u.Blockers {
		lines = append(lines, "  "+f.String())
	}
	return strings.Join(lines, "\n")
}

// Blocked returns an *Unfit if any of the findings on a load stops a run.
func Blocked(level Level, findings []platform.Finding) error {
	if u := unfit(level, findings); u != nil {
		return u
	}
	return nil
}

func unfit(level Level, findings []platform.Finding) *Unfit {
	u := &Unfit{Level: level}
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
		level := Level{Load: p.Search.Axis.At(amount)}
		u := unfit(level, p.check(ctx, run, level))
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
