package report

import (
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// sections lists all that a report can say after its outcome, in order. It serves runs and comparisons alike.
//
// To add a section, write a function and give it a line here. The function decides from the input whether it has
// anything to say: a section without content is left out. It can ask in.form to give a shorter version for the
// terminal. A section that has a different place in each form is listed once for each.
var sections = []struct {
	forms form
	build func(in *input) section
}{
	{full, barsSection},
	{full, powerChartsSection},
	{full, curvesSection},
	{full, sweepSection},
	{full, desktopsSection},
	{full | short, scaleOutSection},
	{full | short, eventsSection},
	{full, calibrationSection},
	{full | short, powerSection},
	{short, calibrationSection},
	{short, sweepSection},
	{full | short, comparisonSection},
	{full | short, differencesSection},
	{short, metricsSection},
	{full | short, repeatsSection},
	{full | short, scalingSection},
	{short, stepsSection},
	{short, desktopsSection},
	{full | short, tileGridsSection},
	{full, timelineSection},
	{full, metricsSection},
	{full, stepsSection},
	{full, pressureSection},
	{full, allStepDetailsSection},
	{short, keyStepDetailsSection},
	{short, usageSection},
	{short, placesSection},
	{full, setupSection},
	{short, notesSection},
	{short, labelsSection},
	{short, departuresSection},
}

// form is how much a report says. It is independent of the format in which the report is written.
type form int

const (
	short form = 1 << iota // a page or two, for a terminal or a log
	full                   // everything, with charts
)

// rowLimits is the most rows that each kind of table shows.
type rowLimits struct{ operations, nodes, metrics, differences, tiles int }

// limits keeps the short form to a page or two, and the full form readable at 100 tiles.
func (f form) limits() rowLimits {
	if f == short {
		return rowLimits{operations: 40, nodes: 12, metrics: 100, differences: 20, tiles: 10}
	}
	return rowLimits{operations: 100, nodes: 40, metrics: 500, differences: 500, tiles: 25}
}

// input is all that the sections are built from. For a comparison of two runs, only
// form, outcome and comparison are set, so the sections about a run find nothing to say.
type input struct {
	form    form
	outcome outcome
	// comparison is nil if there is nothing to compare.
	comparison *comparison

	summary record.Summary
	plans   []record.StepPlan
	// notes are the run's own, and then one for each part of the folder that could not be read.
	notes []string
	// timeline and study are read only for the full form.
	timeline timeline
	study    string
}

// runDocument builds the report of a run.
func runDocument(run runfolder.Run, f form) document {
	s := normalize(run.Summary)
	in := &input{form: f, outcome: outcomeOf(s), comparison: comparisonIn(s), summary: s}
	in.notes = append(in.notes, s.Notes...)
	plans, err := run.Plans()
	if err != nil {
		in.notes = append(in.notes, unreadableNote(err))
	}
	in.plans = plans
	if f == short {
		if in.comparison != nil && len(in.comparison.rows) == 0 {
			in.comparison = nil // The short form then shows the metrics in its place.
		}
		return in.document()
	}
	in.study = sharedStudy(run).Text
	if !hasJobs(s) {
		in.timeline = readTimeline(run, plans)
		for _, err := range in.timeline.problems {
			in.notes = append(in.notes, unreadableNote(err))
		}
	}
	return in.document()
}

// pairDocument builds the report of a comparison of two runs.
func pairDocument(pair Pair, f form) document {
	in := &input{form: f, outcome: pair.outcome(), comparison: pair.comparison()}
	in.outcome.Reasons = append(in.outcome.Reasons, in.comparison.sentences()...)
	return in.document()
}

func (in *input) document() document {
	doc := document{Outcome: in.outcome}
	if in.form == full {
		doc.Context = contextLine(in.summary)
		doc.Notes = reasonsOf(in.notes)
		doc.Labels = labelsOf(in.summary)
		doc.Footer = footer(in.summary)
	}
	for _, entry := range sections {
		if entry.forms&in.form == 0 {
			continue
		}
		if s := entry.build(in); len(s.Content) > 0 {
			doc.Sections = append(doc.Sections, s)
		}
	}
	return doc
}
