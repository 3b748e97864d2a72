package run_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
)

// checksFailFor has the platform's checks fail for some time, from the end of the first step.
func checksFailFor(outage time.Duration) func(call string) error {
	var mu sync.Mutex
	var ends time.Time
	return func(call string) error {
		mu.Lock()
		defer mu.Unlock()
		if ends.IsZero() && strings.Contains(call, "audit") {
			ends = time.Now().Add(outage)
		}
		if strings.HasPrefix(call, "check") && time.Now().Before(ends) {
			return errors.New("no route to the platform")
		}
		return nil
	}
}

func TestAnOutageOfThePlatformIsNoCeiling(t *testing.T) {
	expectRealMaximum := func(t *testing.T, s record.Summary, err error) {
		t.Helper()
		must(t, err)
		if maximum := s.Metrics[0]; s.Search.Ceiling != nil || maximum.AtLeast || maximum.Value < 1400 {
			t.Errorf("the maximum is %+v, under the ceiling %v", maximum, s.Search.Ceiling)
		}
	}
	inSimulatedTime(t, "a short one is waited for", func(t *testing.T) {
		b := newBench(t, &fake.Platform{Capacity: 1500, Before: checksFailFor(20 * time.Second)}, "auction", briefFind)
		s, err := b.run(t.Context())
		expectRealMaximum(t, s, err)
	})
	inSimulatedTime(t, "a long one ends the run, which can be resumed", func(t *testing.T) {
		b := newBench(t, &fake.Platform{Capacity: 1500, Before: checksFailFor(time.Hour)}, "auction", briefFind)
		s, err := b.run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "no route to the platform") || s.Complete {
			t.Fatalf("it ended with the error %v and the reasons %q", err, s.Reasons)
		}
		b.expectNothingLeft()
		time.Sleep(time.Hour)
		s, err = b.resume(t.Context())
		expectRealMaximum(t, s, err)
	})
}
