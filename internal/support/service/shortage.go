package service

import (
	"bytes"
	"fmt"
	"syscall"
)

var shortageMessages = map[string]syscall.Errno{
	"No space left on device":           syscall.ENOSPC,
	"Not enough disk space":             syscall.ENOSPC,
	"not enough free space":             syscall.ENOSPC,
	"Too many open files":               syscall.EMFILE,
	"worker_connections are not enough": syscall.EMFILE,
}

// Shortages returns an error for each lack of disk space or descriptors that the running programs
// have logged since it was last called.
func (s *Service) Shortages() []error { return s.shortages.unreported(s.redacted(s.output())) }

// shortageTracker holds the line that last showed each shortage, so that one step's is not held against the next.
type shortageTracker struct{ lines map[string]string }

func (t *shortageTracker) unreported(log []byte) (all []error) {
	if t.lines == nil {
		t.lines = map[string]string{}
	}
	for text, cause := range shortageMessages {
		at := bytes.LastIndex(log, []byte(text))
		if at < 0 {
			continue
		}
		start := bytes.LastIndexByte(log[:at], '\n') + 1
		line, _, _ := bytes.Cut(log[start:], []byte("\n"))
		if string(line) != t.lines[text] {
			t.lines[text] = string(line)
			all = append(all, fmt.Errorf("%w: %s", cause, line))
		}
	}
	return all
}
