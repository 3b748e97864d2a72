package app

import (
	"errors"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"

	"tilemark/internal/workload/kit/sqldb"
)

// refresh brings the view up to date, which costs nothing unless someone else has changed the account.
func (s *session) refresh() error {
	v := s.view
	if s.app.epoch.Load() != v.epoch {
		return errReset
	}
	// The version is taken first, so a change that the read misses is sure to raise it.
	latest := v.epoch.version(s.account)
	if latest == v.version {
		return nil
	}
	return s.clientError("reading a folder", s.app.read(v.epoch, func(c *sqldb.Conn) error {
		stored, err := list(c, v.folder)
		if err == nil {
			v.merge(stored)
			v.version = latest
		}
		return err
	}))
}

// choose returns the indices of the view's items that a command is about.
func (s *session) choose(set imap.NumSet) ([]int, error) {
	if err := s.refresh(); err != nil {
		return nil, err
	}
	return s.view.choose(set), nil
}

// Poll follows most commands. IMAP has no way to say that a selected folder's UIDs have changed, other than to hang up.
func (s *session) Poll(w *imapserver.UpdateWriter, mayRenumber bool) error {
	if s.view == nil {
		return nil
	}
	err := s.refresh()
	if imapErr, refused := errors.AsType[*imap.Error](err); refused {
		return errors.Join(err, s.conn.Bye(imapErr.Text))
	}
	return s.view.sendUpdates(w, mayRenumber)
}

func (s *session) Idle(w *imapserver.UpdateWriter, stop <-chan struct{}) error {
	if s.view == nil {
		<-stop
		return nil
	}
	for t := s.view.epoch; ; {
		changed := t.watch(s.account)
		if err := s.Poll(w, true); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-t.over:
		case <-stop:
			return nil
		}
	}
}
