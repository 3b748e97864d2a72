package micro

import (
	"fmt"

	"golang.org/x/sys/unix"

	"tilemark/internal/child"
)

// startWithPages keeps huge pages from a program that is to have small ones, whatever the kernel's setting. It inherits that from us.
func startWithPages(command child.Command, large bool) (*child.Process, error) {
	if !large {
		if err := unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0); err != nil {
			return nil, fmt.Errorf("turning huge pages off: %w", err)
		}
		defer func() { _ = unix.Prctl(unix.PR_SET_THP_DISABLE, 0, 0, 0, 0) }() // a run with large pages checks that it got them
	}
	return child.Start(command)
}
