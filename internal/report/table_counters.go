package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

func twoPlaces(v float64) string { return fmt.Sprintf("%.2f", v) }

func inUnit(unit record.Unit) func(float64) string {
	return func(v float64) string { return phrase.Amount(v, unit) }
}

var counterColumns = []struct {
	title   string
	counter record.Counter
	format  func(float64) string
}{
	{"CPUs", record.BusyCPUs, twoPlaces},
	{"stolen", record.StolenCPUs, twoPlaces},
	{"ready", record.ReadyCPUs, twoPlaces},
	{"waiting", record.WaitingThreads, twoPlaces},
	{"throttled", record.Throttled, phrase.Percent},
	{"GHz", record.Frequency, func(hertz float64) string { return twoPlaces(hertz / 1e9) }},
	{"on disk", record.Blocked, phrase.Percent},
	{"read", record.DiskReadBytes, inUnit(record.BytesPerSecond)},
	{"written", record.DiskWriteBytes, inUnit(record.BytesPerSecond)},
	{"a read", record.ReadMillis, inUnit(record.Milliseconds)},
	{"a write", record.WriteMillis, inUnit(record.Milliseconds)},
	{"received", record.ReceivedBytes, inUnit(record.BytesPerSecond)},
	{"sent", record.SentBytes, inUnit(record.BytesPerSecond)},
}

// countersTable shows a step's hosts and datastores, and then its busiest nodes and drivers.
func countersTable(step record.Step, most int) table {
	t := table{Columns: []column{words("of")}}
	optional := []string{"pressure: CPU, memory, disk", "C-states"}
	for _, c := range counterColumns {
		t.Columns = append(t.Columns, numbers(c.title))
		optional = append(optional, c.title)
	}
	t.Columns = append(t.Columns, words(optional[0]), words(optional[1]))
	rows := slices.Clone(step.Counters)
	rank := func(c record.Counters) int {
		return slices.Index([]record.Counted{record.OfDatastore, record.OfHost}, c.Kind)
	}
	wanted := func(c record.Counters) float64 { return c.Values[record.BusyCPUs] + c.Values[record.ReadyCPUs] }
	slices.SortStableFunc(rows, func(a, b record.Counters) int {
		return cmp.Or(rank(b)-rank(a), cmp.Compare(wanted(b), wanted(a)))
	})
	if len(rows) > most {
		rows = rows[:most]
		t.Footnote = "summary.json has the others."
	}
	for _, row := range rows {
		cells := []cell{plain(string(row.Kind) + " " + row.Name)}
		for _, c := range counterColumns {
			var text string
			if value, ok := row.Values[c.counter]; ok {
				text = c.format(value)
			}
			cells = append(cells, plain(text))
		}
		var pressures, states []string
		for _, counter := range []record.Counter{record.CPUPressure, record.MemoryPressure, record.DiskPressure} {
			if value, ok := row.Values[counter]; ok {
				pressures = append(pressures, phrase.Percent(value))
			}
		}
		for _, counter := range slices.Sorted(maps.Keys(row.Values)) {
			if state, ok := strings.CutPrefix(string(counter), string(record.Residency)); ok {
				states = append(states, state+" "+phrase.Percent(row.Values[counter]))
			}
		}
		t.add(append(cells, plain(strings.Join(pressures, ", ")), plain(strings.Join(states, ", ")))...)
	}
	t.dropEmpty(optional...)
	return t
}
