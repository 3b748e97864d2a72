package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Action is what an Order asks for.
type Action string

// The actions.
const (
	// Check says whether Apply could succeed, and changes nothing.
	Check Action = "check"
	// Apply makes the settings, after putting back any that a dead run left. Restore undoes it.
	Apply   Action = "apply"
	Restore Action = "restore"
	// Find looks for settings that a dead run left, and Clean puts them back.
	Find  Action = "find"
	Clean Action = "clean"
)

// Order is one call of Tune.
type Order struct {
	Action Action
	Tuning Tuning
}

var errLive = errors.New("another run has changed its power settings, and is still live")

// journalPath returns the file that keeps the earlier values.
// Like the settings, /run does not outlast a boot, and only root writes there.
func (t Tuning) journalPath() string {
	if t.Root == "" || filepath.Clean(t.Root) == "/sys" {
		return "/run/tilemark-tuning.json"
	}
	return filepath.Join(t.Root, "tilemark-tuning.json")
}

// Tune implements Machine.
func (l *Local) Tune(_ context.Context, order Order) (leftover bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch t := order.Tuning; order.Action {
	case Check:
		settings, err := t.settings()
		for _, s := range settings {
			if unix.Access(s.Path, unix.W_OK) != nil {
				return false, fmt.Errorf("%s cannot be written; power settings need root", s.Path)
			}
		}
		return false, err
	case Apply:
		return l.apply(t)
	case Restore:
		return false, l.restore()
	default:
		journal, err := lock(t.journalPath(), 0)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, errLive):
			return false, nil
		case err != nil:
			return false, err
		case order.Action == Find:
			return true, journal.Close()
		}
		l.journal = journal
		return true, l.restore()
	}
}

func lock(path string, flag int) (*os.File, error) {
	for {
		journal, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|flag, 0o600)
		if err != nil {
			return nil, err
		}
		if unix.Flock(int(journal.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
			return nil, errors.Join(errLive, journal.Close())
		}
		// Its last holder may have removed it in the meantime.
		held, err := journal.Stat()
		if named, _ := os.Stat(path); err == nil && named != nil && os.SameFile(held, named) {
			return journal, nil
		}
		if err := errors.Join(err, journal.Close()); err != nil {
			return nil, err
		}
	}
}

func (l *Local) apply(t Tuning) (leftover bool, err error) {
	if l.journal != nil {
		return false, errLive
	}
	l.journal, err = lock(t.journalPath(), os.O_CREATE)
	if err != nil {
		return false, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.restore())
		}
	}()
	if leftover, err = putBack(l.journal); err != nil {
		return leftover, err
	}
	settings, err := t.settings()
	if err != nil {
		return leftover, err
	}
	earlier := make([]setting, len(settings))
	for i, s := range settings {
		earlier[i] = setting{s.Path, text(s.Path)}
	}
	entry, _ := json.Marshal(earlier) // strings always encode
	if err := l.journal.Truncate(0); err != nil {
		return leftover, err
	}
	if _, err := l.journal.WriteAt(entry, 0); err != nil {
		return leftover, errors.Join(err, l.journal.Truncate(0))
	}
	for _, s := range settings {
		if err := s.write(); err != nil {
			return leftover, err
		}
	}
	return leftover, nil
}

// write sets the value and reads it back, since firmware can overrule a setting without an error.
// A frequency is not read back: it is rounded, and takes effect later.
func (s setting) write() error {
	isFrequency := strings.HasSuffix(s.Path, "_freq")
	if !isFrequency && text(s.Path) == s.Value {
		return nil
	}
	file, err := os.OpenFile(s.Path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(s.Value + "\n")
	if err = errors.Join(err, file.Close()); err == nil && !isFrequency && text(s.Path) != s.Value {
		err = fmt.Errorf("%s was set to %s, and is still %q", s.Path, s.Value, text(s.Path))
	}
	return err
}

// putBack writes all of a journal's values, and carries on if some of them fail.
func putBack(journal *os.File) (found bool, _ error) {
	entry, err := io.ReadAll(io.NewSectionReader(journal, 0, 1<<30))
	if err != nil || len(entry) == 0 {
		return false, err
	}
	var earlier []setting
	if err := json.Unmarshal(entry, &earlier); err != nil {
		return true, fmt.Errorf("%s is damaged: %w", journal.Name(), err)
	}
	for _, s := range earlier {
		err = errors.Join(err, s.write())
	}
	return true, err
}

// restore puts the earlier values back. It keeps the journal unless all of them are back.
func (l *Local) restore() error {
	journal := l.journal
	l.journal = nil
	if journal == nil {
		return nil
	}
	_, err := putBack(journal)
	if err == nil {
		err = os.Remove(journal.Name())
	}
	return errors.Join(err, journal.Close())
}
