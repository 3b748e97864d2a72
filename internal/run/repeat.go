package run

import (
	"context"
	"errors"
	"fmt"

	"tilemark/internal/deploy"
	"tilemark/internal/host/machine"
	"tilemark/internal/live/progress"
	"tilemark/internal/step"
	"tilemark/internal/testbed"
)

// repeat is one turn's pass through its arm's steps, with a deployment of its own.
type repeat struct {
	bed     *testbed.Testbed
	journal *repeatJournal
	env     step.Environment
	// meters is nil until they have been opened, and in a study without any.
	meters *testbed.Meters
	// backlog is nil unless it stands beside others. See loop.
	backlog *bool
	// more is true if another repeat follows.
	more bool
}

// errLeftovers follows the error of a repeat that could not remove all that it made.
var errLeftovers = errors.New(`Run "tilemark clean" with this study to try again`)

// perform keeps the run folder up to date, and removes all that it created.
func (r *repeat) perform(ctx context.Context) error {
	j := r.journal
	err := r.execute(ctx)
	switch cause := context.Cause(ctx); {
	case cause == nil:
		err = notAnInterrupt(err)
	case !errors.Is(cause, context.Canceled) && errors.Is(err, cause): // its own fault has ended the round
		err = notAnInterrupt(err)
	case !j.summary.Complete:
		err = ctx.Err()
	}

	if err != nil && r.env.EndRound != nil {
		r.env.EndRound(err)
	}
	r.env.Seat.AwaitEnd()
	j.expect(0)
	j.Show(progress.Status{Phase: progress.CleaningUp})
	leftovers, left := r.cleanUp(ctx)
	if left != nil {
		err = errors.Join(err, fmt.Errorf("%w\n%w", notAnInterrupt(left), errLeftovers))
	}
	// Logs are read before the nodes go, and written afterwards, when a full disk may have room again.
	return errors.Join(err, j.end(err), j.keepLeftovers(leftovers))
}

// notAnInterrupt keeps a fault from passing for an interrupt because some call under it was cancelled.
func notAnInterrupt(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New(err.Error())
	}
	return err
}

func (r *repeat) execute(ctx context.Context) error {
	j := r.journal
	j.Show(progress.Status{Phase: progress.Provisioning})
	if err := j.save(); err != nil {
		return err
	}
	if err := r.prepareHosts(ctx); err != nil {
		return err
	}
	if len(r.bed.Power.Meters) > 0 {
		// They have been checked, and performance stands without them, so a failure does not stop the run.
		meters, err := r.bed.OpenMeters(ctx, r.env.Hosts)
		r.meters, r.env.Meters = meters, meters
		if err != nil && ctx.Err() == nil {
			j.Note(fmt.Sprintf("The meters could not be read: %v.", err))
		}
	}
	if err := r.env.Deployment.Open(ctx, r.bed.FirstNodes(r.bed.Facts())); err != nil {
		return err
	}
	steps := loop{
		bed: r.bed, schedule: r.bed.Schedule, stepOf: r.bed.Step, env: r.env, journal: j, short: j.turn.Short,
		backlog: r.backlog,
	}
	if err := steps.run(ctx); err != nil {
		return err
	}
	if r.more && r.backlog == nil { // the next repeat has new drivers, which know nothing of what these abandoned
		r.env.Deployment.Settle(ctx)
	}
	j.complete(r.env.Deployment.Nodes())
	return nil
}

// prepareHosts learns the hosts, and gives them the study's power settings in place of any that a dead run left.
func (r *repeat) prepareHosts(ctx context.Context) error {
	var err error
	r.env.Hosts, err = r.bed.Hosts(ctx)
	if err != nil {
		return err
	}
	if err := r.journal.noteHosts(r.env.Hosts); err != nil {
		return err
	}
	restored, err := r.bed.LeftTuned(ctx, r.env.Hosts, machine.Clean)
	for _, host := range restored {
		r.journal.warn(fmt.Sprintf("A dead run had left the power settings of %s changed. "+
			"They have been put back.", host))
	}
	if err != nil {
		return err
	}
	return r.bed.Tune(ctx, r.env.Hosts, machine.Apply)
}

// cleanUp restores the power settings first, since a second interrupt quits at once.
func (r *repeat) cleanUp(ctx context.Context) (deploy.Leftovers, error) {
	untuned := r.bed.Tune(context.WithoutCancel(ctx), r.env.Hosts, machine.Restore)
	if r.meters != nil {
		r.meters.Close()
	}
	leftovers, err := r.env.Deployment.Close(ctx)
	return leftovers, errors.Join(untuned, err)
}
