package platform_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/platform"
)

func TestABackoffDoublesUpToItsLongestPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		began := time.Now()
		var calls []time.Duration
		err := platform.PollWith(ctx, platform.Backoff(time.Second, 5*time.Second), func() (bool, error) {
			calls = append(calls, time.Since(began))
			return false, nil
		})
		if fmt.Sprint(calls) != "[0s 1s 3s 7s 12s 17s]" || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("it asked at %v, and returned %v", calls, err)
		}
	})
}

func TestOnlyATransientErrorIsRetriedAndOnlyUntilTheLimit(t *testing.T) {
	errBusy, errRefused := errors.New("busy"), errors.New("refused")
	isBusy := func(err error) bool { return errors.Is(err, errBusy) }
	for answer, want := range map[error]int{nil: 1, errRefused: 1, errBusy: 5} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := platform.Retry(t.Context(), time.Second, 3*time.Second, isBusy, func() error {
				calls++
				return answer
			})
			if calls != want || !errors.Is(err, answer) {
				t.Errorf("%d calls answered %v, and Retry returned %v", calls, answer, err)
			}
		})
	}
}
