package lanes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Lane is one kind of operation, on one node.
type Lane struct {
	Kind record.InfraKind
	// Number counts from 1 within the kind.
	Number int
	Node   string
	Do     Operation
}

// Operation returns once its effect has been verified, and may fill in its places and downtime.
type Operation func(context.Context, *record.InfraOperation) error

// UnlessLost returns an operation that neither counts nor fails if the controller lost its platform meanwhile.
func UnlessLost(p platform.OutageReporter, do Operation) Operation {
	return func(ctx context.Context, op *record.InfraOperation) error {
		began := time.Now()
		err := do(ctx, op)
		if p.LostSince(began) {
			return errors.Join(platform.ErrInconclusive, err)
		}
		return err
	}
}

// Lanes is the running lanes of one step.
type Lanes struct {
	plan record.InfraPlan
	// ramp is when the step's load began.
	ramp    time.Time
	once    chan struct{}
	closed  chan struct{}
	running sync.WaitGroup

	mu         sync.Mutex
	unfinished int
	operations []record.InfraOperation
	setup      error
	// unseen holds the nodes of the lanes whose every operation so far has ended in platform.ErrInconclusive.
	unseen map[string]bool
}

// Start has each lane begin when the window opens.
func Start(ctx context.Context, plan record.InfraPlan, lanes []Lane, ramp, opens time.Time) *Lanes {
	l := &Lanes{plan: plan, ramp: ramp, once: make(chan struct{}), closed: make(chan struct{}), unfinished: len(lanes)}
	l.unseen = map[string]bool{}
	for _, lane := range lanes {
		l.running.Go(func() {
			wait := time.Until(opens)
			first := true
			for l.pause(ctx, wait) && l.try(ctx, lane, &first) {
				wait = plan.Pause
			}
		})
	}
	return l
}

func (l *Lanes) pause(ctx context.Context, wait time.Duration) (goOn bool) {
	select {
	case <-time.After(wait):
		return true
	case <-l.closed:
	case <-ctx.Done():
	}
	return false
}

// try does a lane's operation. After a failure the lane ends, since its node may be anywhere.
func (l *Lanes) try(ctx context.Context, lane Lane, first *bool) (goOn bool) {
	bounded, cancel := context.WithTimeout(ctx, l.plan.Deadline)
	defer cancel()
	began := time.Now()
	op := record.InfraOperation{Kind: lane.Kind, Lane: lane.Number, Node: lane.Node, At: began.Sub(l.ramp).Seconds()}
	err := lane.Do(bounded, &op)
	op.Seconds = time.Since(began).Seconds()
	select {
	case <-l.closed:
		op.Late = true
	default:
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	_, exhausted := errors.AsType[*platform.Limit](err)
	refused := exhausted || errors.Is(err, platform.ErrSetup)
	if errors.Is(err, platform.ErrInconclusive) && !refused && ctx.Err() == nil {
		if *first {
			l.unseen[lane.Node] = true
		}
		return true
	}
	if errors.Is(bounded.Err(), context.DeadlineExceeded) {
		op.Failure = fmt.Sprintf("it had not taken effect by its deadline of %v", l.plan.Deadline)
	} else if err != nil {
		op.Failure = strings.TrimSuffix(cmp.Or(context.Cause(ctx), err).Error(), ".")
	}
	if refused {
		l.setup = errors.Join(l.setup, fmt.Errorf("the %s of %s was refused: %w", op.Kind, op.Node, err))
	}
	l.operations = append(l.operations, op)
	if *first {
		*first = false
		delete(l.unseen, lane.Node)
		l.unfinished--
		if l.unfinished == 0 {
			close(l.once)
		}
	}
	return op.Failure == ""
}

// Once is closed when every lane has finished once, whether or not it succeeded.
func (l *Lanes) Once() <-chan struct{} { return l.once }

// Close marks the end of the window, after which no operation starts. It must be called once.
func (l *Lanes) Close() { close(l.closed) }

// Wait waits for the operations under way, and returns all of them in the order of their starts. Call it after Close.
func (l *Lanes) Wait() []record.InfraOperation {
	l.running.Wait()
	slices.SortStableFunc(l.operations, func(a, b record.InfraOperation) int { return cmp.Compare(a.At, b.At) })
	return l.operations
}

// Refusal returns an error if an operation failed because of the study's setup, which says nothing of the platform.
// Call it after Wait.
func (l *Lanes) Refusal() error { return l.setup }

// InvalidReasons names the nodes on which no operation could be timed, so that the step carried less than was planned.
// Call it after Wait.
func (l *Lanes) InvalidReasons() (reasons []string) {
	for _, name := range slices.Sorted(maps.Keys(l.unseen)) {
		reasons = append(reasons, fmt.Sprintf("No operation on %s could be timed: "+
			"the platform was out of reach, or busy with that node itself.", name))
	}
	return reasons
}
