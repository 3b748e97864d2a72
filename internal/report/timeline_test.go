package report

import (
	"math"
	"slices"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
)

func tallyOf(operation string, latency time.Duration, n int64) record.Tally {
	return record.Tally{Operation: operation, Latency: record.Histogram{{Top: latency, Count: n}}}
}

// linesOf stores one step's records, and returns the timeline and its lines.
func linesOf(t *testing.T, seconds ...record.Second) (timelineLines, timeline) {
	t.Helper()
	s := newSynthetic(t)
	plan := record.StepPlan{Number: 1, Load: record.Load{Users: 5}, Rules: []record.Rules{{
		Instance: "a",
		Operations: []record.OperationRule{
			{Name: "get", Class: record.Foreground}, {Name: "poll", Class: record.Poll}, {Name: "news", Class: record.Delivery},
		},
	}}}
	w, err := s.folder.BeginStep(plan)
	must(t, err)
	for _, second := range seconds {
		second.Instance = "a"
		must(t, w.Append(second))
	}
	must(t, w.Close())
	records := readTimeline(s.read(), []record.StepPlan{plan})
	var lines timelineLines
	lines.add(records.spans[0], 0, records.width)
	return lines, records
}

// heights gives a gap as -1, and leaves out the one that ends a step.
func heights(points []chart.Point) (ys []float64) {
	for _, p := range points[:len(points)-1] {
		if math.IsNaN(p.Y) {
			p.Y = -1
		}
		ys = append(ys, p.Y)
	}
	return ys
}

func TestTimelineMergesDriversAndLeavesOutPollsAndDeliveries(t *testing.T) {
	timedOut := record.Tally{
		Operation: "get",
		Waited:    record.Histogram{{Top: 10 * time.Second, Count: 2}},
		Failures:  []record.Failure{{Class: record.TimedOut, Count: 2}},
	}
	lines, records := linesOf(t,
		record.Second{Driver: "1", At: 3, Measured: record.Tallies{timedOut}},
		record.Second{Driver: "1", At: 0, Measured: record.Tallies{
			tallyOf("get", time.Millisecond, 98), tallyOf("poll", time.Minute, 50), tallyOf("news", time.Minute, 50),
		}},
		record.Second{Driver: "1", At: 1},
		record.Second{Driver: "2", At: 0, Unmeasured: record.Tallies{tallyOf("get", time.Second, 2)}},
	)
	for name, line := range map[string][2][]float64{
		"ok":     {heights(records.throughput("")), {150, 0, -1, 0}},
		"failed": {heights(lines.failed), {-1, -1, -1, 2}},
		"p50":    {heights(lines.p50), {1, -1, -1, 10_000}},
		"p99":    {heights(lines.p99), {1000, -1, -1, 10_000}},
	} {
		if !slices.Equal(line[0], line[1]) {
			t.Errorf("%s is %v, want %v", name, line[0], line[1])
		}
	}
}

func TestCoarseningKeepsRatesAndTails(t *testing.T) {
	var seconds []record.Second
	for at := range 3601 {
		latency := time.Millisecond
		if at == 9 {
			latency = time.Second
		}
		seconds = append(seconds, record.Second{At: at, Measured: record.Tallies{tallyOf("get", latency, 100)}})
	}
	lines, records := linesOf(t, seconds...)
	if ok, width := heights(records.throughput("")), records.width; width != 8 || len(ok) > mostBins || slices.Min(ok) != 100 || slices.Max(ok) != 100 {
		t.Errorf("bins of %d s with throughput %v; want 8 s, and 100 in each", width, ok)
	}
	if p99 := heights(lines.p99)[:3]; !slices.Equal(p99, []float64{1, 1000, 1}) {
		t.Errorf("p99 begins %v; the slow second must keep its whole latency", p99)
	}
}
