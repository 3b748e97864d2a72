package users

import (
	"math"
	"testing"
	"time"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/store/wire"
)

func TestOrdersHaveThePublishedShape(t *testing.T) {
	p := planner{Stream: datagen.New(1, "test"), catalog: wire.Catalog{Seed: 1, Blocks: 10}, think: 500 * time.Millisecond}
	counts := map[string]map[int]float64{}
	note := func(what string, value int) {
		if counts[what] == nil {
			counts[what] = map[int]float64{}
		}
		counts[what][value]++
	}
	const orders = 40_000
	var registrations, reviews float64
	for range orders {
		next := p.next()
		note("tenths of a second of thought", 1+int(next.think/(100*time.Millisecond)))
		note("searches", len(next.searches))
		note("pages", next.pages)
		note("lines", len(next.units))
		for _, s := range next.searches {
			note("rows", s.Rows)
			note("fields", map[wire.Field]int{"title": 1, "actor": 2, "category": 3}[s.By])
		}
		for _, units := range next.units {
			note("units", units)
		}
		if next.registers {
			registrations++
		}
		if next.review != nil {
			reviews++
		}
	}
	if math.Abs(registrations/orders-0.2) > 0.007 || math.Abs(reviews/orders-0.05) > 0.004 {
		t.Errorf("%v of the orders register and %v write a review; want 0.2 and 0.05", registrations/orders, reviews/orders)
	}
	for what, most := range map[string]int{"tenths of a second of thought": 10, "searches": 5, "pages": 5, "lines": 9, "rows": 9, "fields": 3, "units": 3} {
		var total float64
		for _, n := range counts[what] {
			total += n
		}
		for value := 1; value <= most; value++ {
			if len(counts[what]) != most || !(math.Abs(counts[what][value]*float64(most)/total-1) < 0.06) {
				t.Errorf("%s are not uniform from 1 to %d: %v", what, most, counts[what])
				break
			}
		}
	}
}

func TestEachFrontEndsUsersAreActiveForItsMinutes(t *testing.T) {
	activeFor := map[wire.Front]time.Duration{wire.Steady: 5 * time.Minute, wire.FourInFive: 4 * time.Minute, wire.ThreeInFive: 3 * time.Minute}
	for users, want := range map[int][3]int{1: {1, 0, 0}, 2: {1, 1, 0}, 4: {2, 1, 1}, 30: {10, 10, 10}, 480: {160, 160, 160}} {
		var got [3]int
		for n := range users {
			var active time.Duration
			for _, leg := range Rules(users, time.Second, true).Bursts {
				if n < leg.Users {
					active += leg.For
				}
			}
			front := frontOf(n, users)
			if got[front-wire.Steady]++; active != activeFor[front] {
				t.Errorf("user %d of %d is at front end %d, and active for %v", n, users, front, active)
			}
		}
		if got != want {
			t.Errorf("%d users are shared as %v, want %v", users, got, want)
		}
	}
}
