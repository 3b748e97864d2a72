package report

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
	"tilemark/internal/runfolder"
)

var (
	subjectColumns = []string{
		"metric", "variant", "users", "rate", "tiles", "cpus", "instances", "workers", "outstanding", "block_size",
		"job", "tenancy", "instance", "operation", "after", "covers", "other", "unit", "better", "headline",
	}
	valueColumns  = []string{"value", "at_least", "repeats", "samples"}
	changeColumns = []string{"change", "low", "high", "verdict", "regression", "reason"}
	// rangeColumns are a metric's own low and high. Those of changeColumns belong to its change.
	rangeColumns = []string{"value_low", "value_high"}
)

// writeCSV has a row for each metric, and for each figure that only the comparison has. A variant's row also
// holds its comparison with the baseline. The value of a compared figure is the mean that its change is of.
func writeCSV(w io.Writer, run runfolder.Run) error {
	s := run.Summary
	compared := map[record.Key]record.Row{}
	for _, r := range s.Comparisons {
		compared[record.Key{Name: r.Metric, Of: r.Of}] = r
	}
	figures, order := comparedFigures(s)
	rows := [][]string{slices.Concat(subjectColumns, valueColumns, changeColumns, rangeColumns)}
	add := func(m record.Metric, repeats int) {
		var samples []string
		for _, sample := range m.Samples {
			samples = append(samples, exact(sample))
		}
		rows = append(rows, slices.Concat(
			subjectCells(m.Name, m.Of, m.Unit, m.Better, m.Headline),
			[]string{exact(m.Value), strconv.FormatBool(m.AtLeast), strconv.Itoa(repeats)},
			[]string{textCell(strings.Join(samples, " "))},
			changeCells(compared[m.Key()]), optionalCells(m.Low, m.High)))
	}
	written := map[record.Key]bool{}
	for _, m := range s.Metrics {
		if figure := figures[m.Key()]; figure.geometric {
			m.Value = figure.Value
		}
		add(m, max(1, len(m.Samples)))
		written[m.Key()] = true
	}
	for _, key := range order {
		if !written[key] {
			add(figures[key].Metric, figures[key].repeats)
		}
	}
	return writeRows(w, rows, simulated(s))
}

// comparedFigure is one side of a row of a comparison. It has no samples.
type comparedFigure struct {
	record.Metric
	repeats   int
	geometric bool
}

// comparedFigures returns both sides of every row of a run's comparison, and their keys in order.
func comparedFigures(s record.Summary) (figures map[record.Key]comparedFigure, order []record.Key) {
	figures = map[record.Key]comparedFigure{}
	add := func(r record.Row, variant string, mean float64, repeats int) {
		m := record.Metric{Name: r.Metric, Of: r.Of, Unit: r.Unit, Better: r.Better, Headline: r.Headline, Value: mean}
		m.Of.Variant = variant
		earlier, seen := figures[m.Key()]
		if !seen {
			order = append(order, m.Key())
		}
		if !earlier.geometric {
			figures[m.Key()] = comparedFigure{m, repeats, r.Change != nil}
		}
	}
	for _, r := range s.Comparisons {
		add(r, s.VariantNames()[0], r.Baseline, r.BaselineRepeats)
		add(r, r.Of.Variant, r.Candidate, r.CandidateRepeats)
	}
	return figures, order
}

// writeRows adds a last column, which says whether the figures are simulated.
func writeRows(w io.Writer, rows [][]string, simulated bool) error {
	rows[0] = append(rows[0], string(record.Simulated))
	for i := 1; i < len(rows); i++ {
		rows[i] = append(rows[i], strconv.FormatBool(simulated))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func compareCSV(w io.Writer, pair Pair) error {
	rows := [][]string{slices.Concat(subjectColumns, []string{"baseline", "candidate"}, changeColumns)}
	for _, r := range pair.Rows {
		rows = append(rows, slices.Concat(
			subjectCells(r.Metric, r.Of, r.Unit, r.Better, r.Headline),
			[]string{exact(r.Baseline), exact(r.Candidate)},
			changeCells(r)))
	}
	return writeRows(w, rows, simulated(pair.Base) || simulated(pair.Other))
}

func subjectCells(name string, of record.Subject, unit record.Unit, better record.Direction, headline bool) []string {
	cells := []string{textCell(name), textCell(of.Variant)}
	amounts := []float64{
		float64(of.Users), of.Rate, of.Tiles, float64(of.CPUs), float64(of.Instances),
		float64(of.Workers), float64(of.Outstanding), float64(of.BlockSize),
	}
	for _, amount := range amounts {
		text := ""
		if amount != 0 {
			text = exact(amount)
		}
		cells = append(cells, text)
	}
	texts := []string{
		of.Job, of.Tenancy, of.Instance, of.Operation, of.After, string(of.Covers), phrase.Other(of),
		string(unit), string(better),
	}
	for _, text := range texts {
		cells = append(cells, textCell(text))
	}
	return append(cells, strconv.FormatBool(headline))
}

// optionalCells leaves the cell of an absent figure empty.
func optionalCells(figures ...*float64) []string {
	cells := make([]string, len(figures))
	for i, figure := range figures {
		if figure != nil {
			cells[i] = exact(*figure)
		}
	}
	return cells
}

func changeCells(r record.Row) []string {
	cells := optionalCells(r.Change, r.Low, r.High)
	regression := ""
	if r.Verdict != "" {
		regression = strconv.FormatBool(r.Regression)
	}
	return append(cells, textCell(string(r.Verdict)), regression, textCell(r.Reason))
}

func exact(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// textCell puts an apostrophe before what a spreadsheet would take for a formula.
func textCell(text string) string {
	text = phrase.Line(text)
	if strings.IndexAny(text, "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
