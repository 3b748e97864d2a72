package driver_test

import (
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

func TestAnOperationBelongsToTheLegInWhichItWasDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const peakFrom, peakTo = 6500 * time.Millisecond, 8500 * time.Millisecond
		plan := planFor(10, record.Timing{Warmup: 2 * time.Second, Measure: 12 * time.Second})
		plan.Path = record.Path{
			{Load: record.Load{Users: 10}, For: 4500 * time.Millisecond}, {Load: record.Load{Users: 10}, For: 2 * time.Second},
			{Load: record.Load{Users: 10}, For: 5500 * time.Millisecond},
		}
		// Those of the second leg are slow, and many end in the third.
		got, _ := drive(t, plan, &crowd{pace: driver.Cycle, wait: 2 * time.Second, serve: func(at time.Duration) (time.Duration, error) {
			if at >= peakFrom && at < peakTo {
				return 1500 * time.Millisecond, nil
			}
			return time.Millisecond, nil
		}})
		var due, slow [3]int64
		for _, second := range got.seconds {
			for _, leg := range second.Legs {
				tally := leg.Measured.Of("work")
				due[leg.Leg-1] += tally.Due()
				slow[leg.Leg-1] += tally.Latency.Above(time.Second)
			}
		}
		if due != [3]int64{23, 10, 27} || slow != [3]int64{0, 10, 0} {
			t.Errorf("the legs have %v operations, of which %v were slow", due, slow)
		}
	})
}
