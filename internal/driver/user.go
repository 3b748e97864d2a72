// Package driver makes load. It keeps each user to its schedule, times every
// operation from the moment at which it was due, and turns the outcomes into
// per-second records. It knows no particular workload or protocol.
package driver

import (
	"context"
	"math/rand/v2"
	"time"

	"tilemark/internal/record"
)

// Op is an index into the operations of a step's rules.
type Op int

// Pace says from when the wait before an operation is counted.
type Pace uint8

// The paces.
const (
	// Cycle counts from when the previous operation was due, however slow its reply.
	Cycle Pace = iota
	// Think counts from the previous reply.
	Think
	// Aside also counts from the previous reply, but leaves the cycle where it was.
	Aside
)

// NextOp is a user's next operation, and when it is due. The first one waits from the user's start.
type NextOp struct {
	Op   Op
	Pace Pace
	Wait time.Duration
	// Pass is the number of the user's pass, counted from 0, in a step that lasts whole passes.
	Pass int
}

// User is one simulated person during one step. One goroutine calls its methods.
type User interface {
	// Connect readies the user before the clock starts, for instance by
	// connecting. A user must cope without: Connect can fail or be left out.
	// One that has nothing to do returns ErrIdle.
	Connect(ctx context.Context, deadline time.Time) error
	// Start is called as the user joins the ramp, and begins any background activity.
	Start(ctx context.Context)
	// Next chooses the next operation.
	Next() NextOp
	// Do carries out the operation that Next chose, returning by the deadline or
	// when ctx ends. It is left out if the deadline has already passed.
	Do(ctx context.Context, deadline time.Time) error
}

// Instead is returned by a User's Do, unwrapped, to have the operation counted as a success of another one.
func Instead(op Op) error { return instead(op) }

type instead Op

func (instead) Error() string { return "the operation turned out to be another" }

// Checker is a User that can take long to check a reply. That time is no part of the operation's latency.
type Checker interface {
	// Replied returns when the latest operation got its last byte, or the zero time if it ended then.
	Replied() time.Time
}

// Numbered is a User that knows its own number. Where a group holds more than one user, the number does not follow
// from the user's place among a driver's users.
type Numbered interface {
	// Number returns the user's number in the whole load.
	Number() int
}

// Leaver is a User with background activity, which must stop while a load path has no place for the user.
// Start is called again when the user is back.
type Leaver interface{ Leave() }

// Population is one driver's users of one instance. It lasts from step to step,
// so that it can keep their connections.
type Population interface {
	// Users returns the users of a step that fall to this driver, each with a UserContext from Step.User.
	// At a rate they are the most that can be busy at once, and the pace of their operations is ignored.
	// Unless they are Numbered, user n must be in group n.
	Users(step *Step) []User
	// Close ends all connections.
	Close()
}

// Settler is a Population whose target is not ours to reset, and may still be working on requests that a step
// abandoned.
type Settler interface {
	// Settle is called between steps. It returns true once the target has recovered, or false when ctx ends.
	Settle(ctx context.Context) bool
}

// Share is one driver's part of the load.
type Share struct {
	Index int `json:"index"`
	Of    int `json:"of"`
}

// Owns reports whether the nth group of users falls to this driver.
func (s Share) Owns(n int) bool { return n%s.Of == s.Index }

// Plan is what one driver does for one instance in one step.
type Plan struct {
	Step    int            `json:"step"`
	Seed    uint64         `json:"seed"`
	Profile record.Profile `json:"profile"`
	Load    record.Load    `json:"load"`
	Path    record.Path    `json:"path,omitempty"`
	Timing  record.Timing  `json:"timing"`
	Rules   record.Rules   `json:"rules"`
	Share   Share          `json:"share"`
}

// Sink receives what a step yields. Acknowledged is called concurrently.
type Sink interface {
	Second(record.Second)
	Acknowledged(record.Write)
}

// UserContext is one user's link to the step: its random numbers, and the means to
// time what it does in the background. Its methods may be called concurrently.
type UserContext struct {
	step  *Step
	user  int
	batch *batch
}

// User returns the UserContext of the nth user of the whole load.
func (s *Step) User(n int) UserContext {
	return UserContext{step: s, user: n, batch: s.recorder.nextBatch()}
}

// Rand returns one of the user's streams of random numbers. It depends on the
// seed, the step, the user and the stream alone, and not on the number of drivers.
func (s UserContext) Rand(stream uint8) *rand.Rand {
	return s.step.rand(uint64(s.user)<<8 | uint64(stream))
}

// Joins returns how long after the start of the ramp the nth user of the whole load starts, where user n is in group n.
func (s *Step) Joins(n int) time.Duration { return s.shape.joins(n) }

// Timeout returns how long after it was due an operation is given up.
func (s UserContext) Timeout() time.Duration { return s.step.plan.Rules.Timeout }

// Go runs a background activity, which must end with the context given to Start.
func (s UserContext) Go(activity func()) { s.step.running.Go(activity) }

// Acknowledged notes a write for the audit to find.
func (s UserContext) Acknowledged(w record.Write) { s.step.sink.Acknowledged(w) }

// Gauge adds to the two sums of one of the rules' gauges, if a pass is measured.
func (s UserContext) Gauge(pass int, name string, amount, over float64) {
	if s.step.timing.Measures(pass) {
		s.step.recorder.note(func(second *record.Second) { second.Gauges.Add(name, [2]float64{amount, over}) })
	}
}

// Attach puts a file, named like "NODE/FILE", in the step's folder. Only a driver's first few in a step are made.
func (s UserContext) Attach(name string, create func() []byte) {
	const most = 20
	if s.step.attached.Add(1) > most {
		return
	}
	content := create()
	s.step.recorder.note(func(second *record.Second) {
		if second.Files == nil {
			second.Files = map[string][]byte{}
		}
		second.Files[name] = content
	})
}

// Polled records a long poll that has just returned.
func (s UserContext) Polled(op Op, began time.Time, err error) {
	now := s.step.now()
	s.batch.add(outcome{
		op: op, due: now - time.Since(began), finished: now, lag: noLag, measured: s.step.inWindow(now), err: err,
	})
}

// Ticket is a background operation that is under way. It must be ended or abandoned, once.
type Ticket struct {
	userCtx UserContext
	op      Op
	due     instant
	held    bool
}

// Begin opens an operation that was due at the given time. If that is in the window, the step waits for it.
func (s UserContext) Begin(op Op, due time.Time) Ticket {
	t := Ticket{userCtx: s, op: op, due: s.step.instantOf(due)}
	t.held = s.step.inWindow(t.due.load)
	if t.held {
		s.step.hold()
	}
	return t
}

// End records the operation's outcome.
func (t Ticket) End(at time.Time, err error) {
	step := t.userCtx.step
	t.userCtx.batch.add(outcome{
		op: t.op, due: t.due.load, finished: t.due.after(at.Sub(step.start)), lag: noLag, measured: t.held, err: err,
	})
	if t.held {
		step.release()
	}
}

// Abandon drops an operation whose user has lost interest. One that had
// already missed a limit is recorded as timed out, so that leaving hides nothing.
func (t Ticket) Abandon() {
	step := t.userCtx.step
	for _, limit := range step.plan.Rules.Operations[t.op].Limits {
		if time.Since(step.start)-t.due.wall > limit.Within {
			t.End(time.Now(), Failf(record.TimedOut, "still unfinished when its user left"))
			return
		}
	}
	if t.held {
		step.release()
	}
}
