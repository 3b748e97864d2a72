package power

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

// source is a meter that answers when it is asked. It is never asked twice at once.
type source interface {
	// read returns watts or joules.
	read(ctx context.Context) (record.Reading, error)
	// origin is asked after a reading that succeeded.
	origin() origin
}

// counter is a source that remembers its last answer.
type counter interface {
	// forget keeps the time between two steps from counting as a fault of the second.
	forget()
}

// wrappingCounter is a counter that wraps around, and so may need watching between its readings.
type wrappingCounter interface {
	glance(ctx context.Context)
	// pace is the longest safe time between two looks.
	pace() time.Duration
}

// login is a source with something to close.
type login interface {
	logout(ctx context.Context) error
}

func watts(w record.Watts, err error) (record.Reading, error) { return record.Reading{Watts: &w}, err }

// turn lets one call at a time reach a meter. A call that hangs is left behind, and keeps the turn until it returns.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// take makes a call once it has the turn. It returns as soon as ctx ends, even if the call has not returned.
func take[T any](ctx context.Context, t turn, call func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var none T
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := call()
		<-t
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// poller is the instrument for a source.
type poller struct {
	source source
	every  time.Duration
	turn   turn
	// latest is written by a call that may have been left behind.
	latest atomic.Pointer[origin]
}

func (p *poller) origin() origin { return *cmp.Or(p.latest.Load(), &origin{}) }

func poll(c Config, s source) *poller {
	return &poller{source: s, every: c.interval(), turn: newTurn()}
}

func (p *poller) timeout() time.Duration { return max(2*p.every, 2*time.Second) }

// ask stamps watts with the time of the question, so that no answer can be from before its stamp,
// and joules with the middle of the exchange, which is the best guess.
func (p *poller) ask(ctx context.Context, start time.Time) (record.Reading, error) {
	return take(ctx, p.turn, func() (record.Reading, error) {
		at := time.Now()
		r, err := p.source.read(ctx)
		switch {
		case err != nil:
			return record.Reading{}, err
		case r.Joules != nil:
			at = at.Add(time.Since(at) / 2)
		case !finite(float64(*r.Watts)):
			return record.Reading{}, fmt.Errorf("it %w", toolout.CheckWatts(*r.Watts))
		}
		r.At = at.Sub(start).Seconds()
		p.latest.Store(new(p.source.origin()))
		return r, nil
	})
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func (p *poller) probe(ctx context.Context) error {
	r, err := p.ask(ctx, time.Now())
	if err != nil || r.Watts == nil {
		return err
	}
	return checkPlausible(*r.Watts)
}

// checkPlausible returns an error if a reading cannot be true.
func checkPlausible(w record.Watts) error {
	if err := toolout.CheckWatts(w); err != nil {
		return fmt.Errorf("it %w", err)
	}
	return nil
}

func (p *poller) record(ctx context.Context, start time.Time, stopping <-chan struct{}) []record.Reading {
	var readings []record.Reading
	if c, ok := p.source.(counter); ok {
		p.aside(ctx, func(context.Context) { c.forget() })
	}
	for due := time.Duration(0); ; {
		last := !p.await(ctx, start.Add(due), stopping)
		if ctx.Err() != nil {
			return readings
		}
		asking, cancel := withTimeout(ctx, p.timeout())
		asked := time.Since(start)
		r, err := p.ask(asking, start)
		cancel()
		if err != nil {
			r = record.Reading{At: asked.Seconds(), Failure: err.Error()}
		}
		readings = append(readings, r)
		if last {
			return readings
		}
		// A poll that is a little overdue is still made; those that a slow answer has passed are not.
		due = max(due+p.every, (time.Since(start) + p.every*3/4).Truncate(p.every))
	}
}

// aside does something other than a reading. If it cannot be done, the next reading fails too, and says why.
func (p *poller) aside(ctx context.Context, do func(context.Context)) {
	ctx, cancel := withTimeout(ctx, p.timeout())
	defer cancel()
	_, _ = take(ctx, p.turn, func() (struct{}, error) {
		do(ctx)
		return struct{}{}, nil
	})
}

// await reports whether a time came before the recording was stopped.
func (p *poller) await(ctx context.Context, due time.Time, stopping <-chan struct{}) bool {
	w, wraps := p.source.(wrappingCounter)
	for wraps && time.Until(due) > w.pace()*3/2 {
		if !pause(ctx, w.pace(), stopping) {
			return false
		}
		p.aside(ctx, w.glance)
	}
	return pause(ctx, time.Until(due), stopping)
}

// pause sleeps for some time, and reports whether it did so without being stopped.
func pause(ctx context.Context, length time.Duration, stopping <-chan struct{}) bool {
	select {
	case <-time.After(length):
		return !closed(stopping)
	case <-stopping:
	case <-ctx.Done():
	}
	return false
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *poller) close(ctx context.Context) error {
	if l, ok := p.source.(login); ok {
		_, err := take(ctx, p.turn, func() (struct{}, error) { return struct{}{}, l.logout(ctx) })
		return err
	}
	// Waiting for the turn lets a program that is being stopped end before we do.
	_, _ = take(ctx, p.turn, func() (struct{}, error) { return struct{}{}, nil })
	return nil
}
