package probe

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
)

// roamingGuest can tell of any host, wherever it runs. Host a keeps 1 CPU busy, and host b 3.
type roamingGuest struct{ born time.Time }

func (g roamingGuest) HostBusy(_ context.Context, host string) (time.Duration, error) {
	return time.Since(g.born) * time.Duration(map[string]int{"a": 1, "b": 3}[host]), nil
}

func TestAHostIsCountedThroughoutWhereverTheGuestsAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ramp := time.Now()
		wait := func(d time.Duration) bool {
			time.Sleep(d)
			return time.Since(ramp) <= 10*time.Second
		}
		var seconds float64
		pollHost(t.Context(), roamingGuest{ramp}, record.Host{Name: "b", CPUs: 4}, ramp, wait, func(c record.Counters) {
			seconds += c.Seconds
			if c.Name != "b" || c.Values[record.BusyCPUs] != 3 || c.Values[record.AllCPUs] != 4 {
				t.Errorf("%+v", c)
			}
		})
		if seconds != 10 {
			t.Errorf("%v of 10 seconds were counted", seconds)
		}
	})
}
