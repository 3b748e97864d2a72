package report

import (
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
	for _, m := range s.Metrics {
		of := []string{m.Of.Variant, m.Of.Instance, m.Of.Operation}
		if load := (record.Load{Users: m.Of.Users, Rate: m.Of.Rate, Tiles: m.Of.Tiles}); load.Amount() > 0 {
			of = append(of, load.String())
		}
		of = slices.DeleteFunc(of, func(part string) bool { return part == "" })
		value := phrase.Number(m.Value)
		if m.AtLeast {
			value = "at least " + value
		}
		t.add(plain(m.Name), plain(strings.Join(of, ", ")), plain(value), plain(string(m.Unit)), count(int64(max(len(m.Samples), 1))))
	}
	t.dropEmpty("of")
	return t
}
