//go:build !linux

package child

import "syscall"

func attributes(c Command) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: c.Apart} }

// AdoptOrphans does nothing, since only Linux can.
func AdoptOrphans() error { return nil }
