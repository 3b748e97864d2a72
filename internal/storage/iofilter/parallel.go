package iofilter

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/storage/iofilter/nbd"
)

// forEachParallel calls do for each unit, several at a time. Of their errors, it prefers a panic's.
func forEachParallel(units span, do func(unit int64) error) error {
	const most = 16
	var group errgroup.Group
	var panicked atomic.Pointer[error]
	group.SetLimit(most)
	for unit := units.first; unit < units.end; unit++ {
		group.Go(func() error {
			err := catchPanic(func() error { return do(unit) })
			if errors.Is(err, nbd.ErrPanic) {
				panicked.Store(new(err))
			}
			return err
		})
	}
	err := group.Wait()
	return *cmp.Or(panicked.Load(), &err)
}

// catchPanic turns a panic into an error, for a goroutine that has no server above it to do so.
func catchPanic(do func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %v\n%s", nbd.ErrPanic, fault, debug.Stack())
		}
	}()
	return do()
}
