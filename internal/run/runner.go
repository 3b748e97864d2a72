// Package run runs an experiment: its rounds, each turn's repeat, and in that the one loop over steps.
// All that it produces passes through one sink, which removes the study's secrets.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
	"tilemark/internal/sample"
	"tilemark/internal/testbed"
)

// Runner is an experiment, with a testbed for each of its arms.
type Runner struct {
	*plan.Experiment
	Testbeds []*testbed.Testbed
}

// Options is what a run needs beside its study.
type Options struct {
	Folder  *runfolder.Folder
	Display progress.Display
	// Recorded, if not nil, is called with each record as it comes.
	Recorded func(record.Second)
	// Version is that of this program.
	Version string
	// Gated is true if the gate is to decide the run.
	Gated bool
	// WatchController is true if the other programs on this machine are to be watched.
	WatchController bool
	// Earlier is the summary of the interrupted run that this one goes on with, if any.
	Earlier *record.Summary
}

// New returns a runner, from which it has left out the sizes that a platform has no room for.
func New(ctx context.Context, e *plan.Experiment) *Runner {
	r := &Runner{Experiment: e}
	for _, arm := range e.Arms {
		bed := testbed.New(arm)
		if !bed.Deferred() {
			bed.Fit(ctx)
		}
		r.Testbeds = append(r.Testbeds, bed)
	}
	return r
}

// Disconnect ends the platforms' logins. A nil Runner has none.
func (r *Runner) Disconnect() {
	if r == nil {
		return
	}
	for _, bed := range r.Testbeds {
		bed.Disconnect()
	}
}

// testbedOf returns a variant's testbed, or nil if there is no such variant.
func (r *Runner) testbedOf(variant string) *testbed.Testbed {
	i := slices.IndexFunc(r.Testbeds, func(bed *testbed.Testbed) bool { return bed.Variant.Name == variant })
	if i < 0 {
		return nil
	}
	return r.Testbeds[i]
}

// testbeds returns those that are not left out.
func (r *Runner) testbeds() []*testbed.Testbed {
	return slices.DeleteFunc(slices.Clone(r.Testbeds), func(bed *testbed.Testbed) bool { return bed.LeftOut != "" })
}

// arms returns those that are not left out.
func (r *Runner) arms() (arms []*plan.Arm) {
	for _, bed := range r.testbeds() {
		arms = append(arms, bed.Arm)
	}
	return arms
}

// design returns how the variants are to be measured, now that their platforms can be asked for room.
func (r *Runner) design(ctx context.Context) *record.Design {
	design, beds := r.Design(), r.testbeds()
	if first, _ := r.Round(r.arms(), 1, record.Summary{Design: design}); first.Together {
		for _, bed := range beds {
			design.Apart = cmp.Or(design.Apart, bed.WhyCrowded(ctx, len(beds)))
		}
	}
	return design
}

// Describe says what the run will be as a whole, and returns about how long it will take.
func (r *Runner) Describe(ctx context.Context) ([]plan.Row, time.Duration) {
	return r.Experiment.Describe(r.arms(), r.design(ctx)), r.Estimate(r.arms())
}

// Preflight stops a run that cannot fit. It leaves out the optional variants that cannot, unless the run has begun.
func (r *Runner) Preflight(ctx context.Context, display progress.Display, begun bool) error {
	out := &sink{redact: r.Redact, display: display}
	if !begun { // a resumed run does this itself
		if err := r.undoDeadSwitches(ctx, out); err != nil {
			return err
		}
	}
	var said []string
	warnOnce := func(sentence string) {
		if !slices.Contains(said, sentence) {
			said = append(said, sentence)
			out.warn(sentence)
		}
	}
	for _, bed := range r.Testbeds {
		if bed.LeftOut != "" || bed.Deferred() {
			continue
		}
		err := bed.Preflight(ctx, warnOnce)
		if begun && err != nil {
			return bed.WrapError(err)
		}
		if err := bed.LeaveOut(err); err != nil {
			return err
		}
		if bed.LeftOut != "" {
			out.warn(fmt.Sprintf("Variant %s is left out. %s", bed.Variant.Name, bed.LeftOut))
		}
	}
	return nil
}

// Run executes the experiment, keeping the run folder up to date, and removes all that
// it created. The summary holds what was measured even if there is an error.
func (r *Runner) Run(ctx context.Context, options Options) (record.Summary, error) {
	out := &sink{
		redact: r.Redact, folder: options.Folder, display: options.Display, recorded: options.Recorded,
		begun: new(atomic.Int64),
	}
	enter := r.start
	if options.Earlier != nil {
		enter = r.resume
		out.begun.Store(int64(len(options.Earlier.Steps)))
	}
	summary, err := enter(ctx, options, out)
	return summary, errors.Join(err, options.Folder.FlushSummary())
}

func (r *Runner) start(ctx context.Context, options Options, out *sink) (record.Summary, error) {
	if err := options.Folder.WriteStudy(r.Resolved()); err != nil {
		return record.Summary{}, err
	}
	return newRounds(ctx, r, options, out).play(ctx)
}

// Clean removes what dead runs have left on each variant's platform and on this machine.
func (r *Runner) Clean(ctx context.Context, c *testbed.Cleaning) error {
	var all error
	for _, bed := range r.Testbeds {
		all = errors.Join(all, c.Clean(ctx, bed))
	}
	// As in a run, "after" follows the nodes' removal.
	undone, foreign, err := r.switchBackDeadRuns(ctx, c.DryRun)
	samples, left := sample.Clean(c.DryRun)
	c.Removed = slices.Concat(c.Removed, undone, samples)
	return errors.Join(all, foreign, err, left)
}
