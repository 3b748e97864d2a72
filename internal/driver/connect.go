package driver

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// ParallelConnects is how many users connect at once. It is also how many may fail to connect
// before the rest are left to connect under load.
const ParallelConnects = 64

// LongestArrival returns how long Connect can take for a number of users, if each takes up to a given time.
func LongestArrival(users int, each time.Duration) time.Duration {
	return lookupTimeout + probeTimeout + time.Duration(users/ParallelConnects+1)*each
}

// ErrIdle is returned by the Connect of a user that does not touch the target.
var ErrIdle = errors.New("the user had nothing to ready")

// Connect readies the users before the clock starts, so that a step does not
// open with a storm of handshakes that no steady load would bring. It fails
// only if no user got through: those who did not are counted in the records.
func (s *Step) Connect(ctx context.Context) error {
	if s.spreader != nil {
		s.spreader.Survey(ctx)
	}
	var (
		mu                      sync.Mutex
		next, connected, failed int
		first                   error
		workers                 sync.WaitGroup
	)
	take := func() (User, bool) {
		mu.Lock()
		defer mu.Unlock()
		if next == len(s.users) || failed >= ParallelConnects || ctx.Err() != nil {
			return nil, false
		}
		next++
		return s.users[next-1], true
	}
	note := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			connected++
		case errors.Is(err, ErrIdle):
		default:
			failed++
			first = cmp.Or(first, err)
		}
	}
	for range ParallelConnects {
		workers.Go(func() {
			for user, ok := take(); ok; user, ok = take() {
				note(s.connectUser(ctx, user))
			}
		})
	}
	workers.Wait()
	s.recorder.noted.Unready = failed + len(s.users) - next
	if connected == 0 && first != nil && Unreachable(first) {
		return first
	}
	return ctx.Err()
}

// connectUser gives a user a few tries to connect, within one timeout.
func (s *Step) connectUser(ctx context.Context, user User) (err error) {
	const tries = 3
	deadline := time.Now().Add(s.plan.Rules.Timeout)
	for range tries {
		if err = user.Connect(ctx, deadline); err == nil || errors.Is(err, ErrIdle) || !time.Now().Before(deadline) {
			break
		}
	}
	return err
}
