package report

import (
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
)

// infraTable has no rows for a step without infrastructure operations or moves.
func infraTable(step record.Step) table {
	t := table{Columns: []column{
		words("operation"), words("nodes"), numbers("done"), numbers("failed"),
		numbers("mean duration"), numbers("longest downtime"),
	}}
	for _, kind := range record.InfraKinds {
		var nodes []string
		var failed int64
		for _, op := range step.Infra {
			if op.Kind != kind {
				continue
			}
			if !slices.Contains(nodes, op.Node) {
				nodes = append(nodes, op.Node)
			}
			if op.Failure != "" {
				failed++
			}
		}
		times, mean := record.TimesOf(kind, step.Infra), plain("")
		if times.Done > 0 {
			mean = plain(record.ToMillis(times.Mean).String())
		}
		if len(nodes) > 0 {
			t.add(plain(string(kind)), plain(strings.Join(nodes, ", ")), count(int64(times.Done)), count(failed),
				mean, optional(times.Downtime, record.Millis.String))
		}
	}
	var moved []string
	for _, move := range step.Moves {
		if !slices.Contains(moved, move.Node) {
			moved = append(moved, move.Node)
		}
	}
	if moved != nil {
		t.add(plain("moved by the platform"), plain(strings.Join(moved, ", ")), count(int64(len(step.Moves))),
			plain(""), plain(""), plain(""))
	}
	return t
}

// infraRows names the timeline's rows, which are record.InfraKinds from the top down.
var infraRows = map[float64]string{1: "clone", 2: "no share", 3: "storage", 4: "live"}

// addInfra adds a panel to the timeline with a bar for each infrastructure operation, and a row for each kind.
func (f *figure) addInfra(s record.Summary, t timeline) {
	rowName := func(y float64) string { return infraRows[y] }
	panel := chart.Panel{Height: 220, Y: chart.Axis{Title: "infrastructure", Scale: chart.Whole, Format: rowName}}
	for row, kind := range record.InfraKinds {
		line := chart.Line{Pen: chart.First}
		y := float64(len(infraRows) - row)
		start := 0.0
		for _, span := range t.spans {
			step, _ := s.Step(span.plan.Number)
			length := float64(span.seconds)
			for _, op := range step.Infra {
				if op.Kind != kind {
					continue
				}
				from := chart.Point{X: start + min(op.At, length), Y: y}
				to := chart.Point{X: start + min(op.At+op.Seconds, length), Y: y}
				line.Points = append(line.Points, from, to, chart.Gap)
				panel.Dots = append(panel.Dots, chart.Dot{Point: to, Symbol: infraSymbol(op)})
			}
			start += length
		}
		if len(line.Points) > 0 {
			panel.Lines = append(panel.Lines, line)
		}
	}
	if len(panel.Lines) > 0 {
		f.Chart.Panels = append(f.Chart.Panels, panel)
		f.Caption += " Each bar is a live, storage or shared-nothing migration, or a clone. " +
			"It ends in a ring if it outlasted the window."
	}
}

func infraSymbol(op record.InfraOperation) chart.Symbol {
	switch {
	case op.Failure != "":
		return chart.Cross
	case op.Late:
		return chart.Ring
	default:
		return chart.Disc
	}
}
