package users

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// awaitCalm lets a server work off the requests that the last step abandoned,
// which would otherwise fail this one. It repeats a harmless operation until
// that succeeds promptly. Where the script has none, it waits out one timeout.
func (u *user) awaitCalm(ctx context.Context) {
	timeout := u.script.Timeout
	i := slices.IndexFunc(u.operations, func(op operation) bool {
		return op.Method == http.MethodGet && op.fixed && op.Weight > 0 && len(op.Captures) == 0
	})
	rest := func(d time.Duration) {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	if i < 0 {
		rest(timeout)
		return
	}
	prompt := min(time.Second, timeout/2)
	if limits := u.operations[i].Limits; len(limits) > 0 {
		prompt = limits[0].Within
	}
	const tries = 3
	for range tries {
		began := time.Now()
		if err := u.perform(ctx, began.Add(timeout), &u.operations[i]); err != nil {
			rest(timeout/tries - time.Since(began)) // a server that sheds load answers at once, and is not calm
		} else if time.Since(began) <= prompt {
			break
		}
	}
	u.jar, u.row = nil, ""
}
