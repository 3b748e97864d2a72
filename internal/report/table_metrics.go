package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// metricsSection is left out of the short form if a comparison or a sweep already shows the figures.
func metricsSection(in *input) section {
	if in.form == short && (in.comparison != nil || !sweepTable(in.summary).empty()) {
		return section{}
	}
	return newSection("Metrics", wide, metricsTable(in.summary, in.form.limits().metrics))
}

// metricsTable lists the metrics of a summary whose steps do not show them, in up to most rows.
func metricsTable(s record.Summary, most int) table {
	if len(s.Steps) > 0 && !byMetrics(s) {
		return table{}
	}
	t := table{Columns: []column{
		words("of"), words("metric"), words("variant"),
		numbers("value"), numbers("another run"), numbers("lowest"), numbers("highest"), numbers("repeats"),
	}}
	rows := partition(s.Metrics, acrossTiles)
	if len(rows) > most {
		t.Footnote = fmt.Sprintf("The CSV and JSON reports have all %d figures.", len(s.Metrics))
		rows = slices.DeleteFunc(rows, func(like []record.Metric) bool { return !like[0].Headline })
	}
	for _, like := range rows[:min(len(rows), most)] {
		m, high := slices.MinFunc(like, byValue), slices.MaxFunc(like, byValue)
		value, lowest, highest := valueOf(m), "", ""
		if len(like) > 1 {
			m.Of.Instance = fmt.Sprintf("%s in each of %d tiles", acrossTiles(m).of.Instance, len(like))
			value += " to " + valueOf(high)
		} else if len(m.Samples) > 1 {
			lowest, highest = phrase.Amount(slices.Min(m.Samples), m.Unit), phrase.Amount(slices.Max(m.Samples), m.Unit)
		}
		t.add(plain(phrase.Of(m.Of)), plain(m.Name), plain(m.Of.Variant),
			plain(value), plain(rangeOf(m)), plain(lowest), plain(highest), count(int64(max(len(m.Samples), 1))))
	}
	t.dropEmpty("of", "variant", "another run", "lowest", "highest")
	return t
}

func valueOf(m record.Metric) string {
	if m.AtLeast {
		return "at least " + phrase.Amount(m.Value, m.Unit)
	}
	return phrase.Amount(m.Value, m.Unit)
}

func byValue(a, b record.Metric) int { return cmp.Compare(a.Value, b.Value) }

// metricKind is what the metrics in one row have in common.
type metricKind struct {
	name string
	of   record.Subject
}

// acrossTiles leaves out a metric's tile. Without steps, only the instance's name tells it, as in "tile-3/store".
func acrossTiles(m record.Metric) metricKind {
	if _, workload, ok := strings.Cut(m.Of.Instance, "/"); ok && m.Of.Tiles > 0 {
		m.Of.Instance = workload
	}
	return metricKind{m.Name, m.Of}
}
