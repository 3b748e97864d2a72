package users

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/mail/wire"
)

// screenful is how many of the newest messages a check shows, which is about how many come between two checks.
// So checks cost the same early in a step as later.
const screenful = 5

// reader is a user's IMAP session, with the inbox selected.
type reader struct {
	login
	origin *origin
	// link is nil until it is needed, and after a failure.
	link     *link
	tag      int
	selected bool
	inbox    inbox
}

// do runs an operation, after connecting and opening the inbox if need be.
// A failure leaves the session in doubt, so the next operation starts a new one.
func (r *reader) do(ctx context.Context, deadline time.Time, operation func() error) (err error) {
	if r.link == nil {
		err = onNewGoroutine(func() error { return r.logIn(ctx, deadline) })
	}
	if err == nil {
		err = r.link.within(ctx, deadline, func() error {
			if err := r.openInbox(); err != nil {
				return err
			}
			return operation()
		})
	}
	if err != nil {
		r.Close()
	}
	return err
}

// Close drops the session, if there is one.
func (r *reader) Close() {
	if r.link != nil {
		r.link.close()
	}
	r.link = nil
	r.selected = false
}

func (r *reader) logIn(ctx context.Context, deadline time.Time) (err error) {
	r.link, err = r.origin.connect(ctx, deadline)
	if err != nil {
		return err
	}
	return r.link.within(ctx, deadline, func() error {
		greeting, err := r.link.line()
		if err != nil {
			return err
		}
		if !bytes.HasPrefix(greeting, []byte("* OK")) {
			return refused("the greeting", greeting)
		}
		if err := r.run(nil, "STARTTLS"); err != nil {
			return err
		}
		if err := r.link.secure(r.origin.tls); err != nil {
			return err
		}
		return r.run(nil, fmt.Sprintf("LOGIN %q %q", r.address, r.password))
	})
}

func (r *reader) openInbox() error {
	if r.selected {
		return nil
	}
	r.selected = true
	r.inbox = r.inbox[:0]
	return r.run(nil, "SELECT "+wire.Inbox, "UID FETCH 1:* (FLAGS RFC822.SIZE)")
}

// check asks for news, and lists the newest messages and any others that are new.
func (r *reader) check() error {
	first := min(r.inbox.listed(), max(0, len(r.inbox)-screenful))
	after := uid(0)
	if first > 0 {
		after = r.inbox[first-1].uid
	}
	for i := first; i < len(r.inbox); i++ {
		r.inbox[i].awaited = true
	}
	checkHeader := func(_ *summary, header []byte) error { return wire.CheckHeader(header, r.address) }
	fetch := fmt.Sprintf("UID FETCH %d:* (FLAGS RFC822.SIZE BODY.PEEK[HEADER.FIELDS (From To Subject Date)])", after+1)
	err := r.run(checkHeader, "NOOP", fetch)
	if err == nil && slices.ContainsFunc(r.inbox, func(m summary) bool { return m.awaited }) {
		return driver.Wrong("the inbox of %s has a message that its list leaves out", r.address)
	}
	return err
}

// read fetches a message, which marks it as seen.
func (r *reader) read(wanted summary) (expired bool, err error) {
	came := false
	err = r.run(func(m *summary, message []byte) error {
		came = true
		if m.uid != wanted.uid || len(message) != int(wanted.bytes) {
			return fmt.Errorf("came with %d bytes, for message %d with %d", len(message), wanted.uid, wanted.bytes)
		}
		m.seen = true
		return wire.Check(message, r.address)
	}, fmt.Sprintf("UID FETCH %d BODY[]", wanted.uid))
	switch {
	case err != nil || came:
		return false, err
	case r.inbox.find(wanted.uid) != nil:
		return false, driver.Wrong("message %d of %s is listed, but did not come", wanted.uid, r.address)
	default:
		return true, nil
	}
}

func (r *reader) move(u uid) error { return r.run(nil, fmt.Sprintf("UID MOVE %d %s", u, wire.Archive)) }

// remove waits between its commands, since a server may run pipelined ones together.
func (r *reader) remove(u uid) error {
	if err := r.run(nil, fmt.Sprintf(`UID STORE %d +FLAGS.SILENT (\Deleted)`, u)); err != nil {
		return err
	}
	return r.run(nil, fmt.Sprintf("UID EXPUNGE %d", u))
}
