package platformtest

import (
	"context"
	"errors"
	"sync/atomic"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

var errInjected = errors.New("injected failure")

func (s suite) cancelledBeforeCreate() {
	p := s.open()
	run := s.newRun(p)
	s.must(p.Lease(s.Context(), run, []node.Spec{s.spec("a")}))
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	if _, err := p.Create(ctx, s.spec("a"), s.identity(run, "a")); !errors.Is(err, context.Canceled) {
		s.Errorf("Create with a cancelled context returned %v", err)
	}
	s.must(platform.DestroyRun(s.Context(), p, run))
	s.wantGone(run)
}

func (s suite) cancelledAtEachEffect() {
	s.disturbEachEffect(context.Canceled, func(cancel context.CancelFunc) error {
		cancel()
		return nil
	})
}

func (s suite) failedAtEachEffect() {
	s.disturbEachEffect(errInjected, func(context.CancelFunc) error { return errInjected })
}

// disturbEachEffect starts a run again and again, disturbing its first side effect,
// then its second, and so on. A platform may get over a disturbance, but it must
// otherwise report the cause, and List must always find all that was made.
func (s suite) disturbEachEffect(cause error, disturb func(context.CancelFunc) error) {
	failures := 0
	for nth := int64(1); ; nth++ {
		ctx, cancel := context.WithCancel(s.Context())
		var effects atomic.Int64
		var starting atomic.Bool
		starting.Store(true)
		p := s.site.Open(func() error {
			if starting.Load() && effects.Add(1) == nth {
				return disturb(cancel)
			}
			return nil
		})
		run := s.newRun(p)
		err := p.Lease(ctx, run, []node.Spec{s.spec("a")})
		if err == nil {
			created, createErr := p.Create(ctx, s.spec("a"), s.identity(run, "a"))
			err = createErr
			if err == nil {
				cancel() // a node outlives the context of its creation
				s.wantAnswer(created, run, "a")
			}
		}
		starting.Store(false)
		cancel()
		if err != nil {
			failures++
			if !errors.Is(err, cause) {
				s.Errorf("disturbing side effect %d gave %q, which does not wrap %q", nth, err, cause)
			}
		}
		s.must(platform.DestroyRun(s.Context(), p, run))
		s.wantGone(run)
		if effects.Load() < nth {
			break
		}
	}
	if failures == 0 {
		s.Error("no disturbance made Lease or Create fail")
	}
}
