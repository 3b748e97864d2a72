package child

import "golang.org/x/sys/unix"

// AdoptOrphans makes this program the parent of any descendant whose own has ended, such as a daemon.
// It must then call ReapOrphans now and then.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
