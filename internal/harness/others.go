package harness

import (
	"context"
	"fmt"
	"os"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/telemetry"
)

// scope says what is under test on the run's hosts, so that all else there counts as other programs.
func (r *repeat) scope() telemetry.Scope {
	userService := slices.ContainsFunc(r.plan.units, func(u *unit) bool { return u.description.UserService })
	return telemetry.Scope{Run: r.deployment.id, UserService: userService}
}

// watchOthers has the controller watch its own machine until the step is over. That covers the nodes and drivers
// there, in containers and guests too, and costs none of them any time. Agents watch the machines that it cannot see.
func (c *counters) watchOthers() {
	name, err := os.Hostname()
	if c.Unwatched || err != nil || telemetry.ProcessView() == "" {
		return // it has no /proc, and so no nodes or drivers either
	}
	scope := c.scope()
	scope.MayHoldPlatform = !slices.ContainsFunc(c.hosts, isThisMachine)
	ctx, stop := context.WithCancel(c.ctx)
	c.running.Go(func() {
		<-c.over
		stop()
	})
	c.running.Go(func() {
		telemetry.Watch(ctx, c.plan.Redact(name), scope, c.ramp, func(sample record.Counters) { c.store(sample) })
	})
}

// noteOthers names the programs that the study measures beside on purpose.
func (r *repeat) noteOthers() {
	worst := record.Interference{}
	for _, step := range r.summary.Steps {
		for _, others := range step.Others {
			if others.Taken > worst.Taken {
				worst = others
			}
		}
	}
	if r.plan.Study.Shared && worst.Share >= 0.01 {
		r.note(fmt.Sprintf("Other programs on %s took up to %.0f%% of the CPU time that the run wanted in a step: %s.",
			worst.Host, 100*worst.Share, worst.Programs))
	}
}
