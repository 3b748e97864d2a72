package lanes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/step"
)

const appScoreRemains = " The app score is the figure that any two platforms share."

// absent stands for lanes that cannot run at all. It only says why there is no full score.
type absent struct{ why string }

func (a absent) AddTo(s *step.Step, _ plan.Facts) { s.Actions = append(s.Actions, a) }

func (a absent) Prepare(_ context.Context, w *step.Window) error {
	w.Out.Note("There is no full score, which also times live migration, storage migration, shared-nothing migration " +
		"and cloning: " + a.why + appScoreRemains)
	return nil
}

func (absent) Run(context.Context, *step.Window) error { return nil }

// action is the lanes of one step.
type action struct {
	// plan has no Kinds until Prepare, since they depend on what the platform proves able to do.
	plan        record.InfraPlan
	assignments []assignment
	// mayOverrun is true if the window may stay open for an operation to finish.
	mayOverrun bool
}

// assignment is the node of one lane.
type assignment struct {
	kind record.InfraKind
	lane int
	node node.Name
}

// Prepare puts the operations that the platform can do in the step's plan.
// A step that can be the result goes on until each lane has finished once.
func (a action) Prepare(ctx context.Context, w *step.Window) error {
	unsupported := w.Deployment.UnsupportedOps(ctx)
	var reasons []string
	for _, kind := range record.InfraKinds {
		if reason, lacking := unsupported[kind]; lacking {
			reasons = append(reasons, fmt.Sprintf("%s, as %s", kind, reason))
		} else {
			a.plan.Kinds = append(a.plan.Kinds, kind)
		}
	}
	if reasons != nil {
		needs := strings.Join(reasons, "; and ")
		w.Out.Note("There is no full score, which also needs " + needs + "." + appScoreRemains)
	}
	if a.plan.Kinds == nil {
		return nil
	}
	w.Plan().Infra = &a.plan
	if a.mayOverrun {
		w.Plan().Timing.Overtime = overtime(a.plan.Deadline)
	}
	w.Hold()
	return nil
}

// Run returns an error if an operation failed for the study's setup, which says nothing of the platform.
func (a action) Run(ctx context.Context, w *step.Window) error {
	if w.Plan().Infra == nil {
		return nil
	}
	ctx, cancel := w.UntilNodeLost(ctx)
	defer cancel()
	lanes := Start(ctx, *w.Plan().Infra, a.lanes(w), w.Start, w.Opens())
	keepOpen(ctx, w, lanes)
	lanes.Close()
	operations := lanes.Wait()
	w.Amend(func(account *record.Account) {
		account.Infra = operations
		account.InvalidReasons = append(account.InvalidReasons, lanes.InvalidReasons()...)
	})
	return lanes.Refusal()
}

// keepOpen returns when the window ends. It ends overtime once each lane has finished once.
func keepOpen(ctx context.Context, w *step.Window, lanes *Lanes) {
	// A driver's clock is known only so well, and a window that is cut a moment short cannot pass.
	const margin = 100 * time.Millisecond
	timing := w.Plan().Timing
	closes := w.Start.Add(timing.Total())
	once := lanes.Once()
	outOfOvertime := time.After(time.Until(closes.Add(timing.Overtime)))
	var enough <-chan time.Time
	release := sync.OnceFunc(w.Release)
	defer release()
	for {
		select {
		case <-once:
			once = nil
			release()
			if timing.Overtime > 0 {
				enough = time.After(time.Until(closes) + margin)
			}
			continue
		case <-enough:
			w.Cut()
		case <-outOfOvertime:
		case <-w.IsCut():
		case <-w.IsOver():
		case <-ctx.Done():
		}
		return
	}
}

func (a action) lanes(w *step.Window) []Lane {
	var lanes []Lane
	for _, assigned := range a.assignments {
		if !slices.Contains(w.Plan().Infra.Kinds, assigned.kind) {
			continue
		}
		m := w.Deployment.Node(assigned.node)
		lane := Lane{Kind: assigned.kind, Number: assigned.lane, Node: string(assigned.node)}
		if assigned.kind == record.Clone {
			lane.Node = string(cloneName(assigned.node))
			lane.Do = func(ctx context.Context, op *record.InfraOperation) (err error) {
				op.To.Host, err = w.Deployment.Clone(ctx, m, cloneName(assigned.node), *w.Plan())
				return err
			}
		} else {
			lane.Do = Migration(m.Capabilities.Mover)
		}
		if outages := w.Deployment.Capabilities.Outages; outages != nil {
			lane.Do = UnlessLost(outages, lane.Do)
		}
		lanes = append(lanes, lane)
	}
	return lanes
}
