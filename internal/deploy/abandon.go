package deploy

import (
	"context"
	"errors"
	"time"
)

// abandonGrace is how long a call has to return once its context has ended. Platforms take up to 8 s to finish one.
const abandonGrace = 15 * time.Second

var errAbandoned = errors.New("it did not finish in time, and may be waiting for a disk that hangs")

// abandonable returns soon after ctx ends even if call does not, since no context ends a system call on a hung disk.
// The call is then left running, so it must share nothing that is not safe for concurrent use.
func abandonable[Answer any](ctx context.Context, call func() (Answer, error)) (Answer, error) {
	type outcome struct {
		answer Answer
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		answer, err := call()
		done <- outcome{answer, err}
	}()
	select {
	case o := <-done:
		return o.answer, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-done:
		return o.answer, o.err
	case <-time.After(abandonGrace):
		var none Answer
		return none, errAbandoned
	}
}

// abandonableDo is abandonable for a call without an answer.
func abandonableDo(ctx context.Context, call func() error) error {
	_, err := abandonable(ctx, func() (struct{}, error) { return struct{}{}, call() })
	return err
}
