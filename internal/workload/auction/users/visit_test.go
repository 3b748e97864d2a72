package users

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tilemark/internal/driver"
)

// A crowd that starts mid-way does the same in its first seconds as ten minutes later.
func TestACrowdIsSteadyFromItsFirstSecond(t *testing.T) {
	const crowd, span, later = 40000, 3 * time.Second, 10 * time.Minute
	r := rand.New(rand.NewPCG(1, 1))
	var first, last [len(operations)]float64
	for range crowd {
		for v, due := midway(r); due < later+span; due += cycle(r) {
			if due < span {
				first[v.op]++
			} else if due >= later {
				last[v.op]++
			}
			v.advance(r)
		}
	}
	for op := range driver.Op(len(operations)) {
		if math.Abs(first[op]-last[op]) > 4*math.Sqrt(first[op]+last[op]) {
			t.Errorf("%s: %v at the start and %v later", operations[op].name, first[op], last[op])
		}
	}
	if want := crowd * span.Seconds() / 98.3; math.Abs(first[login]/want-1) > 0.1 {
		t.Errorf("%v logins, want %.0f for visits of 98 s", first[login], want)
	}
}

func TestLeftoverUsersAreSpreadOverTheGroups(t *testing.T) {
	for _, users := range []int{1, 29, 30, 59, 60, 100, 1000} {
		sizes := make([]int, max(1, users/GroupSize))
		for n := range users {
			sizes[groupOf(n, users)]++
		}
		for group, size := range sizes {
			if even := users / len(sizes); size < even || size > even+1 {
				t.Errorf("of %d users, group %d has %d", users, group, size)
			}
		}
	}
}
