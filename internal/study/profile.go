package study

import (
	"time"

	"tilemark/internal/record"
)

// Rigour is what a profile means in figures.
type Rigour struct {
	// Fixed is the timing of a step at a load that the study names, and Probe that of a search's probes.
	Fixed, Probe record.Timing
	// Round, unless it is zero, takes the place of Fixed where rounds are added until a comparison is settled.
	// Many short rounds settle one sooner than a few long ones.
	Round record.Timing
	// LongProbe is the window of a probe in which servers come or go, and so need time to recover.
	LongProbe time.Duration
	// A maximum must pass Confirmations windows, each Confirm long.
	Confirm       time.Duration
	Confirmations int
	// Resolution is the fraction to which a search narrows its bracket.
	Resolution float64
	// Pause is how long a lane waits between two infrastructure operations.
	Pause time.Duration
}

// RigourOf returns a profile's figures for loads on an axis or, without one, for jobs.
func RigourOf(profile record.Profile, axis record.Axis) Rigour {
	rigour := rigourOf(profile)
	if profile != record.Standard && (axis == record.Users || axis == record.Rate) {
		rigour.Round = record.Timing{Ramp: time.Second, Warmup: 2 * time.Second, Measure: 8 * time.Second}
	}
	if axis == "" {
		rigour.Fixed = record.Timing{Warmup: time.Second, Measure: 5 * time.Second}
		if profile == record.Standard {
			rigour.Fixed = record.Timing{Warmup: 5 * time.Second, Measure: time.Minute}
		}
	}
	if axis != record.Tiles {
		return rigour
	}
	// Tiles are narrowed to a fifth of one. A standard window holds a whole period of the store's bursts.
	rigour.Resolution = 0
	rigour.Pause = 5 * time.Second
	if profile == record.Standard {
		rigour.Pause = time.Minute
		rigour.LongProbe = time.Minute
		rigour.Fixed.Measure, rigour.Confirm = 5*time.Minute, 5*time.Minute
	}
	rigour.Probe.Measure = rigour.LongProbe
	return rigour
}

func rigourOf(profile record.Profile) Rigour {
	const s = time.Second
	if profile == record.Standard {
		return Rigour{
			Fixed:     record.Timing{Ramp: 5 * s, Warmup: 10 * s, Measure: 120 * s},
			Probe:     record.Timing{Ramp: 2 * s, Warmup: 3 * s, Measure: 15 * s},
			LongProbe: 45 * s,
			Confirm:   120 * s, Confirmations: 3, Resolution: 0.01,
		}
	}
	return Rigour{
		Fixed:     record.Timing{Ramp: 2 * s, Warmup: 3 * s, Measure: 20 * s},
		Probe:     record.Timing{Ramp: 2 * s, Warmup: 3 * s, Measure: 8 * s},
		LongProbe: 10 * s,
		Confirm:   20 * s, Confirmations: 1, Resolution: 0.05,
	}
}
