package users

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// awaitCalm lets a server work off the requests that the last step abandoned,
// which would otherwise fail this one. It repeats a harmless operation until
// that is prompt. Where the script has none, it waits out one timeout.
func (u *user) awaitCalm(ctx context.Context) {
	timeout := u.script.Timeout
	i := slices.IndexFunc(u.operations, func(op operation) bool { return op.Method == http.MethodGet && op.fixed && len(op.Captures) == 0 })
	if i < 0 {
		select {
		case <-time.After(timeout):
		case <-ctx.Done():
		}
		return
	}
	prompt := min(time.Second, timeout/2)
	if limits := u.operations[i].Limits; len(limits) > 0 {
		prompt = limits[0].Within
	}
	const tries = 3
	for range tries {
		began := time.Now()
		_ = u.perform(ctx, began.Add(timeout), &u.operations[i]) // an error shows again under load
		if time.Since(began) <= prompt || ctx.Err() != nil {
			break
		}
	}
	u.jar, u.row = nil, nil
}
