package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"tilemark/internal/deploy"
	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/step"
)

// company is what a repeat has in common with those that stand beside it. That of a repeat alone has only an ID.
type company struct {
	id   node.RunID
	seat *step.Seat
	// endRound stops the others.
	endRound context.CancelCauseFunc
	// backlog is true while a user's own service has not recovered from the latest step of any of them.
	backlog *bool
}

// crowdedError says that a variant could not be deployed while others stood.
type crowdedError struct {
	variant string
	cause   error
}

func (e crowdedError) Error() string {
	cause, _, _ := strings.Cut(strings.TrimPrefix(e.cause.Error(), "variant "+e.variant+": "), "\n")
	cause = strings.TrimSuffix(cause, "; its output ends:")
	return fmt.Sprintf("%s could not be deployed beside the others (%s)", e.variant, cause)
}

// standTogether runs the repeats of a round at the same time. Each goes through the same loop as one that is alone,
// and their seats keep them out of each other's way. A fault in one ends them all.
func (r *rounds) standTogether(ctx context.Context, round plan.Round, repeats []plan.Repeat) error {
	shared, endRound := context.WithCancelCause(ctx)
	defer endRound(nil)
	id, seats := deploy.NewID(), step.NewFloor(len(repeats))
	backlog := new(bool)
	failures := make([]error, len(repeats))
	var standing sync.WaitGroup
	for i, t := range repeats {
		standing.Go(func() {
			seats[i].Enter()
			defer seats[i].Leave()
			if shared.Err() == nil {
				c := company{id: id.Sibling(i), seat: seats[i], endRound: endRound, backlog: backlog}
				failures[i] = r.take(shared, t, c, pace{factor: len(repeats), later: round.Later})
			}
		})
	}
	standing.Wait()
	if ctx.Err() != nil {
		return errors.Join(append(failures, ctx.Err())...)
	}
	var all, crowded error
	for i, err := range failures {
		err = WithoutCancel(err)
		// Before the first step, any fault of a later variant may be a clash with an earlier one, as over a port or a
		// device. If it is not, it comes again when the variant is alone.
		mayClash := err != nil && i > 0 && r.out.begun.Load() == 0 && !errors.Is(err, errLeftovers)
		if mayClash || platform.OnlyLimit(err) != nil {
			crowded = crowdedError{repeats[i].Variant, err}
			continue
		}
		all = errors.Join(all, err)
	}
	// Whatever has ended the round, the run must not go on as if it were whole.
	return cmp.Or(all, crowded, notAnInterrupt(context.Cause(shared)))
}

// WithoutCancel returns what went wrong besides an interrupt.
func WithoutCancel(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	var rest error
	for _, part := range joined.Unwrap() {
		rest = errors.Join(rest, WithoutCancel(part))
	}
	return rest
}
