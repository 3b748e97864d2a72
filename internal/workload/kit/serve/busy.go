package serve

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// Busy counts the requests that are being served.
type Busy struct{ requests atomic.Int64 }

// Begin counts a request, until End.
func (b *Busy) Begin() { b.requests.Add(1) }

// End marks the end of a request. It must follow each Begin.
func (b *Busy) End() { b.requests.Add(-1) }

// Drain waits until no request is being served.
func (b *Busy) Drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute,
		errors.New("the application is still serving the previous step's requests after a minute"))
	defer cancel()
	for b.requests.Load() > 0 {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
