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

func sweepSection(in *input) section { return newSection("Sweep", compact, sweepTable(in.summary)) }

// sweepMarks says which points are knees, have the most throughput within the limits, or missed those in any repeat.
type sweepMarks struct{ knee, most, missed, unsteady map[record.Subject]bool }

func marksOf(s record.Summary) sweepMarks {
	m := sweepMarks{
		knee:     map[record.Subject]bool{},
		most:     map[record.Subject]bool{},
		missed:   map[record.Subject]bool{},
		unsteady: map[record.Subject]bool{},
	}
	for _, step := range s.Steps {
		of := step.Subject()
		of.Variant = step.Variant
		m.missed[of] = m.missed[of] || step.Verdict == record.Fail
		m.unsteady[of] = m.unsteady[of] || slices.Contains(step.Labels, record.NotSteady)
	}
	for _, sweep := range record.Sweeps(s.Metrics) {
		knee, found := sweep.Knee()
		m.knee[knee.Of] = found
		for _, p := range sweep.Points {
			m.most[p.Of] = slices.ContainsFunc(s.Metrics, func(most record.Metric) bool {
				return most.Name == record.MaxThroughput && most.Value == p.Throughput
			})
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
	t := table{
		Columns: []column{
			words("variant"), words("job"), numbers("block"), numbers("workers"), numbers("outst."),
			numbers("ops/s"), numbers("each worker"), numbers("bandwidth"), numbers("mean"),
			numbers("read p99"), numbers("write p99"), numbers("log p99"), numbers("flush p99"),
			numbers("CPU"), numbers("hits"), numbers("held"), words("note"),
		},
		Footnote: "Outstanding I/Os are each worker's. CPU is the hosts' time for each I/O. " +
			"The CSV and JSON reports have each worker's figures.",
	}
	marks := marksOf(s)
	known := map[record.Key]record.Metric{}
	each := map[record.Subject][]float64{} // the throughput of each worker, by point
	for _, m := range s.Metrics {
		known[m.Key()] = m
		if m.Name == record.Throughput && m.Of.Instance != "" && m.Of.Operation == "" {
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
			blockSize := strings.Join(record.Point{BlockSize: p.Of.BlockSize}.Words(), "")
			t.add(plain(p.Of.Variant), plain(p.Of.Job), plain(blockSize),
				count(int64(p.Of.Workers)), count(int64(p.Of.Outstanding)),
				plain(phrase.Number(p.Throughput)), plain(spread(each[p.Of])),
				figure(record.Bandwidth, "", valueOf), figure(record.MeanLatency, "", valueOf),
				figure("p99", "read", valueOf), figure("p99", "write", valueOf),
				figure("p99", "log", valueOf), figure("p99", "flush", valueOf),
				figure(record.HostCPUPerOperation, "", valueOf),
				figure(record.CacheHitRate, "", share), figure(record.HeldBack, "", share),
				plain(marks.of(p.Of)).alarm(marks.missed[p.Of]))
		}
	}
	t.dropEmpty("variant", "block", "each worker", "read p99", "write p99", "log p99", "flush p99",
		"CPU", "hits", "held", "note")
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
		f := finding{
			Title:  "Most within " + strings.Join(limits, " and "),
			Figure: valueOf(m),
			Detail: strings.TrimPrefix(phrase.Line(m.Of.Variant)+", "+phrase.Of(m.Of), ", "),
		}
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
	curves := slices.DeleteFunc(record.Sweeps(s.Metrics), func(sweep record.Sweep) bool {
		return len(sweep.Points) < 2
	})
	tests := partition(curves, jobAndBlockSize)
	width := float64(halfWidth)
	if len(tests) == 1 {
		width = majorWidth
	}
	for _, sweeps := range tests[:min(len(tests), most)] {
		figures = append(figures, sweepFigure(sweeps, marks, width))
	}
	return figures
}

func jobAndBlockSize(sweep record.Sweep) string {
	return record.JobAt(sweep.Of.Job, record.Point{BlockSize: sweep.Of.BlockSize})
}

// sweepFigure draws the sweeps of one job and block size.
func sweepFigure(sweeps []record.Sweep, marks sweepMarks, width float64) *figure {
	varied := "outstanding I/Os a worker"
	if sweeps[0].Of.Workers == 0 {
		varied = "workers"
	}
	f := &figure{
		Title: phrase.Line(jobAndBlockSize(sweeps[0])) + ": latency against throughput",
		Caption: "Each point is marked with its " + varied + ". " +
			"Beyond the knee, load adds more to latency than to throughput.",
	}
	panel := chart.Panel{Height: curveHeight, Y: amountAxis("mean latency", record.Milliseconds)}
	panel.Y.Scale = chart.Logarithmic
	var knees []chart.Dot
	for i, sweep := range sweeps {
		line := chart.Line{Pen: pens[i%len(pens)]}
		for _, p := range sweep.Points {
			at := chart.Point{X: p.Throughput, Y: float64(p.Latency)}
			line.Points = append(line.Points, at)
			label := fmt.Sprint(cmp.Or(p.Of.Outstanding-sweep.Of.Outstanding, p.Of.Workers))
			dot := chart.Dot{Point: at, Symbol: chart.Disc, Label: label}
			if marks.missed[p.Of] {
				dot.Symbol = chart.Cross
			}
			if marks.knee[p.Of] {
				dot.Label = "knee: " + dot.Label
				knees = append(knees, dot)
			} else {
				panel.Dots = append(panel.Dots, dot)
			}
		}
		panel.Lines = append(panel.Lines, line)
		sweep.Of.BlockSize = 0 // The title has it already.
		name := strings.TrimPrefix(record.JobAt(sweep.Of.Variant, sweep.Of.Point), ", ")
		f.Legend = append(f.Legend, legendEntry{line.Pen, phrase.Line(name)})
	}
	// The knees go first, because a label is left out if it would overlap an earlier one.
	panel.Dots = append(knees, panel.Dots...)
	x := chart.Axis{Title: "ops/s", Format: phrase.Number}
	f.Chart = chart.Chart{Width: width, X: x, Panels: []chart.Panel{panel}}
	f.explainDots()
	return f
}
