package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/result"
)

// What the text report shows at most, so that it stays a page or two.
const (
	textSteps       = 4 // steps with a table of operations
	textOperations  = 40
	textNodes       = 12
	textMetrics     = 100
	textDifferences = 20
	textGridRows    = 10
)

func writeText(w io.Writer, run result.Run) error {
	s, notes := normalize(run.Summary), slices.Clone(run.Summary.Notes)
	plans, err := run.Plans()
	if err != nil {
		notes = append(notes, unreadableNote(err))
	}
	var p textPage
	p.outcome(outcomeOf(s))
	p.table("Scale-out", scaleOutOf(s).table())
	p.table("Changes under load", eventsTable(s, plans))
	sweep := sweepTable(s)
	if !repeated(s) || len(sweep.Rows) > 0 || len(s.Repeats) > 0 && s.Repeats[0].Search != nil { // at fixed loads, the metrics have it
		p.table("Power", powerTable(s))
	}
	if c := comparisonIn(s); c != nil && len(c.rows) > 0 {
		p.table("Calibration", calibrationTable(s))
		p.table("Sweep", sweep)
		p.comparison(c)
	} else if len(sweep.Rows) > 0 {
		p.table("Sweep", sweep)
	} else {
		p.table("Metrics", metricsTable(s, textMetrics))
	}
	if p.table("Repeats", repeatsTable(s)); !byMetrics(s) {
		p.steps(s, plans)
	}
	if len(notes) > 0 {
		p.heading("Notes")
		p.reasons(reasonsOf(notes))
	}
	p.labels(labelsOf(s))
	if s.Setup.Profile == record.Standard && len(s.Departures) > 0 { // of a quick run, the labels say enough
		p.heading("Departures from the standard rules")
		p.reasons(reasonsOf(s.Departures))
	}
	_, err = io.WriteString(w, p.String())
	return err
}

func compareText(w io.Writer, pair Pair) error {
	var p textPage
	c := pair.comparison()
	p.outcome(pair.outcome())
	p.reasons(c.sentences())
	p.comparison(c)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *textPage) comparison(c *comparison) {
	const few = 20
	headlinesOnly := len(c.rows) > few && len(c.topRows(1, true)) > 0
	p.table("Against "+c.baseline, c.table(textMetrics, headlinesOnly))
	p.table("What differed", c.differencesTable(textDifferences))
}

func (p *textPage) steps(s record.Summary, plans []record.StepPlan) {
	p.table("Scaling", scalingOf(s).table(runRateUnit(s)))
	steps, tiles := stepsTable(s, plans), slices.ContainsFunc(s.Steps, tiled)
	if tiles {
		steps.drop(runRateUnit(s).unit()) // for the width; a sum over unlike workloads says the least
	}
	p.table("Steps", steps)
	p.table("By the number of desktops", desktopsTable(s))
	p.grids(tileGrids(s, textGridRows))

	detailed := keySteps(s)
	if s.Search == nil && len(s.Steps) <= textSteps && !tiles {
		detailed = s.Steps
	}
	for i, step := range detailed {
		// Above a search's maximum, the reasons already say what matters.
		if s.Search == nil || i == 0 {
			p.table("Workloads at "+stepTitle(step), workloadsTable(s, step))
			p.table("Infrastructure operations at "+stepTitle(step), infraTable(step))
			p.table(fmt.Sprintf("Legs of step %d", step.Number), legsTable(step))
			p.operations(step)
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
	p.table("CPU and memory", usageTable(s, detailed, textNodes))
	p.table("Where the nodes were as the last step began", placesTable(s))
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

func (p *textPage) grids(grids []tileGrid) {
	for _, grid := range grids {
		p.table("Tiles at "+grid.Title+": "+grid.Verdict.Text, grid.Table)
	}
	if len(grids) > 0 {
		p.heading(gridCaption)
	}
}

func (p *textPage) operations(step record.Step) {
	title, operations := "Operations at "+stepTitle(step)+", latency in ms", operationsOf(step, textOperations)
	if len(step.Legs) > 0 {
		title = fmt.Sprintf("Operations over the whole path (step %d), latency in ms", step.Number)
	}
	if grouped(step) {
		p.heading(title)
	}
	if operations.Caption != "" {
		p.wrap("", operations.Caption)
	}
	for _, part := range operations.Tables {
		part.Table.drop(pressureColumn) // for the width
		p.table(cmp.Or(part.Title, title), part.Table)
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
