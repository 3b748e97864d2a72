package conclude

import (
	"fmt"
	"math"
	"slices"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// turnsOf returns what a step's data says of its short turns, or nil if it had none.
func turnsOf(e qos.Evidence, counted []record.Counters) *record.Turns {
	turns := e.Plan.Turns
	if turns == nil {
		return nil
	}
	cpus := map[string]float64{}
	for _, u := range e.Usage {
		cpus[u.Node] = u.CPULimit
	}
	cost := carryover.Cost{}
	first := turns.TurnsIn(e.Plan.Timing.Lead())
	for i, rate := range e.TurnRates {
		if rate != nil && *rate > 0 {
			cost[first+i] = -math.Log(*rate)
		}
	}
	effects := slices.Concat(
		carryover.OfUsers(turns, e.Halves), carryover.AfterOthers(turns, cost),
		carryover.OutOfTurn(turns, counted, cpus, e.ServiceOutOfTurn),
	)
	return &record.Turns{Stage: turns.Stage, Seconds: turns.Turn.Seconds(), Effects: effects}
}

// usageInTurns gives each member the CPU time of its own turns, without what it idled away during the others'.
func usageInTurns(usage []record.Usage, counted []record.Counters) []record.Usage {
	usage = slices.Clone(usage)
	for i, u := range usage {
		for _, c := range counted {
			own := c.Name == u.Node && (c.Kind == record.OfNode || c.Kind == record.OfDriver)
			if cpus, known := c.Values[record.BusyCPUs]; own && known {
				usage[i].CPUs = cpus
			}
		}
	}
	return usage
}

// supersede marks the steps whose turns were too short, and draws their repeats again without them.
func supersede(s *record.Summary, findings []carryover.Finding) {
	superseded := map[int]bool{}
	for _, f := range findings {
		for _, number := range f.Steps {
			superseded[number] = f.Superseded
		}
	}
	changed := map[record.RepeatID]bool{}
	for i, step := range s.Steps {
		gone := superseded[step.Number] && !harmed(step)
		if step.Turns == nil || step.Turns.Superseded == gone {
			continue
		}
		marked := *step.Turns
		marked.Superseded = gone
		s.Steps[i].Turns = &marked
		changed[step.RepeatID] = true
	}
	for i, stated := range s.Repeats {
		if changed[stated.RepeatID] {
			one := s.Of(stated)
			Repeat(&one)
			s.Repeats[i] = one.AsRepeat(stated.RepeatID)
		}
	}
}

// withoutDependents leaves out the figures that rest on several steps, if one of those may have been superseded.
func withoutDependents(metrics []record.Metric, superseded []record.Step) []record.Metric {
	return slices.DeleteFunc(metrics, func(m record.Metric) bool {
		return slices.ContainsFunc(superseded, func(step record.Step) bool {
			switch m.Name {
			case record.MaxThroughput, record.KneeThroughput, record.KneeLatency:
				return m.Of.Job == step.Job && m.Of.BlockSize == step.BlockSize
			case record.ScalingEfficiency, record.IsolationThroughput, record.IsolationP99:
				return true
			}
			return false
		})
	})
}

// harmed reports whether a step failed in a way that no turns can explain, so that it must stand.
func harmed(step record.Step) bool {
	wrong := func(f record.Failure) bool { return f.Class == record.BadContent || f.Class == record.BadStatus }
	answeredWrongly := func(op record.Operation) bool { return slices.ContainsFunc(op.Failures, wrong) }
	if step.Cause == nil {
		return false
	}
	return lostData(step) || slices.Contains(step.Cause.Rules, record.NodeRule) ||
		slices.Contains(step.Cause.Rules, record.ErrorsRule) && slices.ContainsFunc(step.Operations, answeredWrongly)
}

// turnNotes says why variants took whole turns, or longer ones than at first.
func turnNotes(s record.Summary, findings []carryover.Finding) (notes []string) {
	if s.Design != nil && s.Design.Apart != "" {
		when := "The variants"
		if len(findings) > 0 {
			when = "After some short turns, the variants"
		}
		notes = append(notes, fmt.Sprintf("%s took whole turns, one after another, since %s. "+
			"The machine's noise therefore counts for more.", when, s.Design.Apart))
	}
	for _, f := range findings {
		if !f.Superseded {
			continue
		}
		where := record.JobAt(f.Of.Job, f.Of.Point) + f.Of.Tenancy
		if where == "" {
			where = f.Of.Load().String()
		}
		note := fmt.Sprintf("At %s, in turns of %v, %s. Later rounds took longer or whole turns there, "+
			"and the shorter ones are left out.", where, f.Turn, f.Reason)
		missed := 0
		for _, number := range f.Steps {
			if step, _ := s.Step(number); step.Verdict == record.Fail && !step.Stands() {
				missed++
			}
		}
		if missed > 0 {
			note += fmt.Sprintf(" %d of those %d steps had missed their limits.", missed, len(f.Steps))
		}
		notes = append(notes, note)
	}
	return notes
}
