package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// metricsTable lists the metrics of a summary without steps, which nothing else would show.
func metricsTable(s record.Summary) table {
	if len(s.Steps) > 0 {
		return table{}
	}
	t := table{Columns: []column{words("metric"), words("of"), numbers("value"), words("unit"), numbers("repeats")}}
	for _, like := range partition(s.Metrics, acrossTiles) {
		m, high := slices.MinFunc(like, byValue), slices.MaxFunc(like, byValue)
		of := []string{m.Of.Variant, m.Of.Instance, m.Of.Operation}
		value := phrase.Number(m.Value)
		if len(like) > 1 {
			of[1] = fmt.Sprintf("%s in each of %d tiles", acrossTiles(m).of.Instance, len(like))
			value += " to " + phrase.Number(high.Value)
		}
		if m.Of.Size() > 0 {
			of = append(of, fmt.Sprint(m.Of.Scale))
		}
		if load := (record.Load{Users: m.Of.Users, Rate: m.Of.Rate, Tiles: m.Of.Tiles}); load.Amount() > 0 {
			of = append(of, load.String())
		}
		of = slices.DeleteFunc(of, func(part string) bool { return part == "" })
		if m.AtLeast {
			value = "at least " + value
		}
		t.add(plain(m.Name), plain(strings.Join(of, ", ")), plain(value), plain(string(m.Unit)), count(int64(max(len(m.Samples), 1))))
	}
	t.dropEmpty("of")
	return t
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
