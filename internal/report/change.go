package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// ownFindings gives the figures of tenants, of a load that changed, or of a failover.
func ownFindings(s record.Summary) (findings []finding) {
	for _, step := range s.Steps {
		for _, m := range step.Metrics {
			f := finding{Figure: phrase.Amount(m.Value, m.Unit)}
			switch about := phrase.Line(m.Of.Instance + m.Of.Operation); m.Name {
			case record.IsolationThroughput:
				f.Title, f.Figure = "Throughput of "+about+" among the others", phrase.Percent(m.Value)+" of that alone"
			case record.IsolationP99:
				f.Title, f.Figure = "p99 of "+about+" among the others", f.Figure+" times that alone"
			case record.Fairness:
				f.Title, f.Detail = "Fairness", "Jain's index of the tenants' ratios: 1 if all get the same share of what they ask."
			case record.Elasticity:
				f.Title, f.Figure, f.Detail = "Intervals that met the limits", phrase.Percent(m.Value), intervalsOf(step)
			case record.Recovery:
				f.Title = "Time to meet the limits again"
				for _, upset := range record.Disruptions(step.Path, step.Events, 0, 0) {
					if upset.Key == m.Of.After {
						f.Title += " after the " + phrase.Line(upset.Name)
					}
				}
			case record.Replacement:
				f.Title = "Time from the eviction until its replacement served"
			case record.NodeSeconds:
				f.Title, f.Figure = "Node-seconds used", phrase.Number(m.Value)
			case record.FailedOperations:
				f.Title = "Operations that failed"
			case record.LostWrites:
				f.Title = "Acknowledged writes that were lost"
			default:
				continue
			}
			if len(s.Steps) > 1 && step.Tenancy == "" {
				f.Title += fmt.Sprint(" at ", step.Load)
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// changeHeadline is that of a run whose one step had nodes join, leave or die.
func changeHeadline(s record.Summary) (string, bool) {
	if len(s.Steps) != 1 || len(s.Steps[0].Events) == 0 || len(s.Steps[0].Intervals) == 0 {
		return "", false
	}
	step := s.Steps[0]
	if event := step.Events[0]; event.Kind.Loss() != "" {
		for _, m := range step.Metrics {
			if m.Name == record.Recovery {
				return fmt.Sprintf("limits met %s after the %s of %s", phrase.Amount(m.Value, m.Unit), event.Kind.Loss(), phrase.Line(event.Node)), true
			}
		}
		return fmt.Sprintf("limits not met again after the %s of %s", event.Kind.Loss(), phrase.Line(event.Node)), true
	}
	met := slices.DeleteFunc(slices.Clone(step.Intervals), func(met bool) bool { return !met })
	return fmt.Sprintf("limits met in %d of %d intervals", len(met), len(step.Intervals)), true
}

// intervalsOf reads like "In order, of 10 s each: 1 met, 2 missed, 5 met."
func intervalsOf(step record.Step) string {
	var parts []string
	for left := step.Intervals; len(left) > 0; {
		n := slices.Index(left, !left[0])
		if n < 0 {
			n = len(left)
		}
		parts, left = append(parts, fmt.Sprintf("%d %s", n, map[bool]string{true: "met", false: "missed"}[left[0]])), left[n:]
	}
	return fmt.Sprintf("In order, of %d s each: %s.", record.IntervalSeconds, strings.Join(parts, ", "))
}

// eventsTable gives times from the start of the window, as studies do.
func eventsTable(s record.Summary, plans []record.StepPlan) table {
	t := table{Columns: []column{numbers("step"), numbers("into the window"), words("event"), words("node"), numbers("took")}}
	lengthOf := func(seconds float64) cell {
		return plain(phrase.Duration(time.Duration(seconds * float64(time.Second))))
	}
	for _, step := range s.Steps {
		i := slices.IndexFunc(plans, func(plan record.StepPlan) bool { return plan.Number == step.Number })
		for _, e := range step.Events {
			at := plain("")
			if i >= 0 {
				at = lengthOf(e.At - plans[i].Timing.Lead().Seconds())
			}
			t.add(count(int64(step.Number)), at, plain(string(e.Kind)), plain(e.Node), lengthOf(e.Seconds))
		}
	}
	return t
}
