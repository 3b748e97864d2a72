package run

import (
	"context"
	"errors"
	"slices"

	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
	"tilemark/internal/testbed"
)

// resume goes on with an interrupted run. Its schedules are asked again, given the steps that it has.
func (r *Runner) resume(ctx context.Context, options Options, out *sink) (record.Summary, error) {
	earlier, err := byCurrentRules(runfolder.Run{Dir: options.Folder.Dir(), Summary: *options.Earlier})
	if err != nil {
		return earlier, err
	}
	options.Earlier = &earlier
	removeMarks := takeOverOwnMarks(earlier.Started)
	if err := r.undoDeadSwitches(ctx, out); err != nil {
		return earlier, err
	}
	summary, err := newRounds(ctx, r, options, out).play(ctx)
	return summary, errors.Join(err, removeMarks())
}

// Mismatch returns why the experiment cannot go on with an earlier run, or "" if it can.
// It leaves out the same optional variants as that run did.
func (r *Runner) Mismatch(ctx context.Context, run runfolder.Run) (string, error) {
	steps, err := run.Plans()
	if err != nil {
		return "", err
	}
	earlier, unjudged := byCurrentRules(run)
	if unjudged != nil {
		return unjudged.Error(), nil //nolint:nilerr // it is the reason
	}
	if !r.Fits(earlier, len(steps) > 0) {
		return plan.Changed, nil
	}
	for i, v := range earlier.Variants {
		r.Testbeds[i].LeftOut = v.LeftOut
	}
	for _, bed := range r.Testbeds {
		latest, ran := latestRepeat(earlier, bed.Variant.Name)
		if !ran {
			continue
		}
		ofOtherVariant := func(step record.StepPlan) bool { return step.Variant != bed.Variant.Name }
		own := slices.DeleteFunc(slices.Clone(steps), ofOtherVariant)
		if reason, err := mismatch(ctx, bed, latest, own); reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

// latestRepeat returns the summary of a variant's last repeat that has steps, or a flat summary itself.
func latestRepeat(run record.Summary, variant string) (record.Summary, bool) {
	for _, repeat := range slices.Backward(run.Repeats) {
		if part := run.Of(repeat); repeat.Variant == variant && len(part.Steps) > 0 {
			return part, true
		}
	}
	return run, len(run.Repeats)+len(run.Variants) == 0
}

// mismatch adds a check of the hosts to the arm's own, since one result must not mix steps from different hardware.
func mismatch(
	ctx context.Context, bed *testbed.Testbed, earlier record.Summary, steps []record.StepPlan,
) (string, error) {
	if reason := bed.Mismatch(earlier, steps); reason != "" {
		return reason, nil
	}
	if bed.Variant.Before != nil {
		return "", nil // its hosts are as they should be only after that, and its repeat checks them then
	}
	hosts, err := bed.Hosts(ctx)
	if err == nil && len(earlier.Steps) > 0 && !slices.EqualFunc(earlier.Setup.Hosts, hosts, sameHardware) {
		return otherHardware, nil
	}
	return "", err
}
