package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
)

// Check returns what the platform has to say of the highest load that the run is sure to try.
func (t *Testbed) Check(ctx context.Context) []platform.Finding {
	room := t.checkLevel(ctx, "", t.HighestCertain)
	routes := platform.CheckRoutes(ctx, t.platform, t.Routes())
	findings := slices.Concat(room, t.tooLarge, routes)
	for _, note := range t.Notes {
		findings = append(findings, platform.Warn(platform.System, note, ""))
	}
	return findings
}

// checkLevel asks whether there is room for a level. The run ID is empty before a run has begun.
func (t *Testbed) checkLevel(ctx context.Context, run node.RunID, level schedule.Level) []platform.Finding {
	t.learnDriverLimits(ctx)
	findings := t.checkRoom(ctx, run, level)
	// The hosts are counted only once the platform has answered, so that one which does not is waited for once.
	if t.CountsHosts && t.facts.Hosts == 0 && Blocked(level, findings) == nil {
		if _, err := t.Hosts(ctx); err == nil && t.facts.Hosts > 1 {
			return t.checkRoom(ctx, run, level)
		}
	}
	return findings
}

func (t *Testbed) checkRoom(ctx context.Context, run node.RunID, level schedule.Level) []platform.Finding {
	wanted := t.Topology(level, t.facts)
	findings := t.platform.Check(ctx, run, append(wanted.Demands(), wanted.Transient...))
	have, where := t.Drivers.Ports(wanted.Drivers, t.facts), "their machines offer"
	if t.Drivers.Place == plan.OnController {
		where = "this machine offers"
	}
	for _, in := range wanted.Instances {
		if need := in.Needs.Ports; need > have {
			findings = append(findings, platform.Block(platform.Descriptors,
				fmt.Sprintf("The drivers need %d ports to connect from, and %s %d.", need, where, have),
				"Widen net.ipv4.ip_local_port_range, or lower the load."))
		}
	}
	return findings
}

// Preflight stops a run that cannot fit, and keeps the warnings that its result is to carry.
func (t *Testbed) Preflight(ctx context.Context, warn func(string)) error {
	findings := t.Check(ctx)
	if Blocked(t.HighestCertain, findings) == nil {
		findings = append(findings, t.CheckPower(ctx)...)
	}
	if err := errors.Join(ctx.Err(), Blocked(t.HighestCertain, findings)); err != nil {
		return err
	}
	t.Warnings = nil
	for _, finding := range findings {
		if finding.Severity != platform.Warning {
			continue
		}
		warn(finding.String())
		if finding.Topic != platform.Leftovers {
			t.Warnings = append(t.Warnings, finding)
		}
	}
	const usualReach = 8 // a search seldom goes beyond this many times its first load
	if ceiling := t.Ceiling(ctx, usualReach); ceiling != nil {
		warn(ceiling.String())
	}
	return nil
}

// Fit leaves out the sizes, beyond the first, that the platform has no room for. Check then warns of them.
func (t *Testbed) Fit(ctx context.Context) {
	for _, level := range t.OptionalLevels() {
		if blocker, blocked := t.blocker(ctx, "", level); blocked {
			t.Arm = t.WithoutLevelsFrom(level)
			message := fmt.Sprintf("Sizes from %v up are left out. %s", level.Scale, blocker.Message)
			t.tooLarge = []platform.Finding{platform.Warn(blocker.Topic, message, "")}
			return
		}
	}
}

// LeaveOut leaves out an optional variant for the error of its check, and returns any other error.
func (t *Testbed) LeaveOut(err error) error {
	u, unfit := errors.AsType[*Unfit](err)
	if !unfit || !t.Variant.Optional || errors.Is(err, context.Canceled) {
		return t.WrapError(err)
	}
	t.LeftOut = strings.TrimSpace(u.Blockers[0].String())
	return nil
}

// blocker returns the first reason why there is no room for a level.
func (t *Testbed) blocker(ctx context.Context, run node.RunID, level schedule.Level) (platform.Finding, bool) {
	found := blockers(t.checkLevel(ctx, run, level))
	if len(found) == 0 {
		return platform.Finding{}, false
	}
	return found[0], true
}

// Unfit is the error of a platform that cannot hold a load.
type Unfit struct {
	Level    schedule.Level
	Blockers []platform.Finding
}

func (u *Unfit) Error() string {
	lines := []string{fmt.Sprintf("the platform cannot hold %v:", u.Level)}
	if u.Blockers[0].Topic == powerTopic {
		lines[0] = "power cannot be measured or set as the study asks:"
	}
	for _, f := range u.Blockers {
		lines = append(lines, "  "+f.String())
	}
	return strings.Join(lines, "\n")
}

// Blocked returns an *Unfit if any of the findings on a level stops a run.
func Blocked(level schedule.Level, findings []platform.Finding) error {
	if found := blockers(findings); len(found) > 0 {
		return &Unfit{Level: level, Blockers: found}
	}
	return nil
}

func blockers(findings []platform.Finding) []platform.Finding {
	var found []platform.Finding
	for _, f := range findings {
		if f.Severity == platform.Blocker {
			found = append(found, f)
		}
	}
	return found
}
