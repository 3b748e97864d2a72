package probe

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
)

func TestWorkThatAServiceDoesOnATimerIsSeenOutOfTurn(t *testing.T) {
	turns := &record.Interleaving{Of: 2, Turn: 250 * time.Millisecond, Seed: 1}
	// Each process takes one share of a CPU in the variant's turns, and another outside them.
	type process struct{ inTurn, outOfTurn float64 }
	const absent = -1
	for name, c := range map[string]struct {
		processes []process
		want      float64
	}{
		"nothing is put off":          {[]process{{1, 0}, {0, 1}}, 0},
		"a tenth is put off":          {[]process{{1, 0.1}, {0, 0.9}}, 0.1},
		"the other variant's is":      {[]process{{0.9, 0}, {0.1, 1}}, 0},
		"beside a shared database":    {[]process{{0.6, 0.05}, {0, 0.6}, {0.3, 0.3}}, 0.05},
		"one process serves them all": {[]process{{1, 1}}, absent},
		"it is on another machine":    {nil, absent},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			share := serviceOutOfTurn(t.Context(), turns, record.Timing{Measure: 8 * time.Second}, start, func() map[int]time.Duration {
				wall := time.Since(start)
				load, _ := turns.LoadAtWall(wall)
				times := map[int]time.Duration{}
				for pid, p := range c.processes {
					times[pid] = time.Duration(p.inTurn*float64(load) + p.outOfTurn*float64(wall-load))
				}
				return times
			})
			got := float64(absent)
			if share != nil {
				got = *share
			}
			if math.Abs(got-c.want) > 0.001 {
				t.Errorf("%s: got %v, want %v", name, got, c.want)
			}
		})
	}
}
