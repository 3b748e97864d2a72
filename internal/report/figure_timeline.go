package report

import (
	"fmt"
	"strconv"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

func timelineSection(in *input) section {
	f := timelineFigure(in.summary, in.timeline)
	if f == nil {
		return section{}
	}
	return newSection("", wide, figureList{f})
}

// timelineFigure lays the steps end to end, and shows load, throughput and
// latency through them. It is nil if no step has records.
func timelineFigure(s record.Summary, t timeline) *figure {
	if len(t.spans) == 0 {
		return nil
	}
	var (
		lines   timelineLines
		dots    []chart.Dot
		windows []chart.Band
		start   float64
	)
	for _, span := range t.spans {
		lines.add(span, start, t.width)
		verdict, window := unfinished, span.plan.Timing.Measure
		if step, ok := s.Step(span.plan.Number); ok {
			verdict, window = step.Verdict, windowOf(step)
		}
		lead, length := span.plan.Timing.Lead().Seconds(), float64(span.seconds)
		from, to := start+min(lead, length), start+min(lead+window.Seconds(), length)
		look := lookOf(verdict)
		if to > from {
			windows = append(windows, chart.Band{From: from, To: to, Colour: look.shade})
		}
		at := (from + to) / 2
		dots = append(dots, chart.Dot{
			Point:  chart.Point{X: at, Y: loadAt(span.plan, at-start)},
			Symbol: look.symbol,
			Label:  strconv.Itoa(span.plan.Number),
		})
		start += length
	}

	f := figure{
		Title: "Timeline",
		Caption: "The steps, numbered and end to end, without the pauses between them. " +
			"Only the shaded windows are judged. " +
			"Each point covers " + phrase.Duration(time.Duration(t.width)*time.Second) +
			", and counts operations when they finish. " +
			"Latency is that of all operations together, apart from polls and deliveries.",
	}
	if t.abridged {
		f.Caption += " The run has so many records that only the steps that decided it are shown."
	}
	f.Chart = chart.Chart{
		Width: fullWidth,
		X:     chart.Axis{Title: "time under load", Scale: chart.Clock, Format: clockTick},
		Bands: windows,
		Panels: []chart.Panel{{
			Height: 150,
			Y:      loadAxis(t.spans[0].plan.Load),
			Lines:  []chart.Line{{Points: lines.load, Pen: chart.Dense}},
			Dots:   dots,
		}},
	}
	f.addThroughput(s, t, lines)
	if lines.anyLatency {
		f.Legend = append([]legendEntry{{chart.Tail, "p99"}, {chart.Minor, "p50"}}, f.Legend...)
		f.Chart.Panels = append(f.Chart.Panels, chart.Panel{Height: 240, Y: latencyAxis("latency"), Lines: []chart.Line{
			{Points: lines.p50, Pen: chart.Minor}, {Points: lines.p99, Pen: chart.Tail},
		}})
	}
	f.explainDots()
	f.addInfra(s, t)
	return &f
}

// timelineLines collects the points of the lines that cover all workloads together.
type timelineLines struct {
	load, failed, p50, p99 []chart.Point
	anyFailed, anyLatency  bool
}

// add appends a span that begins start seconds into the timeline.
func (l *timelineLines) add(s *span, start float64, width int) {
	length := float64(s.seconds)
	for _, point := range plannedLoad(s.plan, length) {
		l.load = append(l.load, chart.Point{X: start + point.X, Y: point.Y})
	}
	l.load = append(l.load, chart.Gap)

	// The loop goes one past the last bin, which leaves a gap before the next step.
	for i := 0; (i-1)*width < s.seconds; i++ {
		failed, p50, p99 := chart.Gap, chart.Gap, chart.Gap
		if b := s.bins[i]; b != nil {
			middle, seconds := s.extent(i, width)
			x := start + middle
			if b.failed > 0 {
				failed = chart.Point{X: x, Y: float64(b.failed) / seconds}
				l.anyFailed = true
			}
			if h := b.histogram(); len(h) > 0 {
				p50, p99 = percentilePoint(x, h, 50), percentilePoint(x, h, 99)
				l.anyLatency = true
			}
		}
		l.failed = append(l.failed, failed)
		l.p50 = append(l.p50, p50)
		l.p99 = append(l.p99, p99)
	}
}

func percentilePoint(x float64, h record.Histogram, p record.Percentile) chart.Point {
	latency, _ := h.At(p)
	return chart.Point{X: x, Y: float64(record.ToMillis(latency))}
}

// plannedLoad returns the corners of a step's load, up to a number of seconds into it.
func plannedLoad(plan record.StepPlan, length float64) []chart.Point {
	legs := plan.Path
	if len(legs) == 0 {
		legs = record.Path{{Load: plan.Load}}
	}
	ramp, load := plan.Timing.Ramp.Seconds(), legs[0].Amount()
	if length < ramp {
		return []chart.Point{{}, {X: length, Y: load * length / ramp}}
	}
	corners := []chart.Point{{}, {X: ramp, Y: load}}
	at := plan.Timing.Lead().Seconds()
	for i, leg := range legs[1:] {
		at += legs[i].For.Seconds()
		if at < length {
			corners = append(corners, chart.Point{X: at, Y: load}, chart.Point{X: at, Y: leg.Amount()})
			load = leg.Amount()
		}
	}
	return append(corners, chart.Point{X: length, Y: load})
}

func loadAt(plan record.StepPlan, at float64) float64 {
	corners := plannedLoad(plan, at)
	return corners[len(corners)-1].Y
}

// clockTick reads like "2:30" or "1:05:00".
func clockTick(seconds float64) string {
	s := int(seconds)
	if s >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}
