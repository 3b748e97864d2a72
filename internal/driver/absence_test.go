package driver_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// visitor has a number of its own, and notes the seconds at which it starts and leaves. It is its own population.
type visitor struct {
	person
	number       int
	starts, goes []time.Duration
}

func (v *visitor) Users(*driver.Step) []driver.User { return []driver.User{v} }
func (v *visitor) Number() int                      { return v.number }
func (v *visitor) Start(context.Context) {
	v.starts = append(v.starts, time.Since(v.start)/time.Second)
}
func (v *visitor) Leave() { v.goes = append(v.goes, time.Since(v.start)/time.Second) }

func visit(t *testing.T, plan driver.Plan, number int) (*visitor, *collected) {
	v, got := &visitor{person: person{crowd: &crowd{wait: time.Second, serve: takes(0), start: time.Now()}}, number: number}, &collected{}
	alone(plan, v, got).Run(t.Context(), v.start)
	return v, got
}

// By its place alone, the first user of the fourth driver would be the fourth of the load.
func TestANumberedUserActsWhateverItsDriversShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := planFor(2, record.Timing{Measure: 5 * time.Second})
		plan.Share = driver.Share{Index: 3, Of: 4}
		if _, got := visit(t, plan, 1); got.work().Due() != 5 {
			t.Errorf("it made %d operations", got.work().Due())
		}
	})
}

func TestAUserIsAwayWhileAPathHasNoPlaceForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := planFor(2, record.Timing{Measure: 15 * time.Second})
		for _, users := range []int{1, 2, 1, 2, 1} {
			plan.Path = append(plan.Path, record.Leg{Load: record.Load{Users: users}, For: 3 * time.Second})
		}
		if v, _ := visit(t, plan, 1); !slices.Equal(v.starts, []time.Duration{3, 9}) || !slices.Equal(v.goes, []time.Duration{5, 11}) {
			t.Errorf("it started at %d, and left at %d", v.starts, v.goes)
		}
	})
}
