package report

import (
	"bytes"
	"embed"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
	"tilemark/internal/result"
)

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, since agents share this binary and never report.
var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.ParseFS(templateFiles, "templates/*")
})

// What the HTML report shows of each step at most, so that 100 tiles stay readable.
const (
	htmlOperations = 100
	htmlNodes      = 40
	htmlMetrics    = 500
	htmlGridRows   = 25
)

// page is all that templates/page.html shows. A figure that is nil, or a table without rows, is left out.
type page struct {
	Outcome outcome
	Notes   []reason
	Labels  []label

	Bars []barGroup
	// Tables are those of variants and repeats.
	Tables                            []titled
	Curves, PowerCurves               []*figure
	Timeline                          *figure
	Grids                             []tileGrid
	GridCaption                       string
	Scaling, Steps, Pressure, Metrics table
	Details                           []stepDetail
	Setup                             setup
}

// stepDetail is one finished step in full.
type stepDetail struct {
	ID, Title string
	Verdict   cell
	// Role says how the step decided a search.
	Role                              string
	Open                              bool
	Reasons                           []reason
	Operations                        operationTables
	Workloads, Infra, Usage, Counters table
	Legs, Others                      table
	Failures                          []failure
}

func writeHTML(w io.Writer, run result.Run) error {
	s, notes := normalize(run.Summary), slices.Clone(run.Summary.Notes)
	plans, err := run.Plans()
	if err != nil {
		notes = append(notes, unreadableNote(err))
	}
	p := page{Outcome: outcomeOf(s), Labels: labelsOf(s), Steps: stepsTable(s, plans), Metrics: metricsTable(s, htmlMetrics), Setup: setupOf(s)}
	if !hasJobs(s) {
		records := readTimeline(run, plans)
		for _, err := range records.problems {
			notes = append(notes, unreadableNote(err))
		}
		p.Timeline, p.Details = timelineFigure(s, records), detailsOf(s)
	}
	p.Tables = []titled{{"Sweep", sweepTable(s)}, {"By the number of desktops", desktopsTable(s)}, {"Scale-out", scaleOutOf(s).table()}, {"Changes under load", eventsTable(s, plans)}, {"Calibration", calibrationTable(s)}, {"Power", powerTable(s)}}
	p.Setup.Study = sharedStudy(run).Text
	p.PowerCurves = powerFigures(s)
	if p.Notes = reasonsOf(notes); !byMetrics(s) {
		p.Curves, p.Grids, p.GridCaption = curveFigures(s), tileGrids(s, htmlGridRows), gridCaption
		p.Scaling, p.Pressure = scalingOf(s).table(runRateUnit(s)), pressureTable(s)
		return p.write(w)
	}
	if p.Curves = append(sweepFigures(s), metricFigures(s)...); len(scaleOutOf(s)) > 1 {
		p.Curves = append([]*figure{scaleOutOf(s).figure()}, p.Curves...)
	}
	if c := comparisonIn(s); c != nil {
		p.add(c)
	}
	p.Tables = append(p.Tables, titled{"Repeats", repeatsTable(s)})
	return p.write(w)
}

func compareHTML(w io.Writer, pair Pair) error {
	p, c := page{Outcome: pair.outcome()}, pair.comparison()
	p.Outcome.Reasons = append(p.Outcome.Reasons, c.sentences()...)
	p.add(c)
	return p.write(w)
}

func (p *page) add(c *comparison) {
	p.Bars = c.bars()
	p.Tables = append(p.Tables, titled{"Against " + c.baseline, c.table(htmlMetrics, false)}, titled{"What differed", c.differencesTable(htmlMetrics)})
}

func (p *page) write(w io.Writer) error {
	parsed, err := templates()
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := parsed.ExecuteTemplate(&out, "page.html", p); err != nil {
		return err
	}
	_, err = out.WriteTo(w)
	return err
}

// detailsOf puts the steps that decided the result first, unfolded, and then the others in order.
func detailsOf(s record.Summary) []stepDetail {
	key := keySteps(s)
	others := slices.DeleteFunc(slices.Clone(s.Steps), func(step record.Step) bool {
		return slices.ContainsFunc(key, func(k record.Step) bool { return k.Number == step.Number })
	})
	var details []stepDetail
	for i, step := range slices.Concat(key, others) {
		d := stepDetail{
			ID:         stepID(step.Number),
			Title:      strings.TrimPrefix(turnOf(s, step)+": "+stepTitle(step), ": "),
			Verdict:    verdictCell(step.Verdict),
			Open:       i < len(key) && !repeated(s),
			Reasons:    reasonsOf(step.Reasons),
			Operations: operationsOf(step, htmlOperations),
			Workloads:  workloadsTable(s, step),
			Infra:      infraTable(step),
			Usage:      usageTable(s, []record.Step{step}, htmlNodes),
			Counters:   countersTable(step, htmlNodes),
			Legs:       legsTable(step),
			Others:     othersTable(step),
			Failures:   failuresOf(step),
		}
		if step.Bottleneck != nil {
			d.Reasons = append(d.Reasons, reason{Sentence: phrase.Line(step.Bottleneck.Sentence)})
		}
		if s.Search != nil && d.Open {
			switch step.Number {
			case s.Search.MaximumStep:
				d.Role = "the maximum"
			case s.Search.AboveStep:
				d.Role = "the lowest load that did not pass"
			}
		}
		details = append(details, d)
	}
	return details
}
