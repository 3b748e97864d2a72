package platform

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// CallTimeout is how long a host may take to answer a simple question before it counts as cut off.
const CallTimeout = 20 * time.Second

// WithGracePeriod returns a context that outlasts ctx by a few seconds, for a call that makes something.
// A host goes on with a call that its client has left, and what it made could then escape List.
func WithGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 8 * time.Second
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return finishing, func() { stop(); cancel() }
}

// FaultInjector is called before each side effect, and its error takes that effect's place. Only tests have one.
type FaultInjector func() error

// Do performs one side effect, unless ctx has ended. One that has begun may finish.
func (g FaultInjector) Do(ctx context.Context, effect func(context.Context) error) error {
	if g != nil {
		if err := g(); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	finishing, cancel := WithGracePeriod(ctx)
	defer cancel()
	finishing, cancel = context.WithTimeoutCause(finishing, 5*time.Minute, errors.New("the host stopped answering"))
	defer cancel()
	return errors.Join(effect(finishing), ctx.Err())
}

// Gather calls ask for every host at once, and joins the answers in the hosts' order. It goes on past a failure.
func Gather[Host, Answer any](hosts []Host, ask func(Host) ([]Answer, error)) ([]Answer, error) {
	answers, errs := make([][]Answer, len(hosts)), make([]error, len(hosts))
	var asking sync.WaitGroup
	for i, host := range hosts {
		asking.Go(func() { answers[i], errs[i] = ask(host) })
	}
	asking.Wait()
	return slices.Concat(answers...), errors.Join(errs...)
}

// Each is Gather for calls without an answer.
func Each[Host any](hosts []Host, do func(Host) error) error {
	_, err := Gather(hosts, func(host Host) ([]struct{}, error) { return nil, do(host) })
	return err
}
