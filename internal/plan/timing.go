package plan

import (
	"time"

	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// UsualOverhead is a guess at what a step of users takes beyond its load: data, arrival, drain and audit.
const UsualOverhead = 6 * time.Second

func (a *Arm) usualOverhead() time.Duration {
	if !a.HasNodes {
		return time.Second // there is no data to load or to audit
	}
	return UsualOverhead
}

// Length returns about how long some stages take, given what each step of users takes beyond its load.
func (a *Arm) Length(stages []schedule.Stage, overhead time.Duration) (total time.Duration) {
	for _, stage := range stages {
		switch {
		case stage.Idle:
			total += a.idleTiming().Total()
		case stage.Job != nil:
			total += stage.Job.Takes
		default:
			total += a.usualLength(stage.Purpose) + overhead
		}
	}
	return total
}

// pass returns nil unless the workload's steps last whole passes.
func (a *Arm) pass() *record.PassLength {
	if len(a.units) == 0 {
		return nil
	}
	return a.units[0].Description.Pass
}

// timingOf returns the timing of a step of users.
func (a *Arm) timingOf(purpose record.Purpose) record.Timing {
	timing := a.study.Timing.Timing
	if purpose != record.Probe && a.search != nil {
		timing.Measure = a.study.Timing.Confirm
	}
	if pass := a.pass(); pass != nil {
		return pass.Over(timing)
	}
	return timing
}

// usualLength returns about how long a step's load lasts.
func (a *Arm) usualLength(purpose record.Purpose) time.Duration {
	timing := a.timingOf(purpose)
	if pass := a.pass(); pass != nil {
		return time.Duration(timing.Passes+1) * pass.Usual
	}
	return timing.Total()
}

// longestStep returns the time for which a step's load may last, and so its data grow.
func (a *Arm) longestStep() time.Duration {
	return max(a.usualLength(record.Probe), a.usualLength(record.Confirm)) + a.overtime
}

// idleTiming is zero if idle power is not measured.
func (a *Arm) idleTiming() record.Timing {
	window := min(max(a.study.Timing.Measure, a.study.Timing.Confirm), time.Minute)
	for _, m := range a.Power.Meters {
		window = max(window, time.Duration(3*m.Every*float64(time.Second)))
	}
	if a.Power.Idle != nil {
		window = *a.Power.Idle
	}
	if len(a.Power.Meters) == 0 || window == 0 {
		return record.Timing{}
	}
	// What the last step left to write, and the fans, need time to settle.
	return record.Timing{Warmup: a.study.Timing.Lead(), Measure: window}
}

// waitForMeters lengthens the profile's warm-up until every meter has caught up with the load.
// Any other warm-up is the user's choice.
func (a *Arm) waitForMeters() {
	axis := record.Users
	if a.batch() != nil {
		axis = ""
	}
	rigour := study.RigourOf(a.study.Profile, axis)
	usual := rigour.Fixed.Warmup
	if a.search != nil {
		usual = rigour.Probe.Warmup
	}
	if a.study.Timing.Warmup != usual {
		return
	}
	for _, m := range a.Power.Meters {
		a.study.Timing.Warmup = max(a.study.Timing.Warmup, m.Lag())
	}
}
