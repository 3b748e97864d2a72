package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
)

const (
	// firstTurn is the length of users' turns until that proves too short. Each next length is growth times the last.
	firstTurn, growth = 250 * time.Millisecond, 4
	// leastTurns is how many turns a window must hold for them to be of use.
	leastTurns = 4
	// mostJobTurns bounds how often a job's tool is started, since each start takes time.
	mostJobTurns = 20
)

// whyApart returns why arms cannot stand together, as a clause, or "" if they can.
func (e *Experiment) whyApart(arms []*Arm, design *record.Design, findings []carryover.Finding) string {
	if design != nil && design.Apart != "" {
		return design.Apart
	}
	if e.interleave.Off {
		return "interleave is off"
	}
	for _, arm := range arms {
		if reason := arm.whyAlone(); reason != "" {
			return fmt.Sprintf("%s %s", arm.Variant.Name, reason)
		}
		if !slices.Equal(arm.timings(), arms[0].timings()) {
			return fmt.Sprintf("%s has other steps or another timing than %s", arm.Variant.Name, arms[0].Variant.Name)
		}
	}
	return whyTooLong(e.shortTurns(arms[0], 0, findings), findings)
}

// whyTooLong returns why variants must not stand together although only some of their stages, or none, have short
// turns. It returns "" if they may.
func whyTooLong(short []*record.Interleaving, findings []carryover.Finding) string {
	for _, f := range findings {
		// Nodes that work during the others' longest turns would do so beside their whole windows too.
		if f.Busy != "" && f.Stage < len(short) && short[f.Stage] == nil {
			return f.Busy
		}
	}
	if slices.ContainsFunc(short, func(turns *record.Interleaving) bool { return turns != nil }) {
		return ""
	}
	for _, f := range slices.Backward(findings) {
		if f.Cause != "" {
			return f.Reason
		}
	}
	return "no window is long enough for short turns"
}

// whyAlone returns why an arm cannot stand beside another, or "" if it can.
func (a *Arm) whyAlone() string {
	switch {
	case a.Variant.Before != nil || a.Variant.After != nil:
		return "has commands"
	case a.Tuning.Changes():
		return "changes the hosts' power settings"
	case a.exclusive != "":
		return fmt.Sprintf("needs %s to itself", a.exclusive)
	case len(a.Power.Meters) > 0:
		return "has power meters, which cannot tell short turns apart"
	case a.search != nil:
		return "searches for a maximum"
	case len(a.actions) > 0:
		return fmt.Sprintf("changes its nodes under load (%s)", a.actionKeys[0])
	case a.study.Load.Path != nil:
		return "follows a path of loads"
	case a.pass() != nil:
		return "measures whole passes"
	}
	for _, u := range a.units {
		if u.Overloaded {
			return "has an overloaded tenant"
		}
		if u.Description.Exclusive != "" {
			return fmt.Sprintf("needs %s to itself", u.Description.Exclusive)
		}
	}
	return ""
}

// stageTiming is what two arms must have in common at a stage, to take turns there.
type stageTiming struct {
	job               string
	window, leastTurn record.Timing
}

func (a *Arm) timings() (all []stageTiming) {
	for _, stage := range a.Schedule.Expected(false) {
		all = append(all, a.timingAt(stage))
	}
	return all
}

func (a *Arm) timingAt(stage schedule.Stage) stageTiming {
	if job := stage.Job; job != nil {
		return stageTiming{job: job.Name, window: job.Timing, leastTurn: job.LeastTurn}
	}
	return stageTiming{window: a.timingOf(stage.Purpose)}
}

// shortTurns returns the turns of each stage in a round. They grow for as long as those of a length have changed
// the figures, unless the study names a length.
func (e *Experiment) shortTurns(baseline *Arm, round int, findings []carryover.Finding) (all []*record.Interleaving) {
	for stage, t := range baseline.timings() {
		turn, least := cmp.Or(e.interleave.Turn, firstTurn), leastTurns
		if t.job != "" {
			// Some tools count in whole seconds.
			unit := cmp.Or(t.leastTurn.Measure, t.window.Measure, time.Second)
			turn = (max(turn, t.window.Measure/mostJobTurns) + unit - 1).Truncate(unit)
		}
		if e.interleave.Turn == 0 {
			turn = lengthened(turn, stage, findings)
		}
		if e.interleave.Turn > 0 {
			least = 2
		}
		all = append(all, nil)
		if time.Duration(least)*turn <= t.window.Measure {
			seed := baseline.study.Seed<<32 ^ uint64(round)<<16 ^ uint64(stage)
			all[stage] = &record.Interleaving{Stage: stage, Turn: turn, Seed: seed}
		}
	}
	return all
}

// lengthened returns the first length of turn, from one on, that is not known to be too short at a stage.
func lengthened(turn time.Duration, stage int, findings []carryover.Finding) time.Duration {
	for _, f := range findings {
		if f.Stage != stage || f.Turn != turn || f.Cause == "" {
			continue
		}
		turn *= growth
		// Long turns are too few to show what short ones did, so work that comes turns later must end in a lead-in.
		reach := time.Duration(f.Lag) * (&record.Interleaving{Turn: f.Turn}).Slot()
		for f.Lag > 1 && (&record.Interleaving{Turn: turn}).LeadIn() < reach {
			turn *= growth
		}
	}
	return turn
}

// roundsLost returns the most rounds that any stage has lost to turns that were too short. They are made up for.
func (e *Experiment) roundsLost(findings []carryover.Finding) (most int) {
	lost := map[int]int{}
	for _, f := range findings {
		if f.Cause != "" && e.interleave.Turn == 0 {
			lost[f.Stage] += len(f.Rounds)
			most = max(most, lost[f.Stage])
		}
	}
	return most
}

// lengthOfLeadIns returns about how much longer an arm's stages take in short turns.
func (a *Arm) lengthOfLeadIns(short []*record.Interleaving) (total time.Duration) {
	const toolStart = 400 * time.Millisecond
	for stage, t := range a.timings() {
		switch turns := short[stage]; {
		case turns == nil:
		case t.job != "":
			total += time.Duration(turns.TurnsIn(t.window.Measure)-1) * (t.leastTurn.Warmup + toolStart)
		default:
			total += turns.LoadAtStep(t.window.Total()) - t.window.Total()
		}
	}
	return total
}
