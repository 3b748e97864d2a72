package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"tilemark/internal/record"
)

const (
	// openTimeout allows for a BMC's login and the walk through its chassis.
	openTimeout = 15 * time.Second
	// endTimeout bounds a step's last reading, and a logout.
	endTimeout = 5 * time.Second
)

// instrument is a meter at work. Its methods return soon after their context ends, whatever the meter does.
type instrument interface {
	// probe takes one reading, and says what is wrong with it.
	probe(ctx context.Context) error
	// record takes readings until stopping is closed, and then one more. It leaves their Meter empty.
	record(ctx context.Context, start time.Time, stopping <-chan struct{}) []record.Reading
	close(ctx context.Context) error
	// origin is zero until the meter has answered.
	origin() origin
}

// origin tells what a meter reads.
type origin struct {
	// source goes into the result, and so holds no address or argument.
	source string
	// place is the rest of what tells it from any other meter's, such as the BMC's address.
	place string
}

// permanentError is a failure that will last until the user corrects the study or the meter.
type permanentError struct{ error }

func (m permanentError) Unwrap() error { return m.error }

func permanentf(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

func isPermanent(err error) bool { return errors.As(err, new(permanentError)) }

// Bank is a study's meters, ready to be read.
type Bank struct{ meters []meter }

type meter struct {
	Config
	instrument
}

// sanitize makes one short line of a failure, without the study's secrets.
func (c Config) sanitize(failure string) string {
	const longest = 500
	words := []rune(strings.Join(strings.Fields(c.At.Redact(failure)), " "))
	if len(words) > longest {
		words = append(words[:longest], '…')
	}
	return string(words)
}

// wrapError returns an error that names the meter, and holds no secret.
func (c Config) wrapError(err error) error {
	return fmt.Errorf("the meter %s: %s", c.Name, c.sanitize(err.Error()))
}

// Open logs in to the meters and takes one reading from each. An error is something that the user must mend, and
// leaves nothing open. A meter that hangs or talks nonsense only draws a warning. filesOf is called for RAPL alone.
func Open(
	ctx context.Context,
	meters []Config,
	filesOf func(Config) (Files, error),
) (bank *Bank, warnings []string, err error) {
	return openWithin(ctx, openTimeout, meters, filesOf)
}

func openWithin(
	ctx context.Context,
	timeout time.Duration,
	meters []Config,
	filesOf func(Config) (Files, error),
) (*Bank, []string, error) {
	bank := &Bank{}
	var faults []error
	for _, c := range meters {
		if opened, err := c.open(c, filesOf); err != nil {
			faults = append(faults, c.wrapError(err))
		} else {
			bank.meters = append(bank.meters, meter{c, opened})
		}
	}
	probing, cancel := withTimeout(ctx, timeout)
	defer cancel()
	var warnings []string
	for i, err := range bank.each(func(m meter) error { return m.probe(probing) }) {
		if m := bank.meters[i]; isPermanent(err) {
			faults = append(faults, m.wrapError(err))
		} else if err != nil {
			warnings = append(warnings, fmt.Sprintf("The meter %s is in doubt: %s. "+
				"It will be tried again in each step; while this lasts, its power is absent.",
				m.Name, m.sanitize(err.Error())))
		}
	}
	faults = append(faults, bank.checkDistinct())
	if err := cmp.Or(ctx.Err(), errors.Join(faults...)); err != nil {
		return nil, nil, errors.Join(err, bank.Close())
	}
	return bank, warnings, nil
}

// checkDistinct refuses one reading that would be added to itself, or be taken for two different things.
func (b *Bank) checkDistinct() error {
	first := map[origin]meter{}
	for _, m := range b.meters {
		other, seen := first[m.origin()]
		if seen && (other.Host != m.Host || other.Covers != m.Covers) {
			return m.wrapError(fmt.Errorf(`it reads %s as the meter %s does, but has another "host" or "covers", `+
				`so the same watts would be counted twice; give each a meter of its own`,
				m.origin().source, other.Name))
		}
		if m.origin().source != "" {
			first[m.origin()] = m
		}
	}
	return nil
}

// Source says what the meter of that name reads. It is empty until the meter has answered.
func (b *Bank) Source(name string) string {
	for _, m := range b.meters {
		if m.Name == name {
			return m.sanitize(m.origin().source)
		}
	}
	return ""
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer came within %v", timeout))
}

// each does something to all meters at once.
func (b *Bank) each(do func(meter) error) []error {
	errs := make([]error, len(b.meters))
	var group sync.WaitGroup
	for i, m := range b.meters {
		group.Go(func() { errs[i] = do(m) })
	}
	group.Wait()
	return errs
}

// Record polls each meter at start and every interval after it. stop takes one last reading, within
// seconds even if a meter hangs, and returns them all. Only one recording may be under way at a time.
func (b *Bank) Record(ctx context.Context, start time.Time) (stop func() []record.Reading) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopping := make(chan struct{})
	taken := make([][]record.Reading, len(b.meters))
	var group sync.WaitGroup
	for i, m := range b.meters {
		group.Go(func() {
			taken[i] = m.record(ctx, start, stopping)
			for j := range taken[i] {
				taken[i][j].Meter, taken[i][j].Failure = m.Name, m.sanitize(taken[i][j].Failure)
			}
		})
	}
	return sync.OnceValue(func() []record.Reading {
		defer cancel(nil)
		close(stopping)
		defer time.AfterFunc(endTimeout, func() { cancel(errors.New("no answer came before the step ended")) }).Stop()
		group.Wait()
		readings := slices.Concat(taken...)
		slices.SortStableFunc(readings, byTime)
		return readings
	})
}

func byTime(a, b record.Reading) int { return cmp.Compare(a.At, b.At) }

// Close ends the logins, of which a BMC has only a few.
func (b *Bank) Close() error {
	ctx, cancel := withTimeout(context.Background(), endTimeout)
	defer cancel()
	return errors.Join(b.each(func(m meter) error {
		if err := m.close(ctx); err != nil {
			return m.wrapError(fmt.Errorf("its login may still be open: %w", err))
		}
		return nil
	})...)
}
