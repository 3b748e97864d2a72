package users

import (
	"context"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/http/script"
)

// parallelSetups is how many of a driver's users do their setup at once before a step. It is small,
// since a login is often made slow on purpose, and many at once would all time out.
const parallelSetups = 4

// LongestSetup returns how long a user's setup can take before a step, with the wait for its turn.
func LongestSetup(s *script.Script) time.Duration {
	return time.Duration(s.Setup*driver.ParallelConnects/parallelSetups) * s.Timeout
}

// doSetup does the setup before a step. A user that fails, or is left out, does it under load, where it counts.
func (u *user) doSetup(ctx context.Context) error {
	select {
	case u.settingUp <- struct{}{}:
		defer func() { <-u.settingUp }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { u.op = -1 }()
	for u.setUp < u.script.Setup {
		u.chooseSetup()
		if err := u.Do(ctx, time.Now().Add(u.script.Timeout)); err != nil {
			return err
		}
	}
	return nil
}

// chooseSetup makes the setup's next operation the present one. After a failure it starts again, as a new user.
func (u *user) chooseSetup() {
	u.op = u.setUp
	if u.op == 0 {
		u.jar = nil
		u.beginPass()
	}
}
