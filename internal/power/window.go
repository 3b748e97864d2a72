package power

import (
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

const (
	// mostMissing is the share of a window that may lack readings.
	mostMissing = 0.05
	// coarsest is the share of a window's energy by which a counter's rounding may put it off.
	coarsest = 0.02
	// lateAfter is how many intervals may pass between two readings before one is missing.
	lateAfter = 1.5
	// rounding is far above the error of seconds in a float, and far below any interval.
	rounding = 1e-6
)

// window is in seconds on the readings' clock. Its errors follow "The meter X".
//
// Products are converted before they are added, which keeps processors that fuse the two from giving other digits.
type window struct{ from, to float64 }

func (w window) length() float64 { return w.to - w.from }

func (w window) holds(at float64) bool { return at >= w.from-rounding && at <= w.to+rounding }

// mean takes one meter's readings, in order.
func (w window) mean(m record.Meter, readings []record.Reading) (record.Watts, error) {
	if err := w.checkGaps(m, readings); err != nil {
		return 0, err
	}
	if slices.ContainsFunc(readings, func(r record.Reading) bool { return r.Joules != nil }) {
		return w.meanOfJoules(m, readings)
	}
	return w.meanOfWatts(m, readings)
}

func (w window) checkGaps(m record.Meter, readings []record.Reading) error {
	var missing float64
	var failure string
	last, answered := w.from, false
	passTo := func(at float64) {
		if at-last > float64(lateAfter*m.Every) {
			covered := w.from
			if answered {
				covered = max(covered, last+m.Every)
			}
			missing += max(0, min(at, w.to)-covered)
		}
		last = at
	}
	for _, r := range readings {
		if r.Watts != nil || r.Joules != nil {
			passTo(r.At)
			answered = true
		} else if r.At < w.to || failure == "" {
			failure = r.Failure
		}
	}
	passTo(max(last, w.to))
	switch {
	case !answered && failure == "":
		return errors.New("gave no reading")
	case !answered:
		return fmt.Errorf("gave no reading: %s", failure)
	case missing <= float64(mostMissing*w.length())+rounding:
		return nil
	case failure == "":
		failure = fmt.Sprintf(`its readings were over %g s apart; if it is that slow, raise "every"`, m.Every)
	}
	return fmt.Errorf(
		"gave no reading for %.1f s of the window's %.1f s, which is over 5%%: %s",
		missing,
		w.length(),
		failure,
	)
}

// settling is how long after the window opens a reading may still tell of the time before, since meters report
// their latest sample, or the mean since the one before. A log's line is also seen a little after it is written.
func settling(m record.Meter) float64 {
	if m.Kind == ptdaemonKind {
		return m.Every + 2*followPace.Seconds()
	}
	if m.Kind == vsphereKind {
		return m.Every
	}
	return min(m.Every, 1)
}

func (w window) tooShort(m record.Meter) error {
	return fmt.Errorf(
		`gave too few readings inside a window of %.3g s, at one every %g s; lower "every", or measure for longer`,
		w.length(),
		m.Every,
	)
}

// meanOfWatts lets each reading stand for the part of the window that is nearest to it.
func (w window) meanOfWatts(m record.Meter, readings []record.Reading) (record.Watts, error) {
	settled := window{w.from + settling(m), w.to}
	inside := slices.DeleteFunc(
		slices.Clone(readings),
		func(r record.Reading) bool { return r.Watts == nil || !settled.holds(r.At) },
	)
	if len(inside) == 0 || w.length() <= 0 {
		return 0, w.tooShort(m)
	}
	// Summing departures from the first reading gives a steady meter's watts exactly.
	base, edge, excess := *inside[0].Watts, w.from, 0.0
	for i, r := range inside {
		if err := toolout.CheckWatts(*r.Watts); err != nil {
			return 0, err
		}
		next := w.to
		if i+1 < len(inside) {
			next = (r.At + inside[i+1].At) / 2
		}
		excess += float64(float64(*r.Watts-base) * (next - edge))
		edge = next
	}
	return base + record.Watts(excess/w.length()), nil
}

// meanOfJoules leaves out the energy across a failure, in which a counter may have wrapped or restarted.
func (w window) meanOfJoules(m record.Meter, readings []record.Reading) (record.Watts, error) {
	// The poll that is due as the window closes is made just after it.
	reach := window{w.from, w.to + w.length()/500}
	var energy, resolution record.Joules
	var seconds float64
	for i := 1; i < len(readings); i++ {
		a, b := readings[i-1], readings[i]
		if a.Joules == nil || b.Joules == nil || !reach.holds(a.At) || !reach.holds(b.At) {
			continue
		}
		used, took := *b.Joules-*a.Joules, b.At-a.At
		if used == 0 && took >= m.Every/2 {
			return 0, errors.New(`has a counter that stood still; if it moves only now and then, raise "every"`)
		}
		if err := toolout.CheckWatts(record.Watts(float64(used) / max(took, m.Every))); used != 0 && err != nil {
			return 0, err
		}
		energy += used
		seconds += took
		resolution = b.Resolution
	}
	if seconds < m.Every/2 {
		return 0, w.tooShort(m)
	}
	if resolution > coarsest*energy {
		return 0, fmt.Errorf(`counts in steps of %.0f J, which is over 2%% of the window's %.0f J; `+
			`raise "timing.measure"`, resolution, energy)
	}
	mean := record.Watts(float64(energy) / seconds)
	return mean, toolout.CheckWatts(mean)
}
