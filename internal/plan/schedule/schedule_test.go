package schedule_test

import (
	"reflect"
	"slices"
	"testing"

	"tilemark/internal/judge/search"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
)

func searchFrom100() schedule.Search {
	plan := record.SearchPlan{Start: 100, Lowest: 10, Resolution: 0.05, Confirmations: 2}
	return schedule.Search{Config: search.Config{Axis: record.Users, SearchPlan: plan}}
}

func fixed(users float64) schedule.Stage {
	return schedule.Stage{Purpose: record.Fixed, Level: schedule.Level{Load: record.Users.At(users)}}
}

// follow takes a schedule to its end on a platform that passes up to some users, and returns the stages that it ran.
// It asks twice each time, as a resumed run does.
func follow(t *testing.T, s schedule.Schedule, h *schedule.History, capacity float64) (ran []schedule.Stage) {
	t.Helper()
	for ahead := s.Ahead(*h); len(ahead) > 0; ahead = s.Ahead(*h) {
		if again := s.Ahead(*h); !reflect.DeepEqual(again, ahead) || len(ran) > 50 {
			t.Fatalf("after %v it gave %v, and then %v", ran, ahead, again)
		}
		next := ahead[0]
		ran = append(ran, next)
		h.IdleDue = !next.Idle
		if next.Idle {
			continue
		}
		step := record.Step{Number: len(h.Steps) + 1, Purpose: next.Purpose, Load: next.Load, Verdict: record.Pass}
		if next.Load.Amount() > capacity {
			step.Verdict, step.Reasons = record.Fail, []string{"It was too slow."}
		}
		h.Steps = append(h.Steps, step)
	}
	return ran
}

func TestAListRunsEveryStageAndThenIdlesOnce(t *testing.T) {
	list := schedule.List{fixed(300), fixed(100)}
	ran := follow(t, schedule.ThenIdle{Schedule: list}, &schedule.History{}, 200)
	if want := []schedule.Stage{list[0], list[1], {Idle: true}}; !slices.Equal(ran, want) {
		t.Errorf("it ran %+v", ran)
	}
}

func TestAListRepeatsAStepThatWasAborted(t *testing.T) {
	list := schedule.List{fixed(100), fixed(200)}
	h := schedule.History{Steps: []record.Step{{Purpose: record.Fixed}, {Purpose: record.Fixed, Aborted: true}}}
	if ahead := list.Ahead(h); !slices.Equal(ahead, list[1:]) {
		t.Errorf("ahead are %+v", ahead)
	}
}

func TestASearchConfirmsItsMaximumAndHasEachNewHighestLoadChecked(t *testing.T) {
	ran := follow(t, searchFrom100(), &schedule.History{}, 730)
	if last := ran[len(ran)-1]; last.Purpose != record.Confirm || last.Load.Users < 690 || last.Load.Users > 730 {
		t.Errorf("it ended with %+v", last)
	}
	highest := ran[0].Load.Users
	for _, stage := range ran {
		if stage.Unchecked != (stage.Load.Users > highest) {
			t.Errorf("after %d users, Unchecked is %v at %v", highest, stage.Unchecked, stage.Load)
		}
		highest = max(highest, stage.Load.Users)
	}
}

func TestASearchStaysUnderItsCeiling(t *testing.T) {
	h := schedule.History{Ceiling: &record.Ceiling{Load: record.Users.At(250)}}
	ran := follow(t, searchFrom100(), &h, 730)
	above := func(stage schedule.Stage) bool { return stage.Load.Users > 250 }
	if slices.ContainsFunc(ran, above) || ran[len(ran)-1].Load.Users != 250 {
		t.Errorf("it ran %v", ran)
	}
}

func TestBelowFindsTheHighestLoadThatFits(t *testing.T) {
	fits := func(level schedule.Level) bool { return level.Load.Users <= 300 }
	load, found := searchFrom100().Below(schedule.History{}, 800, fits)
	if !found || load.Users < 280 || load.Users > 300 {
		t.Errorf("below 800 it found %v", load)
	}
	if load, found := searchFrom100().Below(schedule.History{}, 10, fits); found {
		t.Errorf("below its lowest load it found %v", load)
	}
}

func TestACurveSearchesOnlyUntilItHasAMaximum(t *testing.T) {
	curve := schedule.Curve{Search: searchFrom100(), Shares: []float64{1, 0.5, 0.002, 0.001}, Least: 10}
	var first schedule.History
	ran := follow(t, curve, &first, 730)
	searching, found := curve.State(first)
	if searching != nil || found == nil {
		t.Fatalf("its state is %+v and %+v", searching, found)
	}
	// The two lowest shares are both raised to the least load, which is run once.
	want := []schedule.Stage{fixed(found.Maximum.Amount()), fixed(float64((found.Maximum.Users + 1) / 2)), fixed(10)}
	later := follow(t, curve, &schedule.History{Curve: found}, 730)
	if !slices.Equal(ran[len(ran)-3:], want) || !slices.Equal(later, want) {
		t.Errorf("the first repeat ran %v, and the second %v", ran, later)
	}
}

func TestACurveWithoutAMaximumHasNoLoads(t *testing.T) {
	curve := schedule.Curve{Search: searchFrom100(), Shares: []float64{1}}
	ran := follow(t, curve, &schedule.History{}, 0)
	if slices.ContainsFunc(ran, func(stage schedule.Stage) bool { return stage.Purpose == record.Fixed }) {
		t.Errorf("it ran %+v", ran)
	}
}
