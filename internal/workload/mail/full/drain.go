package full

import (
	"context"
	"time"
)

// stalled is how long a queue may go without getting shorter.
const stalled = time.Minute

// drain waits for a queue to empty, and returns what is left in it if it stalls.
func drain(ctx context.Context, length func() (int, error)) (left int, err error) {
	var shortest int
	var since time.Time
	for {
		if left, err = length(); err != nil || left == 0 {
			return left, err
		}
		if since.IsZero() || left < shortest {
			shortest = left
			since = time.Now()
		} else if time.Since(since) >= stalled {
			return left, nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return left, ctx.Err()
		}
	}
}
