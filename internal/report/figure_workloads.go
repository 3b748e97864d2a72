package report

import (
	"maps"
	"slices"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// addThroughput gives the timeline its panels of throughput, and of the users who come in bursts.
func (f *figure) addThroughput(s record.Summary, t timeline, lines timelineLines) {
	const height = 170
	workloads, p := t.workloads(), runRateUnit(s)
	shared := chart.Panel{Height: height, Y: p.axis("throughput")}
	for i, workload := range workloads {
		name, pen := phrase.Line(workload), chart.Dense
		if len(workloads) > 1 {
			pen = workloadPen(i)
			f.Legend = append(f.Legend, legendEntry{pen, name})
		}
		active := t.activeUsers(workload)
		if active != nil {
			f.Caption += " The " + name + "'s users come in bursts; " +
				"the active ones are as planned, over all its instances."
			f.Chart.Panels = append(f.Chart.Panels, chart.Panel{
				Height: height,
				Y:      chart.Axis{Title: name + ", active users", Format: phrase.Number},
				Lines:  []chart.Line{{Points: active, Pen: pen}},
			})
		}
		if active == nil || len(workloads) == 1 {
			shared.Lines = append(shared.Lines, chart.Line{Points: inRateUnit(t.throughput(workload), p), Pen: pen})
			continue
		}
		// A workload with bursts gets its own panel, because they would hardly show among larger workloads.
		own := workloadRateUnit(s, workload)
		shared.Y = p.axis("the others")
		f.Chart.Panels = append(f.Chart.Panels, chart.Panel{
			Height: height,
			Y:      own.axis(name),
			Lines:  []chart.Line{{Points: inRateUnit(t.throughput(workload), own), Pen: pen}},
		})
	}
	if lines.anyFailed {
		text := "failed " + p.unit()
		if len(workloads) > 1 {
			text += ", of all workloads"
		}
		shared.Lines = append(shared.Lines, chart.Line{Points: inRateUnit(lines.failed, p), Pen: chart.Trouble})
		f.Legend = append(f.Legend, legendEntry{chart.Trouble, text})
	}
	f.Chart.Panels = append(f.Chart.Panels, shared)
}

// inRateUnit converts points from operations a second to the given unit.
func inRateUnit(points []chart.Point, p rateUnit) []chart.Point {
	points = slices.Clone(points)
	for i := range points {
		points[i].Y = p.amount(points[i].Y)
	}
	return points
}

// workloads lists the workloads of every span, in the order of the plans.
func (t timeline) workloads() (names []string) {
	for _, s := range t.spans {
		for _, rules := range s.plan.Rules {
			if !slices.Contains(names, rules.Workload) {
				names = append(names, rules.Workload)
			}
		}
	}
	return names
}

// throughput returns the successes a second of all of a workload's instances.
func (t timeline) throughput(workload string) (points []chart.Point) {
	start := 0.0
	for _, s := range t.spans {
		// The loop goes one past the last bin, which leaves a gap before the next step.
		for i := 0; (i-1)*t.width < s.seconds; i++ {
			point := chart.Gap
			if b := s.bins[i]; b != nil {
				if ok, recorded := b.ok[workload]; recorded {
					middle, seconds := s.extent(i, t.width)
					point = chart.Point{X: start + middle, Y: float64(ok) / seconds}
				}
			}
			points = append(points, point)
		}
		start += float64(s.seconds)
	}
	return points
}

// activeUsers returns the planned users of a workload that has bursts, and nil for any other.
func (t timeline) activeUsers(workload string) (points []chart.Point) {
	start := 0.0
	for _, s := range t.spans {
		if path := burstsOf(s.plan, workload); len(path) > 0 {
			for _, corner := range plannedLoad(record.StepPlan{Timing: s.plan.Timing, Path: path}, float64(s.seconds)) {
				points = append(points, chart.Point{X: start + corner.X, Y: corner.Y})
			}
			points = append(points, chart.Gap)
		}
		start += float64(s.seconds)
	}
	return points
}

// burstsOf sums the bursts of a workload's instances over a step's window.
func burstsOf(plan record.StepPlan, workload string) (sum record.Path) {
	changes := map[time.Duration]int{}
	for _, rules := range plan.Rules {
		if rules.Workload != workload || rules.Bursts.Length() <= 0 {
			continue
		}
		var at time.Duration
		for _, leg := range rules.Bursts.Through(plan.Timing) {
			changes[at] += leg.Users
			at += leg.For
			changes[at] -= leg.Users
		}
	}
	moments, users := slices.Sorted(maps.Keys(changes)), 0
	for i := 1; i < len(moments); i++ {
		users += changes[moments[i-1]]
		sum = append(sum, record.Leg{Load: record.Load{Users: users}, For: moments[i] - moments[i-1]})
	}
	return sum
}
