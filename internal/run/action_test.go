package run_test

import (
	"context"
	"testing"

	"tilemark/internal/plan"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/study"
)

// twin is an action that clones the first node, and gives a figure.
type twin struct{}

func (twin) AddTo(s *step.Step, _ plan.Facts)            { s.Actions = append(s.Actions, twin{}) }
func (twin) Prepare(context.Context, *step.Window) error { return nil }

func (twin) Run(ctx context.Context, w *step.Window) error {
	_, err := w.Deployment.Clone(ctx, w.Deployment.Nodes()[0], "twin", *w.Plan())
	w.Amend(func(a *record.Account) {
		a.Figures = append(a.Figures, record.NewMetric("twins", record.Subject{}, record.Count, record.Lower, 1))
	})
	return err
}

func TestANewActionGivesItsFigureBesideUsersAndBesideJobs(t *testing.T) {
	for builtin, set := range map[string]string{"auction": "load={users: 100}", "micro": "workload.tests=[web]"} {
		inSimulatedTime(t, builtin, func(t *testing.T) {
			b := newBench(t, &fake.Platform{}, builtin, set)
			b.actions = []plan.ActionKind{{Key: "twin", Plan: func(study.Section, *plan.Draft) plan.Action { return twin{} }}}
			summary := b.passing()
			if _, found := metricOf(summary.Steps[0], "twins"); !found {
				t.Errorf("the step has only %v", summary.Steps[0].Metrics)
			}
		})
	}
}
