package step

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"tilemark/internal/record"
)

// Execute takes a step whose nodes stand from its preparation to its complete account.
// After an error there is no result. Otherwise the window's Fault says whether the run can go on.
func Execute(ctx context.Context, s Step, w *Window) error {
	for _, action := range s.Actions {
		if err := action.Prepare(ctx, w); err != nil {
			return err
		}
	}
	task, err := s.Work.Prepare(ctx, w)
	if err != nil {
		return err
	}
	w.Company().Together()
	failures, err := w.underLoad(ctx, s, task)
	if err != nil && w.EndRound != nil {
		w.EndRound(err)
	}
	w.Company().Yield()
	if err != nil {
		return err
	}
	account := &w.Evidence.Account
	account.Started = w.Start.UTC()
	for _, amend := range w.amendments {
		amend(account)
	}
	if err := task.Finish(ctx); err != nil {
		return err
	}
	for _, failure := range failures {
		if failure != nil {
			account.InvalidReasons = append(account.InvalidReasons, record.Sentence(failure.Error()))
			w.Abort(failure)
		}
	}
	account.Aborted = w.Fault() != nil
	return ctx.Err()
}

// underLoad runs a task with the step's actions and probes. It returns the error of each action, and that of the rest.
func (w *Window) underLoad(ctx context.Context, s Step, task Task) (failures []error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stops := make([]func() error, len(s.Probes))
	for i, probe := range s.Probes {
		stops[i] = probe.Start(ctx, w)
	}
	w.Hold() // so that a window which no action holds is released too
	w.Release()
	failures = make([]error, len(s.Actions))
	var acting sync.WaitGroup
	for i, action := range s.Actions {
		acting.Go(func() {
			failures[i] = action.Run(ctx, w)
			if failures[i] != nil {
				w.Cut()
			}
		})
	}

	err = task.Run(ctx)
	if err != nil {
		cancel()
	}
	w.over.fire()
	acting.Wait()
	var unstored error
	for _, stop := range stops {
		unstored = errors.Join(unstored, stop())
	}
	return failures, cmp.Or(err, unstored)
}
