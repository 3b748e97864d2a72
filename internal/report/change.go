package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// changeFindings gives the figures of tenants, of a load that changed, or of a failover.
func changeFindings(s record.Summary) (findings []finding) {
	for _, step := range s.Steps {
		for _, m := range step.Metrics {
			f, ok := changeFinding(step, m)
			if !ok {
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

// changeFinding puts one such metric into words. It returns false for any other metric.
func changeFinding(step record.Step, m record.Metric) (finding, bool) {
	f := finding{Figure: phrase.Amount(m.Value, m.Unit)}
	about := phrase.Line(m.Of.Instance + m.Of.Operation)
	switch m.Name {
	case record.IsolationThroughput:
		f.Title = "Throughput of " + about + " among the others"
		f.Figure = phrase.Percent(m.Value) + " of that alone"
	case record.IsolationP99:
		f.Title = "p99 of " + about + " among the others"
		f.Figure += " times that alone"
	case record.Fairness:
		f.Title = "Fairness"
		f.Detail = "Jain's index of the tenants' ratios: 1 if all get the same share of what they ask."
	case record.Elasticity:
		f.Title = "Intervals that met the limits"
		f.Figure = phrase.Percent(m.Value)
		f.Detail = intervalsOf(step)
	case record.Recovery:
		f.Title = "Time to meet the limits again"
		for _, disruption := range record.Disruptions(step.Path, step.Events, 0, 0) {
			if disruption.Key == m.Of.After {
				f.Title += " after the " + phrase.Line(disruption.Name)
			}
		}
	case record.Replacement:
		f.Title = "Time from the eviction until its replacement served"
	case record.NodeSeconds:
		f.Title = "Node-seconds used"
		f.Figure = phrase.Number(m.Value)
	case record.FailedOperations:
		f.Title = "Operations that failed"
	case record.LostWrites:
		f.Title = "Acknowledged writes that were lost"
	default:
		return finding{}, false
	}
	return f, true
}

// changeHeadline returns the headline of a run with one step, in which nodes joined, left or died.
func changeHeadline(s record.Summary) (string, bool) {
	if len(s.Steps) != 1 || len(s.Steps[0].Events) == 0 || len(s.Steps[0].Intervals) == 0 {
		return "", false
	}
	step := s.Steps[0]
	if event := step.Events[0]; event.Kind.Loss() != "" {
		loss := fmt.Sprintf("the %s of %s", event.Kind.Loss(), phrase.Line(event.Node))
		for _, m := range step.Metrics {
			if m.Name == record.Recovery {
				return fmt.Sprintf("limits met %s after %s", phrase.Amount(m.Value, m.Unit), loss), true
			}
		}
		return "limits not met again after " + loss, true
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
		verdict := "missed"
		if left[0] {
			verdict = "met"
		}
		parts = append(parts, fmt.Sprintf("%d %s", n, verdict))
		left = left[n:]
	}
	return fmt.Sprintf("In order, of %d s each: %s.", record.IntervalSeconds, strings.Join(parts, ", "))
}

func eventsSection(in *input) section {
	return newSection("Changes under load", compact, eventsTable(in.summary, in.plans))
}

// eventsTable gives times from the start of the window, as studies do.
func eventsTable(s record.Summary, plans []record.StepPlan) table {
	t := table{Columns: []column{
		numbers("step"), numbers("into the window"), words("event"), words("node"), numbers("took"),
	}}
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
