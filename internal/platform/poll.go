package platform

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Poll calls done at once, and again after each interval, until it says so or fails, or ctx ends.
func Poll(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	return PollWith(ctx, func() time.Duration { return interval }, done)
}

// PollWith is Poll with pauses that change. It calls pause for each.
func PollWith(ctx context.Context, pause func() time.Duration, done func() (bool, error)) error {
	const immediate, sliding = true, true
	return wait.DelayFunc(pause).Until(ctx, immediate, sliding, func(context.Context) (bool, error) { return done() })
}

// Backoff returns pauses for PollWith that double from the first until they reach the longest.
func Backoff(first, longest time.Duration) func() time.Duration {
	return wait.Backoff{Duration: first, Factor: 2, Cap: longest, Steps: math.MaxInt32}.DelayFunc()
}

// Retry repeats a call while its error is transient. Once the limit has passed, it returns that error too.
func Retry(ctx context.Context, interval, limit time.Duration, transient func(error) bool, call func() error) error {
	began := time.Now()
	return Poll(ctx, interval, func() (bool, error) {
		err := call()
		if err != nil && transient(err) && time.Since(began) <= limit {
			return false, nil
		}
		return true, err
	})
}
