package agent

import (
	"context"
	"errors"
	"time"
)

// briefTimeout bounds a call that has no work to wait for.
const briefTimeout = time.Minute

// HangError says that an agent was reached, and did not finish a call.
type HangError struct {
	// Evidence completes "it hangs: ".
	Evidence string
}

func (e *HangError) Error() string { return "it hangs: " + e.Evidence }

// IsHang reports whether an error is, or wraps, a *HangError.
func IsHang(err error) bool {
	_, hang := errors.AsType[*HangError](err)
	return hang
}

// hangAfter returns a context that ends with a *HangError as its cause, unless disarm is called within the limit.
// The context outlives disarm, so that a reply can still be read. A limit of 0 is none.
func hangAfter(ctx context.Context, limit time.Duration) (_ context.Context, disarm, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if limit == 0 {
		return ctx, func() {}, func() { cancel(nil) }
	}
	timer := time.AfterFunc(limit, func() { cancel(&HangError{"it gave no answer for " + limit.String()}) })
	return ctx, func() { timer.Stop() }, func() {
		timer.Stop()
		cancel(nil)
	}
}

// OrHang returns the *HangError that ended ctx in place of the error that this gave a call.
func OrHang(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && IsHang(cause) {
		return cause
	}
	return err
}
