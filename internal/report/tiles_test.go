package report

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/runfolder"
)

func rowsOf(t table) (rows []string) {
	for _, row := range t.Rows {
		var texts []string
		for _, c := range row {
			texts = append(texts, c.Text)
		}
		rows = append(rows, strings.Join(texts, "|"))
	}
	return rows
}

func wantRows(t *testing.T, got table, want ...string) {
	t.Helper()
	if rows := rowsOf(got); !slices.Equal(rows, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(rows, "\n"), strings.Join(want, "\n"))
	}
}

func TestTileHeadlines(t *testing.T) {
	s := newSynthetic(t)
	deploymentScenarios["tiles"](s)
	const broke = "Step 6 failed at 2.6 tiles: store in tile 2 broke first, by its operation Order."
	wantAll(t, render(t, s.read(), HTML), `<h1 class="score">app score 2.39 @ 2.4 tiles</h1>`, broke, "0.2 tiles<", "no full score")

	s.summary.Metrics[0].AtLeast, s.summary.Steps[5].Cause.Operation = true, ""
	wantAll(t, render(t, s.read(), Text), "app score 2.39 @ 2.4 tiles, at least\n", "store in tile 2 broke first.")

	// Probes have scores too, but none of them is the result.
	s.summary.Metrics, s.summary.Search.MaximumStep = nil, 0
	wantNone(t, render(t, s.read(), Text), " @ ")

	steps := s.summary.Steps
	for want, step := range map[string]record.Step{"app score 1.00 @ 1 tile": steps[0], "no score at 4 tiles": steps[2]} {
		if got := outcomeOf(record.Summary{Steps: []record.Step{step}}).Headline; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// storeTiles is a step with a store in each tile, whose orders took the given p95. A negative one stands for no samples.
func storeTiles(p95s ...record.Millis) record.Step {
	step := record.Step{Load: record.Load{Tiles: float64(len(p95s))}}
	for i, p95 := range p95s {
		name := "tile-" + count(int64(i+1)).Text + "/store"
		op := record.Operation{Instance: name, Name: "Order", Verdict: record.NotJudged, Limits: []record.LimitResult{{Percentile: 95, Limit: 500}}}
		if p95 >= 0 {
			op.Due, op.Failed, op.Verdict = 100, 1, record.Pass
			op.P50, op.Limits[0].Measured, op.Max = new(10_000/p95), &p95, new(2*p95)
		}
		step.Operations = append(step.Operations, op)
		step.Instances = append(step.Instances, record.InstanceResult{
			Name: name, Part: record.Part{Workload: "store", Tile: i + 1, Fraction: 1}, Verdict: record.Pass,
		})
	}
	return step
}

func TestOperationsSumCountsAndKeepOneTilesLatencies(t *testing.T) {
	step := storeTiles(-1, 100, 400, 200)
	wantRows(t, operationsOf(step, 9).Tables[0].Table, "Order|300|3|100.0%|3|25|-|400|-|800|p95 500 ms|80%|pass")

	step.Operations[1].Verdict = record.Fail
	wantRows(t, operationsOf(step, 9).Tables[0].Table, "Order|300|3|100.0%|2|100|-|100|-|200|p95 500 ms|20%|fail")

	step = storeTiles(-1, -1)
	wantRows(t, operationsOf(step, 9).Tables[0].Table, "Order|0|0|-|-|-|-|-|-|p95 500 ms|-|not-judged")
	wantRows(t, workloadsTable(record.Summary{}, step), "store|2|0|-|-|-")
}

func TestGridMarksByVerdictAndNotByLatency(t *testing.T) {
	step := storeTiles(100, 600, -1, -1, 50)
	step.Instances[0].Verdict, step.Instances[3].Verdict = record.Fail, record.Fail
	step.Instances[4].Verdict, step.Instances[4].Fraction = record.Invalid, 0.4

	grid := gridTable(step, 5)
	wantRows(t, grid, "1|fail 20%", "2|120%", "3|-", "4|fail", "5 (0.4 of one)|invalid 10%")
	if failed, passed := grid.Rows[0][1].Class, grid.Rows[1][1].Class; failed != "heat5" || passed != "heat4" {
		t.Errorf("a failure looks like %s, and a pass on few samples like %s", failed, passed)
	}
	wantRows(t, gridTable(step, 4), "1-2|1 fail 120%", "3-4|1 fail", "5 (0.4 of one)|1 invalid 10%")
	wantAll(t, gridTable(step, 1).Footnote, "Failed: tile-1/store, tile-4/store.")
}

func TestUsageByRoleGivesNoPartialSum(t *testing.T) {
	step := storeTiles(1, 1)
	step.Usage = []record.Usage{
		{Node: "store-1", Instance: "tile-1/store", CPUs: 0.25, CPULimit: 1, Memory: 1 << 20},
		{Node: "store-2", Instance: "tile-2/store", CPUs: 0.5, CPULimit: 1, Memory: 1 << 20},
	}
	wantRows(t, usageTable(record.Summary{}, []record.Step{step}, 9), "store|2|0.75|2.0 MiB|store-2|50%")
	step.Usage[0].Memory = 0
	wantRows(t, usageTable(record.Summary{}, []record.Step{step}, 9), "store|2|0.75|-|store-2|50%")
}

func TestUsageGivesPeaksAndWritesOnlyWhereTheyWereCounted(t *testing.T) {
	step := record.Step{
		Usage:    []record.Usage{{Node: "a"}, {Node: "b"}},
		Counters: []record.Counters{{Kind: record.OfNode, Name: "b", Values: map[record.Counter]float64{record.DiskWriteBytes: 2e6, record.PeakMemory: 1 << 20}}},
	}
	wantRows(t, usageTable(record.Summary{}, []record.Step{step}, 9), "a|node|0.00|-|-|-|-|-", "b|node|0.00|-|-|-|1.0 MiB|2 MB/s")
}

func TestNodesAndMetricsByRole(t *testing.T) {
	wantRows(t, nodesByRole([]record.Node{
		{Name: "store-1", Role: "store", Host: "a", CPUs: 1, Held: "on CPU 1"},
		{Name: "store-2", Role: "store", Host: "b", CPUs: 1, Held: "on CPU 2"},
		{Name: "store-3", Role: "store", Host: "b", CPUs: 2},
	}), "store|2|2 hosts|1|-|varies; store-1: on CPU 1", "store|1|b|2|-|-")

	p95 := func(instance string, value float64) record.Metric {
		return record.NewMetric("p95", record.Subject{Tiles: 2, Instance: instance}, record.Milliseconds, record.Lower, value)
	}
	wantRows(t, metricsTable(record.Summary{Metrics: []record.Metric{p95("tile-1/store", 9), p95("tile-1/mail", 5), p95("tile-2/store", 7)}}, full.limits().metrics),
		"2 tiles, store in each of 2 tiles|p95|7 ms to 9 ms|1", "2 tiles, tile-1/mail|p95|5 ms|1")
}

// ys gives a gap as -1.
func ys(points []chart.Point) []float64 { return heights(append(slices.Clip(points), chart.Gap)) }

func TestTileChartsLeaveGaps(t *testing.T) {
	passed, failed, silent := storeTiles(100), storeTiles(100, 750), storeTiles(-1, -1, -1)
	passed.Verdict, passed.Metrics = record.Pass, []record.Metric{{Name: record.AppScore, Value: 0.9}}
	failed.Verdict, failed.Metrics = record.Fail, passed.Metrics
	figures := curveFigures(normalize(record.Summary{Steps: []record.Step{passed, failed, silent}}))
	score, latency := figures[0].Chart.Panels[0].Lines, figures[1].Chart.Panels[0].Lines
	for name, line := range map[string][2][]float64{
		"ideal":   {ys(score[0].Points), {0, 3}},
		"score":   {ys(score[1].Points), {0.9, -1, -1}},
		"latency": {ys(latency[0].Points), {0.2, 1.5, -1}},
	} {
		if !slices.Equal(line[0], line[1]) {
			t.Errorf("%s is %v, want %v", name, line[0], line[1])
		}
	}
}

func TestTimelineFollowsTheBursts(t *testing.T) {
	s := newSynthetic(t)
	s.ofTiles()
	s.tiles(record.Fixed, 1.4, 9, 50)
	run := s.read()
	plans, err := run.Plans()
	must(t, err)
	panels := map[string]chart.Panel{}
	for _, panel := range timelineFigure(run.Summary, readTimeline(run, plans)).Chart.Panels {
		panels[panel.Y.Title] = panel
	}

	// The window begins at 2 s, and holds the five minutes squeezed into 50 s.
	active := panels["store, active users"].Lines[0].Points
	want := []chart.Point{{}, {X: 1, Y: 42}, {X: 32, Y: 42}, {X: 32, Y: 28}, {X: 42, Y: 28}, {X: 42, Y: 14}, {X: 52, Y: 14}}
	if !slices.EqualFunc(active[:len(active)-1], want, func(a, b chart.Point) bool { return math.Abs(a.X-b.X) < 1e-6 && a.Y == b.Y }) {
		t.Errorf("the active users are %v, want %v", active, want)
	}
	orders := panels["store, orders/min"].Lines[0].Points
	for at, thirds := range map[int]float64{20: 3, 37: 2, 47: 1} {
		if want := 60 * modelStore.perSecond * 1.4 * thirds / 3; math.Abs(orders[at].Y/want-1) > 0.15 {
			t.Errorf("%v orders a minute at %d s, want about %v", orders[at].Y, at, want)
		}
	}
	if others := len(panels["the others, ops/s"].Lines); others != 4 {
		t.Errorf("%d lines for the other workloads, want 4", others)
	}
}

func TestVastTimelineKeepsTheStepsThatDecided(t *testing.T) {
	s := record.Summary{Search: &record.Search{MaximumStep: 3, AboveStep: 2}}
	var plans []record.StepPlan
	for number := 1; number <= 3; number++ {
		step := storeTiles(1)
		step.Number = number
		s.Steps = append(s.Steps, step)
		plans = append(plans, record.StepPlan{Number: number, Rules: make([]record.Rules, 2500), Timing: record.Timing{Measure: 20 * time.Second}})
	}
	if kept, abridged := abridge(s, plans); abridged || len(kept) != 3 {
		t.Errorf("%d of 3 short steps were kept", len(kept))
	}
	plans[2].Timing.Measure = 5 * time.Minute
	if kept, abridged := abridge(s, plans); !abridged || len(kept) != 2 || kept[0].Number != 2 {
		t.Errorf("%d steps were kept; want the last two", len(kept))
	}
}

func TestTileNamesStayText(t *testing.T) {
	const nasty = "<script>\x1b[31mx\x07"
	step := storeTiles(100, 900)
	step.Verdict, step.Cause = record.Fail, &record.Cause{Instance: nasty, Operation: nasty}
	step.Instances[1].Name, step.Instances[1].Workload, step.Operations[1].Instance = nasty, nasty, nasty
	step.Instances[1].Throughput = new(1.0)
	run := runfolder.Run{Summary: record.Summary{
		Steps: []record.Step{step, storeTiles(100, 100, 100)},
		Setup: record.Setup{Instances: []record.Instance{{Workload: nasty, Size: nasty, Counts: nasty}}},
	}}
	text, html := render(t, run, Text), render(t, run, HTML)
	wantNone(t, text+html, "\x1b", "[31m", "\x07")
	wantAll(t, text, "<script>x in tile 2 broke first", "60 <script>x a minute")
	checkHTML(t, html)
}

func TestFiveHundredTilesStayShort(t *testing.T) {
	s := newSynthetic(t)
	s.ofTiles()
	s.summary.Reasons = s.tiles(record.Fixed, 500, 500, 1).Reasons
	run := s.read()
	text, html := render(t, run, Text), render(t, run, HTML)
	wantAll(t, text, "451-500", "more reasons", "store, 500 tiles")
	if lines := strings.Count(text, "\n"); lines > 150 || len(html) > 100_000 {
		t.Errorf("%d lines of text and %d bytes of HTML", lines, len(html))
	}
}

func BenchmarkHTMLOf500Tiles(b *testing.B) {
	s := newSynthetic(b)
	s.ofTiles()
	s.tiles(record.Fixed, 500, 1000, 18)
	run := s.read()
	for b.Loop() {
		render(b, run, HTML)
	}
}

func BenchmarkHTMLOfASearchTo100Tiles(b *testing.B) {
	s := newSynthetic(b)
	s.ofTiles()
	for _, tiles := range []float64{25, 50, 110, 80, 95, 104} {
		s.tiles(record.Probe, tiles, 112, 60)
	}
	s.tiles(record.Confirm, 100, 112, 300)
	s.foundTiles(7, 3)
	run := s.read()
	var html string
	for b.Loop() {
		html = render(b, run, HTML)
	}
	b.ReportMetric(float64(len(html)), "B/report")
	must(b, os.WriteFile(filepath.Join(b.ArtifactDir(), "tiles.html"), []byte(html), 0o666))
}
