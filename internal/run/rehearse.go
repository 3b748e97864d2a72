package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/judge/qos"
	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/testbed"
	"tilemark/internal/workload"
)

// Rehearsal is what a rehearsal made and did. Its texts may hold the study's secrets.
type Rehearsal struct {
	Nodes []record.Node
	Infra []record.InfraOperation
	// Notes are those that a result would carry.
	Notes []string
	// UsersConnected is false if it had none.
	UsersConnected bool
	// Files holds what its servers left.
	Files map[deploy.File][]byte
}

// Rehearse takes the path of a run up to where its load would start: it creates the nodes, loads
// the least data, connects users, does each infrastructure operation once, and removes it all again.
// An operation that fails is among those that it returns, and is no error.
func Rehearse(ctx context.Context, bed *testbed.Testbed) (Rehearsal, error) {
	return rehearse(ctx, bed, bed.Rehearsal)
}

// Try deploys what a rehearsal would, shows what one user of each instance does, and removes it all again.
func Try(
	ctx context.Context, bed *testbed.Testbed, show func(instance string, tried []workload.Tried),
) (Rehearsal, error) {
	return rehearse(ctx, bed, func(facts plan.Facts) step.Step { return bed.Trial(facts, show) })
}

func rehearse(ctx context.Context, bed *testbed.Testbed, stepOf func(plan.Facts) step.Step) (Rehearsal, error) {
	j, d := &rehearsalJournal{}, bed.NewDeployment(deploy.NewID())
	err := d.Open(ctx, bed.FirstNodes(bed.Facts()))
	if err == nil {
		once := loop{
			bed: bed, schedule: schedule.List{{}}, env: step.Environment{Deployment: d, Out: j}, journal: j,
			stepOf: func(_ schedule.Stage, facts plan.Facts) step.Step { return stepOf(facts) },
		}
		err = once.run(ctx)
	}
	if j.done != nil {
		err = nil
	}
	j.UsersConnected = len(d.Drivers()) > 0
	leftovers, left := d.Close(ctx)
	j.Files = leftovers.Files
	return j.Rehearsal, errors.Join(err, left)
}

// rehearsalJournal stores nothing.
type rehearsalJournal struct {
	Rehearsal
	// done has one step once the rehearsal has come to its end.
	done []record.Step
	// Output is nil. A rehearsal begins no step, and so has no records.
	step.Output
}

func (j *rehearsalJournal) history() schedule.History  { return schedule.History{Steps: j.done} }
func (*rehearsalJournal) number(plan *record.StepPlan) { plan.Number = 1 }
func (*rehearsalJournal) expect(time.Duration)         {}
func (*rehearsalJournal) setCeiling(record.Ceiling)    {}
func (*rehearsalJournal) Show(progress.Status)         {}

func (j *rehearsalJournal) Note(sentence string) {
	if !slices.Contains(j.Notes, sentence) {
		j.Notes = append(j.Notes, sentence)
	}
}

func (j *rehearsalJournal) noteDeployment(_ context.Context, env step.Environment) error {
	for _, m := range env.Deployment.Members() {
		j.Nodes = append(j.Nodes, m.Node.Describe())
	}
	return nil
}

func (j *rehearsalJournal) endStep(e *qos.Evidence) error {
	if e != nil {
		j.Infra, j.done = e.Infra, []record.Step{{Purpose: record.Fixed}}
	}
	return nil
}
