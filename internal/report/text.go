package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/result"
)

// What the text report shows at most, so that it stays a page or two.
const (
	textSteps      = 4 // steps with a table of operations
	textOperations = 40
	textNodes      = 12
)

func writeText(w io.Writer, run result.Run) error {
	s, notes := numbered(run.Summary), slices.Clone(run.Summary.Notes)
	plans, err := run.Plans()
	if err != nil {
		notes = append(notes, leftOut(err))
	}
	var p textPage
	p.outcome(outcomeOf(s))
	p.table("Metrics", metricsTable(s))
	p.table("Steps", stepsTable(s, plans))

	detailed := keySteps(s)
	if s.Search == nil && len(s.Steps) <= textSteps {
		detailed = s.Steps
	}
	for i, step := range detailed {
		// Above a search's maximum, the reasons already say what matters.
		if s.Search == nil || i == 0 {
			operations := operationsTable(step, textOperations)
			operations.drop(pressureColumn) // for the width
			p.table("Operations at "+stepTitle(step)+", latency in ms", operations)
		}
		if miss, _ := lowestMiss(s); step.Number != miss.Number && len(step.Reasons) > 0 {
			p.heading("Reasons at " + stepTitle(step))
			p.reasons(reasonsOf(step.Reasons))
		}
		p.failures(step)
	}
	if s.Search == nil && len(detailed) < len(s.Steps) {
		p.heading("The HTML and JSON reports have the operations of the other steps.")
	}
	p.table("CPU and memory", usageTable(detailed, textNodes))

	if len(notes) > 0 {
		p.heading("Notes")
		p.reasons(reasonsOf(notes))
	}
	p.labels(labelsOf(s))
	_, err = io.WriteString(w, p.String())
	return err
}

func (p *textPage) outcome(o outcome) {
	verdict := strings.ToUpper(o.Verdict)
	if o.Incomplete {
		verdict += " (incomplete)"
	}
	p.wrap("", fmt.Sprintf("%s  %s: %s", verdict, o.Name, o.Headline))
	p.reasons(o.Reasons)
	for _, f := range o.Findings {
		p.heading(f.Title + ": " + f.Figure)
		if f.Detail != "" {
			p.wrap("  ", f.Detail)
		}
		p.reasons(f.Reasons)
	}
}

func (p *textPage) reasons(reasons []reason) {
	for _, r := range reasons {
		p.wrap("  - ", r.Sentence)
		for _, line := range r.Quoted {
			p.wrap("      ", line)
		}
	}
}

func (p *textPage) failures(step record.Step) {
	failures := failuresOf(step)
	if len(failures) > 0 {
		p.heading("Failures at " + stepTitle(step))
	}
	for _, f := range failures {
		p.wrap("  - ", f.Sentence)
		if f.Example != "" {
			p.wrap("    example: ", f.Example)
		}
	}
}

func (p *textPage) labels(labels []label) {
	if len(labels) > 0 {
		p.heading("Labels")
	}
	for _, l := range labels {
		p.wrap("  - ", strings.TrimSuffix(l.Name+": "+l.Meaning, ": "))
	}
}
