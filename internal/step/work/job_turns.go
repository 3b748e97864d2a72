package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/workload"
)

// jobInTurns is a job that is run many times for a short while, in turns with those of other variants.
// Each turn is a whole run of the job's tool, so that none is paused with its work under way.
type jobInTurns struct {
	Job
	w *step.Window
	// runs is how many runs of the tool there have been.
	runs    int
	figures []workload.Figures
}

// prepareTurns does the warm-up that the study asks for, unless each turn has as much.
func (j Job) prepareTurns(ctx context.Context, w *step.Window) (step.Task, error) {
	t := &jobInTurns{Job: j, w: w, runs: len(w.Evidence.WarmupRates)}
	if lead := j.Timing.Lead(); t.runs == 0 && lead > j.LeastTurn.Warmup {
		t.runs++
		timing := record.Timing{Measure: max(j.LeastTurn.Measure, lead-j.LeastTurn.Warmup)}
		if _, err := j.rehearse(ctx, w, timing, t.runs); err != nil {
			return nil, fmt.Errorf("the job %s, in its warm-up: %w", w.Plan().Name(), err)
		}
	}
	w.Start = w.Company().Agree(0)
	return t, nil
}

// Run implements step.Task.
func (t *jobInTurns) Run(ctx context.Context) error {
	turns, seat := t.w.Plan().Turns, t.w.Company()
	first, count := turns.TurnsIn(t.Timing.Lead()), turns.TurnsIn(t.Timing.Measure)
	// The floor goes from seat to seat in the order of the slots, so a seat skips to its next one.
	last := -1
	for i := range count {
		slot := turns.SlotOf(first + i)
		seat.Skip(slot - last)
		waited := agent.OutOfTurn
		if i == 0 || slot == last+1 {
			waited = agent.Between
		}
		last = slot
		if err := t.takeTurn(ctx, waited); err != nil {
			return fmt.Errorf("the job %s: %w", t.w.Plan().Name(), cmp.Or(ctx.Err(), err))
		}
	}
	seat.Skip((first+count)*turns.Of - last)
	return nil
}

// takeTurn runs the tool once, and tells the probes which time is which. Waited is what the time before was.
func (t *jobInTurns) takeTurn(ctx context.Context, waited agent.Stretch) error {
	w, short := t.w, t.Job.Job
	short.Timing = record.Timing{Warmup: t.LeastTurn.Warmup, Measure: w.Plan().Turns.Turn}
	opens := t.Timing.Lead() + w.Evidence.Window
	closes := opens + short.Timing.Measure
	w.Mark(ctx, waited, opens)
	t.runs++
	c, err := assemble(ctx, w, short, t.runs)
	if err != nil {
		return err
	}
	c.folder = fmt.Sprintf("turn-%d", len(t.figures)+1)
	w.Workers = slices.Concat(c.servers, c.workers)
	var marking sync.WaitGroup
	marking.Go(func() {
		if sleepUntil(ctx, c.start.Add(short.Timing.Lead())) {
			w.Mark(ctx, agent.Between, opens)
		}
		if sleepUntil(ctx, c.start.Add(short.Timing.Total())) {
			w.Mark(ctx, agent.Own, closes)
		}
	})
	evidence := c.evidence()
	evidence.Workers, err = c.runWorkers(ctx)
	marking.Wait()
	servers, ended := c.endServers(ctx)
	if err := cmp.Or(ctx.Err(), errors.Join(err, ended)); err != nil {
		return err
	}
	evidence.Servers, evidence.HostCPUs = servers, w.HostCPUs
	w.Mark(ctx, agent.Between, closes)
	figures, err := t.Batch.Conclude(evidence)
	if err != nil {
		return fmt.Errorf("it has no result: %w", err)
	}
	t.figures = append(t.figures, figures)
	w.Evidence.Window += short.Timing.Measure
	w.Evidence.TurnRates = append(w.Evidence.TurnRates, figures.MainRate())
	return nil
}

func sleepUntil(ctx context.Context, moment time.Time) bool {
	select {
	case <-time.After(time.Until(moment)):
		return true
	case <-ctx.Done():
		return false
	}
}

// Finish implements step.Task.
func (t *jobInTurns) Finish(context.Context) error {
	keepFigures(t.w, workload.JoinTurns(t.figures))
	return nil
}
