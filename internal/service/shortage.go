package service

import (
	"bytes"
	"fmt"
	"syscall"
)

// Shortages returns an error for each want of disk or descriptors that the running programs have logged.
func (s *Service) Shortages() []error { return shortagesIn(s.redacted(s.output())) }

func shortagesIn(log []byte) (all []error) {
	for text, cause := range map[string]syscall.Errno{
		"No space left on device": syscall.ENOSPC, "Not enough disk space": syscall.ENOSPC, "not enough free space": syscall.ENOSPC,
		"Too many open files": syscall.EMFILE,
	} {
		if before, _, found := bytes.Cut(log, []byte(text)); found {
			line, _, _ := bytes.Cut(log[bytes.LastIndexByte(before, '\n')+1:], []byte("\n"))
			all = append(all, fmt.Errorf("%w: %s", cause, line))
		}
	}
	return all
}
