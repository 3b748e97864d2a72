package step

import (
	"context"
	"errors"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/deploy"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// Environment is what all of a repeat's steps share.
type Environment struct {
	Deployment *deploy.Deployment
	// Hosts are those of the platform under test.
	Hosts []record.Host
	// Meters is nil without any.
	Meters Meters
	Out    Output
	// Seat is nil unless the repeat stands together with those of other variants.
	Seat *Seat
	// EndRound stops the others, once this repeat cannot go on. It may be nil.
	EndRound func(fault error)
	// WatchController is true if the other programs on the controller's machine are to be watched.
	WatchController bool
}

// Window is a step under way. Its work, its actions and its probes meet here.
type Window struct {
	Environment
	// Evidence has the step's plan and its account. Under load, only the work may use it, and others call Amend.
	Evidence qos.Evidence
	// Start is when the ramp begins.
	Start time.Time
	// Workers are the members that a job keeps busy, and HostCPUs is what their hosts did, if that is known.
	Workers  []*deploy.Member
	HostCPUs *float64

	cut, over signal
	// lost ends, with the reason as its cause, when a node has been lost.
	lost     context.Context //nolint:containedctx // it is a signal that carries a cause
	markLost context.CancelCauseFunc
	released signal

	mu         sync.Mutex
	holds      int
	amendments []func(*record.Account)
	onJoin     []func(*deploy.Member)
	onMark     []func(context.Context, agent.Mark)
	fault      error
}

// signal is a channel that can be closed more than once.
type signal struct {
	done chan struct{}
	fire func()
}

func newSignal() signal {
	done := make(chan struct{})
	return signal{done: done, fire: sync.OnceFunc(func() { close(done) })}
}

// NewWindow returns the window of a step whose nodes stand.
func NewWindow(env Environment, plan record.StepPlan) *Window {
	w := &Window{
		Environment: env, Evidence: qos.NewEvidence(plan),
		cut: newSignal(), over: newSignal(), released: newSignal(),
	}
	w.lost, w.markLost = context.WithCancelCause(context.Background())
	return w
}

// Plan returns the step's plan, which must not be changed once the work is prepared.
func (w *Window) Plan() *record.StepPlan { return &w.Evidence.Plan }

// Opens returns when the measured part begins.
func (w *Window) Opens() time.Time {
	return w.Start.Add(w.Plan().Turns.WallAtStep(w.Plan().Timing.Lead()))
}

// Elapsed returns how much of the measured part has passed. It is negative before that.
func (w *Window) Elapsed() time.Duration {
	return w.Plan().Turns.StepAtWall(time.Since(w.Start)) - w.Plan().Timing.Lead()
}

// Company returns the repeat's seat if the step takes short turns with others, and otherwise nil.
func (w *Window) Company() *Seat {
	if w.Plan().Turns == nil {
		return nil
	}
	return w.Seat
}

// Cut ends the window before its time.
func (w *Window) Cut() { w.cut.fire() }

// IsCut is closed once the window has been cut.
func (w *Window) IsCut() <-chan struct{} { return w.cut.done }

// IsOver is closed once the load has stopped.
func (w *Window) IsOver() <-chan struct{} { return w.over.done }

// WaitUntil waits for a time after the window opens, and reports whether its planned length still has some to go.
func (w *Window) WaitUntil(ctx context.Context, offset time.Duration) bool {
	select {
	case <-w.over.done:
		return false
	default:
	}
	select {
	case <-time.After(offset - w.Elapsed()):
		return ctx.Err() == nil && w.Elapsed() < w.Plan().Timing.Measure
	case <-w.over.done:
	case <-ctx.Done():
	}
	return false
}

// Hold says, in an action's Prepare, that the window may have to stay open in overtime until the action calls Release.
func (w *Window) Hold() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds++
}

// Release ends one Hold.
func (w *Window) Release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds--
	if w.holds == 0 {
		w.released.fire()
	}
}

// IsReleased is closed once the load has started, and no action holds the window.
func (w *Window) IsReleased() <-chan struct{} { return w.released.done }

// NodeLost cuts the window, and ends the contexts of UntilNodeLost. The audit then says how the node ended.
func (w *Window) NodeLost(reason error) {
	w.markLost(reason)
	w.Cut()
}

// UntilNodeLost returns a context that also ends when a node is lost unexpectedly.
func (w *Window) UntilNodeLost(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(w.lost, func() { cancel(context.Cause(w.lost)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// OnJoin has a function called for each node that an action adds.
func (w *Window) OnJoin(watch func(*deploy.Member)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onJoin = append(w.onJoin, watch)
}

// Joined tells the probes and the result of a node that an action has added.
func (w *Window) Joined(m *deploy.Member) {
	w.mu.Lock()
	watchers := w.onJoin
	w.mu.Unlock()
	for _, watch := range watchers {
		watch(m)
	}
	w.Out.NoteNode(m.Node.Describe())
}

// OnMark has a function called at each edge of a job's short turns. It must be called before the load starts.
func (w *Window) OnMark(sample func(context.Context, agent.Mark)) {
	w.onMark = append(w.onMark, sample)
}

// Mark tells the probes of such an edge, at some time of the step clock, and what the time since the last one was.
func (w *Window) Mark(ctx context.Context, ended agent.Stretch, at time.Duration) {
	var sampling sync.WaitGroup
	for _, sample := range w.onMark {
		sampling.Go(func() { sample(ctx, agent.Mark{Step: w.Plan().Number, Ended: ended, At: at}) })
	}
	sampling.Wait()
}

// Amend changes the step's account, once the load has stopped.
func (w *Window) Amend(change func(*record.Account)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.amendments = append(w.amendments, change)
}

// Abort ends the run with an error, once the step has been kept. A resumed run repeats the step.
// A nil error is ignored.
func (w *Window) Abort(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = errors.Join(w.fault, err)
}

// Fault returns the errors of Abort.
func (w *Window) Fault() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fault
}
