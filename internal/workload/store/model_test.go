package store_test

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"tilemark/internal/workload/store/app"
	"tilemark/internal/workload/store/wire"
	"tilemark/internal/workload/workloadtest"
)

// heard is a call as the database got it.
type heard struct {
	app.Call
	at time.Time
}

// listening returns a defect that does no harm, and the calls that it has seen.
func listening() (defect, *[]heard) {
	var mu sync.Mutex
	var calls []heard
	return func(_ context.Context, call app.Call, reply []byte) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		call.Message = slices.Clone(call.Message)
		calls = append(calls, heard{call, time.Now()})
		return reply, nil
	}, &calls
}

func TestFiveMinutesOfOrders(t *testing.T) {
	skipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		listen, calls := listening()
		r, began := newRig(t, false, 1500*time.Millisecond), time.Now()
		driven := r.drive(6, 5*time.Minute, listen)
		expectFlawless(t, r.Judge(driven))

		expectBursts(t, *calls, began.Add(driven.Plan.Timing.Lead()))
		expectShape(t, *calls, driven)
	})
}

func expectBursts(t *testing.T, calls []heard, window time.Time) {
	var perMinute [wire.ThreeInFive + 1][5]float64
	for _, c := range calls {
		if into := c.at.Sub(window); c.Procedure == wire.Purchase && into >= 0 && into < 5*time.Minute {
			perMinute[c.Front][into/time.Minute]++
		}
	}
	// A front end's two users make 80 orders in a minute.
	for front, active := range map[wire.Front]int{wire.NoFront: 0, wire.Steady: 5, wire.FourInFive: 4, wire.ThreeInFive: 3} {
		for minute, orders := range perMinute[front] {
			if minute < active && math.Abs(orders-80) > 16 || minute >= active && orders > 0 {
				t.Errorf("front end %d took %v orders a minute; want 80 for %d minutes, and then none", front, perMinute[front], active)
				break
			}
		}
	}
}

func expectShape(t *testing.T, calls []heard, driven *workloadtest.Step) {
	made, listed, stored := map[wire.Procedure]float64{}, map[wire.Procedure]float64{}, map[string]float64{}
	for _, c := range calls {
		made[c.Procedure]++
		listed[c.Procedure] += gjson.GetBytes(c.Message, "#").Float() + gjson.GetBytes(c.Message, "lines.#").Float()
	}
	for write, err := range driven.Writes() {
		if err != nil {
			t.Fatal(err)
		}
		stored[write.Kind]++
	}
	orders := made[wire.Purchase]
	for name, c := range map[string]struct{ count, want, within float64 }{
		"logins":        {made[wire.LogIn], 0.8, 0.04},
		"registrations": {made[wire.Register], 0.2, 0.04},
		"searches":      {listed[wire.SearchProducts], 3, 0.15},
		"pages":         {listed[wire.ReadReviews], 3, 0.15},
		"new reviews":   {made[wire.WriteReview], 0.05, 0.02},
		"lines":         {listed[wire.Purchase], 5, 0.25},
	} {
		if got := c.count / orders; math.Abs(got-c.want) > c.within {
			t.Errorf("an order has %.3f %s; want %v", got, name, c.want)
		}
	}
	if stored[wire.CustomerWrite] != made[wire.Register] || stored[wire.ReviewWrite] != made[wire.WriteReview] || stored[wire.OrderWrite] < 0.99*orders {
		t.Errorf("the audit was given %v, after the calls %v", stored, made)
	}
}

func TestWithoutThoughtOrdersFollowAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// An order takes 200 ms, and a direct load has no bursts.
		step := newRig(t, true, 0).step(3, 4*time.Second, on(wire.Purchase, delay(200*time.Millisecond)))
		expectFlawless(t, step)
		if turns := step.Operations[0].Due + step.Operations[1].Due; turns != 60 {
			t.Errorf("%d orders, want 60", turns)
		}
	})
}

func TestTheSameSeedMakesTheSameChoicesOnBothTransports(t *testing.T) {
	skipIfShort(t)
	var runs [][]string
	overBothTransports(t, func(t *testing.T, direct bool) {
		listen, calls := listening()
		expectFlawless(t, newRig(t, direct, time.Second).step(1, 10*time.Second, listen))
		var choices []string
		for _, c := range *calls {
			unsigned, _ := replace(`"token":"[^"]*"`, "")(t.Context(), c.Call, c.Message)
			choices = append(choices, string(unsigned))
		}
		runs = append(runs, slices.Sorted(slices.Values(choices)))
	})
	if len(runs) == 2 && !slices.Equal(runs[0], runs[1]) {
		t.Errorf("the choices differ:\n%q\n%q", runs[0], runs[1])
	}
}
