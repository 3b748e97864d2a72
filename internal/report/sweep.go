package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// sweepMarks says which points are knees, have the most throughput within the limits, or missed those in any repeat.
type sweepMarks struct{ knee, most, missed, unsteady map[record.Subject]bool }

func marksOf(s record.Summary) sweepMarks {
	m := sweepMarks{map[record.Subject]bool{}, map[record.Subject]bool{}, map[record.Subject]bool{}, map[record.Subject]bool{}}
	for _, step := range s.Steps {
		of := step.Subject()
		of.Variant = step.Variant
		m.missed[of], m.unsteady[of] = m.missed[of] || step.Verdict == record.Fail, m.unsteady[of] || slices.Contains(step.Labels, record.NotSteady)
	}
	for _, sweep := range record.Sweeps(s.Metrics) {
		knee, found := sweep.Knee()
		m.knee[knee.Of] = found
		for _, p := range sweep.Points {
			m.most[p.Of] = slices.ContainsFunc(s.Metrics, func(most record.Metric) bool { return most.Name == record.MaxThroughput && most.Value == p.Throughput })
		}
	}
	return m
}

func (m sweepMarks) of(point record.Subject) string {
	var words []string
	for i, marked := range []map[record.Subject]bool{m.knee, m.most, m.missed, m.unsteady} {
		if marked[point] {
			words = append(words, []string{"knee", "most", "over limit", "not steady"}[i])
		}
	}
	return strings.Join(words, ", ")
}

// sweepTable has a row for each point, and none in a run without any.
func sweepTable(s record.Summary) table {
	t := table{Columns: []column{
		words("variant"), words("job"), numbers("block"), numbers("workers"), numbers("outst."), numbers("ops/s"), numbers("each worker"), numbers("bandwidth"),
		numbers("mean"), numbers("read p99"), numbers("write p99"), numbers("log p99"), numbers("flush p99"), numbers("CPU"), numbers("hits"), numbers("held"), words("note"),
	}, Footnote: "Outstanding I/Os are each worker's. CPU is the hosts' time for each I/O. The CSV and JSON reports have each worker's figures."}
	marks, known, each := marksOf(s), map[record.Key]record.Metric{}, map[record.Subject][]float64{}
	for _, m := range s.Metrics {
		if known[m.Key()] = m; m.Name == record.Throughput && m.Of.Instance != "" && m.Of.Operation == "" {
			m.Of.Instance = ""
			each[m.Of] = append(each[m.Of], m.Value)
		}
	}
	for _, sweep := range record.Sweeps(s.Metrics) {
		for _, p := range sweep.Points {
			figure := func(name, operation string, format func(record.Metric) string) cell {
				of := p.Of
				of.Operation = operation
				if m, measured := known[record.Key{Name: name, Of: of}]; measured {
					return plain(format(m))
				}
				return plain("")
			}
			share := func(m record.Metric) string { return phrase.Share(m.Value) }
			t.add(plain(p.Of.Variant), plain(p.Of.Job), plain(strings.Join(record.Point{BlockSize: p.Of.BlockSize}.Words(), "")),
				count(int64(p.Of.Workers)), count(int64(p.Of.Outstanding)), plain(phrase.Number(p.Throughput)), plain(spread(each[p.Of])),
				figure(record.Bandwidth, "", valueOf), figure(record.MeanLatency, "", valueOf),
				figure("p99", "read", valueOf), figure("p99", "write", valueOf), figure("p99", "log", valueOf), figure("p99", "flush", valueOf),
				figure(record.HostCPUPerOperation, "", valueOf), figure(record.CacheHitRate, "", share), figure(record.HeldBack, "", share), plain(marks.of(p.Of)).alarm(marks.missed[p.Of]))
		}
	}
	t.dropEmpty("variant", "block", "each worker", "read p99", "write p99", "log p99", "flush p99", "CPU", "hits", "held", "note")
	return t
}

// spread lists two values, and gives the range of more.
func spread(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 2:
		return phrase.Number(values[0]) + "; " + phrase.Number(values[1])
	}
	return phrase.Number(slices.Min(values)) + " to " + phrase.Number(slices.Max(values))
}

// sweepFindings gives the most throughput within the limits.
func sweepFindings(s record.Summary) (findings []finding) {
	const most = 6
	for _, m := range s.Metrics {
		if m.Name != record.MaxThroughput || len(findings) == most {
			continue
		}
		var limits []string
		if i := slices.IndexFunc(s.Steps, func(step record.Step) bool { return step.Variant == m.Of.Variant }); i >= 0 {
			for _, limit := range s.Steps[i].Limits {
				limits = append(limits, fmt.Sprint(limit.Percentile, " ", limit.Limit))
			}
		}
		f := finding{Title: "Most within " + strings.Join(limits, " and "), Figure: valueOf(m), Detail: strings.TrimPrefix(phrase.Line(m.Of.Variant)+", "+phrase.Of(m.Of), ", ")}
		if m.AtLeast {
			f.Detail += ". No point missed the limit, so more workers or outstanding I/Os may give more."
		}
		findings = append(findings, f)
	}
	return findings
}

// sweepFigures draws latency against throughput for each job and block size, with a line for each curve.
func sweepFigures(s record.Summary) (figures []*figure) {
	const most = 8
	marks := marksOf(s)
	curves := slices.DeleteFunc(record.Sweeps(s.Metrics), func(sweep record.Sweep) bool { return len(sweep.Points) < 2 })
	tests := partition(curves, func(sweep record.Sweep) string {
		return record.JobAt(sweep.Of.Job, record.Point{BlockSize: sweep.Of.BlockSize})
	})
	for _, sweeps := range tests[:min(len(tests), most)] {
		first := sweeps[0].Of
		f := &figure{
			Title:   phrase.Line(record.JobAt(first.Job, record.Point{BlockSize: first.BlockSize})) + ": latency against throughput",
			Caption: "Each point is marked with its " + map[bool]string{true: "workers", false: "outstanding I/Os a worker"}[first.Workers == 0] + ". Beyond the knee, load adds more to latency than to throughput.",
		}
		panel := chart.Panel{Height: curveHeight, Y: chart.Axis{Title: "mean latency", Scale: chart.Logarithmic, Format: func(v float64) string { return phrase.Amount(v, record.Milliseconds) }}}
		var knees []chart.Dot
		for i, sweep := range sweeps {
			line := chart.Line{Pen: pens[i%len(pens)]}
			for _, p := range sweep.Points {
				at := chart.Point{X: p.Throughput, Y: float64(p.Latency)}
				dot := chart.Dot{Point: at, Symbol: chart.Disc, Label: fmt.Sprint(cmp.Or(p.Of.Outstanding-sweep.Of.Outstanding, p.Of.Workers))}
				if line.Points = append(line.Points, at); marks.missed[p.Of] {
					dot.Symbol = chart.Cross
				}
				if marks.knee[p.Of] {
					dot.Label = "knee: " + dot.Label
					knees = append(knees, dot)
				} else {
					panel.Dots = append(panel.Dots, dot)
				}
			}
			sweep.Of.BlockSize = 0
			panel.Lines, f.Legend = append(panel.Lines, line), append(f.Legend, legendEntry{line.Pen, phrase.Line(strings.TrimPrefix(record.JobAt(sweep.Of.Variant, sweep.Of.Point), ", "))})
		}
		panel.Dots = append(knees, panel.Dots...) // whose labels then come first
		f.Chart = chart.Chart{Width: map[bool]float64{true: majorWidth, false: halfWidth}[len(tests) == 1], X: chart.Axis{Title: "ops/s", Format: phrase.Number}, Panels: []chart.Panel{panel}}
		f.explainDots()
		figures = append(figures, f)
	}
	return figures
}
