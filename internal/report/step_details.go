package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// allStepDetailsSection shows every finished step in full. The steps that decided
// the result come first, and are open. The others follow in order.
func allStepDetailsSection(in *input) section {
	s := in.summary
	if hasJobs(s) || len(s.Steps) == 0 {
		return section{}
	}
	key := keySteps(s)
	others := slices.DeleteFunc(slices.Clone(s.Steps), func(step record.Step) bool {
		return slices.ContainsFunc(key, func(k record.Step) bool { return k.Number == step.Number })
	})
	out := newSection("Operations", wide, caption(
		"Latency is in milliseconds, from when an operation was due to its last byte. "+
			"Aim is the share of the mix that the workload intends. A dash means that there is no such figure."))
	for i, step := range slices.Concat(key, others) {
		details := collapsible{
			ID:      stepID(step.Number),
			Title:   strings.TrimPrefix(turnOf(s, step)+": "+stepTitle(step), ": "),
			Verdict: verdictCell(step.Verdict),
			Open:    i < len(key) && !repeated(s),
			Content: fullStepDetails(s, step, in.form.limits()),
		}
		if details.Open {
			details.Remark = roleInSearch(s, step)
		}
		out.Content.add(details)
	}
	return out
}

// roleInSearch says how a step decided a search. It is empty if the step did not.
func roleInSearch(s record.Summary, step record.Step) string {
	switch {
	case s.Search == nil:
		return ""
	case step.Number == s.Search.MaximumStep:
		return "the maximum"
	case step.Number == s.Search.AboveStep:
		return "the lowest load that did not pass"
	}
	return ""
}

func fullStepDetails(s record.Summary, step record.Step, most rowLimits) (c content) {
	reasons := reasonsOf(step.Reasons)
	if step.Bottleneck != nil {
		reasons = append(reasons, bullet{Sentence: phrase.Line(step.Bottleneck.Sentence)})
	}
	c.add(reasons, workloadsTable(s, step).compacted())
	c.addTitled("Infrastructure operations", infraTable(step).compacted())
	if legs := legsTable(step); !legs.empty() {
		c.add(heading("Legs"), legs.compacted(), heading("Over the whole path"))
	}
	operations := operationsOf(step, most.operations)
	c.add(caption(operations.Caption))
	for _, part := range operations.Tables {
		c.add(heading(part.Title), part.Table)
	}
	c.addTitled("Failures", failuresOf(step))
	c.addTitled("CPU and memory", usageTable(s, []record.Step{step}, most.nodes).compacted())
	c.addTitled("Other programs", othersTable(step).compacted())
	c.addTitled("Counters, as means over the window", countersTable(step, most.nodes).compacted())
	return c
}

// detailedSteps returns the steps that the short form shows in detail:
// all of a few fixed loads, and otherwise those that decided the result.
func detailedSteps(s record.Summary) []record.Step {
	const few = 4
	if s.Search == nil && len(s.Steps) <= few && !slices.ContainsFunc(s.Steps, tiled) {
		return s.Steps
	}
	return keySteps(s)
}

// keyStepDetailsSection shows the operations, reasons and failures of the steps that matter most.
func keyStepDetailsSection(in *input) (out section) {
	s := in.summary
	if byMetrics(s) {
		return section{}
	}
	c := &out.Content
	detailed := detailedSteps(s)
	miss, _ := lowestMiss(s)
	for i, step := range detailed {
		at := " at " + stepTitle(step)
		// Above a search's maximum, the reasons already say what matters.
		if s.Search == nil || i == 0 {
			c.addTitled("Workloads"+at, workloadsTable(s, step))
			c.addTitled("Infrastructure operations"+at, infraTable(step))
			c.addTitled(fmt.Sprintf("Legs of step %d", step.Number), legsTable(step))
			c.add(shortOperations(step, in.form.limits().operations)...)
		}
		// The outcome already gives the reasons of the lowest load that did not pass.
		if step.Number != miss.Number {
			c.addTitled("Reasons"+at, reasonsOf(step.Reasons))
		}
		c.addTitled("Failures"+at, failuresOf(step))
	}
	if s.Search == nil && len(detailed) < len(s.Steps) {
		c.add(paragraph("The HTML and JSON reports have the operations of the other steps."))
	}
	return out
}

func shortOperations(step record.Step, most int) (c content) {
	title := "Operations at " + stepTitle(step) + ", latency in ms"
	if len(step.Legs) > 0 {
		title = fmt.Sprintf("Operations over the whole path (step %d), latency in ms", step.Number)
	}
	if grouped(step) {
		c.add(heading(title)) // Each workload's table has a title of its own, below this one.
	}
	operations := operationsOf(step, most)
	c.add(caption(operations.Caption))
	for _, part := range operations.Tables {
		part.Table.drop(pressureColumn) // to fit a terminal's width
		c.addTitled(cmp.Or(part.Title, title), part.Table)
	}
	return c
}
