package iofilter

import (
	"fmt"

	"golang.org/x/sync/errgroup"
)

// together calls do for each unit, several at a time. A panic in one is its error, since nothing above could recover it.
func together(units span, do func(unit int64) error) error {
	const most = 16
	var group errgroup.Group
	group.SetLimit(most)
	for unit := units.first; unit < units.end; unit++ {
		group.Go(func() (err error) {
			defer func() {
				if fault := recover(); fault != nil {
					err = fmt.Errorf("a filter panicked: %v", fault)
				}
			}()
			return do(unit)
		})
	}
	return group.Wait()
}
