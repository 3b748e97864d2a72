package harness

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/conclude"
	"tilemark/internal/progress"
	"tilemark/internal/record"
)

// idleTiming is zero if idle power is not measured.
func (p *Plan) idleTiming() record.Timing {
	window := min(max(p.Study.Timing.Measure, p.Study.Timing.Confirm), time.Minute)
	for _, m := range p.power.Meters {
		window = max(window, time.Duration(3*m.Every*float64(time.Second)))
	}
	if p.power.Idle != nil {
		window = *p.power.Idle
	}
	if len(p.power.Meters) == 0 || window == 0 {
		return record.Timing{}
	}
	// What the last step left to write, and the fans, need time to settle.
	return record.Timing{Warmup: p.Study.Timing.Lead(), Measure: window}
}

// idle measures power with the last step's nodes up, and no load.
func (r *repeat) idle(ctx context.Context) error {
	timing := r.plan.idleTiming()
	if timing.Measure == 0 || len(r.summary.Steps) == 0 {
		return nil
	}
	step := &r.summary.Steps[len(r.summary.Steps)-1]
	if r.last == nil {
		if step.Idle == nil {
			r.note("Idle power is not known: the run was interrupted after its last step, whose nodes are gone.")
		}
		return nil
	}
	r.ends = time.Now().Add(timing.Total())
	r.show(progress.Status{Phase: progress.Idling})
	metered := r.meters.record(ctx, time.Now())
	select {
	case <-time.After(timing.Total()):
	case <-ctx.Done():
	}
	r.last.Idle = metered(timing.Lead(), timing.Measure)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	step.Idle = conclude.Power(r.last.Idle)
	return errors.Join(r.Folder.WriteAccount(step.Number, *r.last), r.save())
}
