package service

import (
	"bytes"
	"fmt"
	"syscall"
)

var shortages = map[string]syscall.Errno{
	"No space left on device": syscall.ENOSPC, "Not enough disk space": syscall.ENOSPC, "not enough free space": syscall.ENOSPC,
	"Too many open files": syscall.EMFILE, "worker_connections are not enough": syscall.EMFILE,
}

// Shortages returns an error for each want of disk or descriptors that the running programs have logged since it was last called.
func (s *Service) Shortages() []error { return s.told.news(s.redacted(s.output())) }

// told holds the line that last showed each shortage, so that one step's is not held against the next.
type told struct{ lines map[string]string }

func (t *told) news(log []byte) (all []error) {
	if t.lines == nil {
		t.lines = map[string]string{}
	}
	for text, cause := range shortages {
		at := bytes.LastIndex(log, []byte(text))
		if at < 0 {
			continue
		}
		if line, _, _ := bytes.Cut(log[bytes.LastIndexByte(log[:at], '\n')+1:], []byte("\n")); string(line) != t.lines[text] {
			t.lines[text], all = string(line), append(all, fmt.Errorf("%w: %s", cause, line))
		}
	}
	return all
}
