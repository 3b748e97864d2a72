package users

import (
	"context"
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/mail/wire"
)

// newShare is the part of all reads that are of a new message, and so write a flag. The
// rest return to an old one. At this share, users read nearly as much mail as they get.
const newShare = 0.75

// login is who a user is.
type login struct {
	account           wire.Account
	address, password string
}

// user is one person during one step.
type user struct {
	userCtx driver.UserContext
	smtp    *origin
	reader  *reader
	// everyone is the number of users in the whole load.
	everyone  int
	timetable timetable
	rng       *rand.Rand

	plannedOp plannedOp
	// accepted is when the server took the message, if the latest operation sent one.
	accepted time.Time
}

// Connect opens the inbox, and checks that it has its initial messages, without which users would have little to do.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	return u.reader.do(ctx, deadline, func() error {
		if len(u.reader.inbox) == 0 {
			return driver.Wrong("the inbox of %s is empty before the step", u.reader.address)
		}
		return nil
	})
}

// Start implements driver.User.
func (u *user) Start(context.Context) {}

// Next implements driver.User.
func (u *user) Next() driver.NextOp {
	var wait time.Duration
	u.plannedOp, wait = u.timetable.next()
	return driver.NextOp{Op: u.plannedOp.op, Pace: driver.Cycle, Wait: wait}
}

// Do implements driver.User.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	u.accepted = time.Time{}
	if u.plannedOp.op == send {
		return onNewGoroutine(func() error { return u.send(ctx, deadline) })
	}
	return u.reader.do(ctx, deadline, func() error {
		switch u.plannedOp.op {
		case read:
			return u.read()
		case move:
			return u.clear(u.reader.move)
		case remove:
			return u.clear(u.reader.remove)
		default:
			return u.reader.check()
		}
	})
}

// Replied implements driver.Checker. A send is over before the user has said goodbye.
func (u *user) Replied() time.Time { return u.accepted }

// choose picks a message, preferring one whose seen flag is as given. It finds none only in an empty inbox.
func (u *user) choose(seen bool) (m summary, ok bool, err error) {
	r := u.reader
	m, ok = r.inbox.pick(u.rng, seen)
	if !ok && (len(r.inbox) == 0 || r.inbox.listed() < len(r.inbox)) {
		if err := r.check(); err != nil {
			return m, false, err
		}
		m, ok = r.inbox.pick(u.rng, seen)
	}
	if !ok {
		m, ok = r.inbox.pick(u.rng, !seen)
	}
	return m, ok, nil
}

// read reads a message, or another if that one has expired meanwhile.
func (u *user) read() error {
	again := u.rng.Float64() >= newShare
	for {
		m, ok, err := u.choose(again)
		if !ok {
			return err
		}
		if expired, err := u.reader.read(m); !expired {
			return err
		}
	}
}

// clear takes a message out of the inbox, preferring one that has been read.
func (u *user) clear(how func(uid) error) error {
	m, ok, err := u.choose(true)
	if !ok {
		return err
	}
	if err := how(m.uid); err != nil {
		return err
	}
	if u.reader.inbox.find(m.uid) != nil {
		return driver.Wrong("message %d is still in the inbox of %s", m.uid, u.reader.address)
	}
	return nil
}
