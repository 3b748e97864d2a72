package micro

import (
	"fmt"

	"golang.org/x/sys/unix"

	"tilemark/internal/support/child"
)

// startWithPages starts a program. Unless it is to have large pages, it gets no huge pages, whatever the kernel's
// setting: they are turned off for this process, and the program inherits that.
func startWithPages(command child.Command, large bool) (*child.Process, error) {
	if !large {
		if err := unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0); err != nil {
			return nil, fmt.Errorf("turning huge pages off: %w", err)
		}
		// The error can be ignored, since a run with large pages checks that it got them.
		defer func() { _ = unix.Prctl(unix.PR_SET_THP_DISABLE, 0, 0, 0, 0) }()
	}
	return child.Start(command)
}
