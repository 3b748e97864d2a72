package social_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/social"
	"tilemark/internal/workload/social/users"
	"tilemark/internal/workload/workloadtest"
)

// published is each operation's share in per cent, and its limit. It is written out here, so that the rules cannot drift with the model.
var published = map[string]struct {
	share float64
	limit record.Millis
}{
	"Home": {26.14, 250}, "Login": {10.22, 250}, "TagSearch": {33.37, 250}, "Event": {24.71, 250},
	"Person": {2.65, 500}, "AddPerson": {0.86, 500}, "AddEvent": {2.04, 500},
}

// offline is the real users, who keep to their routes but send nothing.
type offline struct{ driver.Population }

func (p offline) Users(step *driver.Step) []driver.User {
	all := p.Population.Users(step)
	for i, u := range all {
		all[i] = offlineUser{u}
	}
	return all
}

type offlineUser struct{ driver.User }

func (offlineUser) Connect(context.Context, time.Time) error { return nil }
func (offlineUser) Do(context.Context, time.Time) error      { return nil }

func driveOffline(t *testing.T, crowd int, timing record.Timing) record.Step {
	load := record.Load{Users: crowd}
	rules := new(social.Settings).Rules(load)
	rules.Load = load
	return workloadtest.Drive(t, offline{users.NewPopulation(nil)}, record.StepPlan{
		Number: 1, Purpose: record.Fixed, Profile: record.Quick, Load: load, Rules: []record.Rules{rules}, Timing: timing,
	}).Judge(nil)
}

func TestTheModelMakesThePublishedMix(t *testing.T) {
	if testing.Short() {
		t.Skip("twenty minutes of simulated load take long under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		const window = 20 * time.Minute
		step := driveOffline(t, 400, record.Timing{Ramp: 2 * time.Second, Warmup: 3 * time.Second, Measure: window})
		if step.Verdict != record.Pass || len(step.Operations) != len(published) {
			t.Fatalf("%s with %d operations: %q", step.Verdict, len(step.Operations), step.Reasons)
		}
		var due float64
		for _, op := range step.Operations {
			want := published[op.Name]
			if got := 100 * *op.Share; math.Abs(got-want.share) > min(0.5, want.share/10) || math.Abs(100*op.IntendedShare-want.share) > 1e-9 {
				t.Errorf("%s has a share of %.2f%% and aims at %v; want %.2f%%", op.Name, got, op.IntendedShare, want.share)
			}
			if limit := op.Limits[0]; limit.Percentile != 90 || limit.Limit != want.limit {
				t.Errorf("%s is held to %v at %v", op.Name, limit.Limit, limit.Percentile)
			}
			due += float64(op.Due)
		}
		if perMinute := due / window.Minutes(); math.Abs(perMinute/4800-1) > 0.01 {
			t.Errorf("400 users make %.0f operations a minute, want 4,800", perMinute)
		}
	})
}

// A user's route is the same whether the site answers or is not there at all.
func TestRepliesHaveNoSayInTheRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window = 3 * time.Minute
		r := newRig(t)
		driven := r.Drive(1, window)
		served, unserved := r.Judge(driven), driveOffline(t, 1, driven.Plan.Timing)
		if served.Verdict != record.Pass {
			t.Errorf("a lone user: %s %q", served.Verdict, served.Reasons)
		}
		for i, op := range served.Operations {
			if other := unserved.Operations[i]; op.OK != other.OK {
				t.Errorf("%s: %d with replies and %d without", op.Name, op.OK, other.OK)
			}
		}
	})
}
