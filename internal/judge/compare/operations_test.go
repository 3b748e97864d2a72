package compare

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
)

// expectGate checks the gate of two runs, and that of one run which has both as its variants.
func expectGate(t *testing.T, base, candidate Side, want record.Verdict, reason string) {
	t.Helper()
	c := Runs(base, candidate, 0.05)
	if _, err := json.Marshal(c); err != nil {
		t.Error(err)
	}
	for _, gate := range []record.Gate{c.Gate, *Variants(asVariants(base, candidate), 0.05).Gate} {
		if gate.Verdict != want || !strings.Contains(strings.Join(gate.Reasons, " "), reason) {
			t.Errorf("got %+v, want %s with %q", gate, want, reason)
		}
	}
}

// site gives a step 30 healthy operations.
func site(step *record.Step) {
	for i := range 30 {
		step.Operations = append(step.Operations, operation(fmt.Sprint("op", i), 1000, 0, 40*wobble(step.Repeat+i)))
	}
	step.Operations = append(step.Operations, operation("rare", 4, 0, 40*(1+0.1*float64(step.Repeat))))
}

func miss(step *record.Step, narrow bool, rules ...record.Rule) {
	step.Verdict, step.Cause = record.Fail, &record.Cause{Rules: rules, Narrow: narrow}
}

// change alters a step of the site.
type change func(*record.Step)

// in limits a change to some repeats.
func (c change) in(repeats ...int) change {
	return func(step *record.Step) {
		if slices.Contains(repeats, step.Repeat) {
			c(step)
		}
	}
}

func failing(n int64) change {
	return func(step *record.Step) { step.Operations[7] = operation("op7", 1000, n, 40) }
}

func missing(narrow bool, rules ...record.Rule) change {
	return func(step *record.Step) { miss(step, narrow, rules...) }
}

func TestTheGateSeesWhatUsersWould(t *testing.T) {
	slower := func(times record.Millis, figure func(*record.Operation) *record.Millis) change {
		return func(step *record.Step) { *figure(&step.Operations[7]) *= times }
	}
	p50 := func(op *record.Operation) *record.Millis { return op.P50 }
	p99 := func(op *record.Operation) *record.Millis { return op.P99 }
	slowest := func(op *record.Operation) *record.Millis { return op.Max }
	tenants := func(neighbour record.Verdict, p50 float64) change {
		return func(step *record.Step) {
			step.Tenancy = record.Together
			step.Instances = []record.InstanceResult{{Name: "http"}, {Name: "neighbour", Verdict: neighbour}}
			step.Operations = append(step.Operations, operation("flood", 1000, 0, p50))
			step.Operations[len(step.Operations)-1].Instance = "neighbour"
		}
	}
	for name, c := range map[string]struct {
		base, candidate change
		want            record.Verdict
		reason          string
	}{
		"equal":                     {nil, nil, record.Pass, "ruled out"},
		"one median 2% slower":      {nil, slower(1.02, p50), record.Pass, ""},
		"one median 8% slower":      {nil, slower(1.08, p50), record.Fail, "1 of 31 headline"},
		"one tail 30% slower":       {nil, slower(1.3, p99), record.Fail, "Plainly worse: p99 of op7."},
		"a tail in some repeats":    {nil, slower(50, p99).in(2, 5), record.Invalid, "would tell: p99 of op7"},
		"a noisy tail on each side": {slower(3, p99).in(1, 2), slower(3, p99).in(3, 4, 5), record.Pass, ""},
		"the baseline stalled once": {slower(100, p99).in(4), slower(1.5, p99), record.Invalid, "p99 of op7"},
		"stalls beyond the p99":     {nil, slower(20, slowest), record.Fail, "max_latency of op7"},
		"a slightly worse slowest":  {nil, slower(1.5, slowest), record.Pass, ""},
		"a rare one ten times slower": {nil, func(step *record.Step) {
			*step.Operations[30].P50 *= 10
		}, record.Fail, "p50 of rare"},

		"failures where there were none": {nil, failing(3), record.Fail, "failure_rate of op7"},
		"the baseline failed once":       {failing(10).in(1), failing(40), record.Fail, "failure_rate of op7"},
		"the baseline failed twice":      {failing(60).in(1, 4), failing(40), record.Fail, "failure_rate of op7"},
		"the baseline broke down once":   {failing(900).in(1), failing(40), record.Invalid, "failure_rate of op7"},
		"twice the failures":             {failing(20), failing(40), record.Fail, "failure_rate of op7"},
		"equal failures":                 {failing(20), failing(20), record.Pass, ""},
		"fewer failures":                 {failing(20), nil, record.Pass, ""},
		"one failure in all":             {nil, failing(1).in(3), record.Pass, ""},
		"a burst of failures":            {nil, failing(100).in(3), record.Invalid, "failure_rate of op7"},
		"one always fails":               {nil, failing(1000), record.Fail, "failure_rate of op7"},
		"failures spread thinly": {nil, func(step *record.Step) {
			for i := step.Repeat - 1; i < 30; i += 6 {
				step.Operations[i].OK, step.Operations[i].Failed = 999, 1
			}
		}, record.Fail, "Plainly worse: failure_rate of all operations."},
		"a new one fails": {nil, func(step *record.Step) {
			step.Operations = append(step.Operations, operation("new", 50, 50, 0))
		}, record.Fail, "Plainly worse: failure_rate of all operations."},
		"one is never due": {nil, func(step *record.Step) {
			step.Operations[7] = operation("op7", 0, 0, 0)
		}, record.Fail, "throughput of op7"},
		"one dwindles": {nil, func(step *record.Step) {
			step.Operations[7] = operation("op7", 100, 0, 40)
		}, record.Fail, "throughput of op7"},
		"one is gone": {nil, func(step *record.Step) {
			step.Operations = step.Operations[1:]
		}, record.Invalid, "b never completed these operations at 100 ops/s, and a did: op0."},
		"a poll waits longer": {
			func(step *record.Step) { step.Operations[7].Class = record.Poll },
			slower(10, p50), record.Pass, "",
		},

		"a wide miss":          {nil, missing(false).in(1), record.Fail, "in 1 of 6 repeats, and a in none"},
		"a narrow miss":        {nil, missing(true).in(1), record.Invalid, "in 1 of 6 repeats, and a in none"},
		"narrow misses always": {nil, missing(true), record.Fail, "in 6 of 6"},
		"always against once":  {missing(true).in(1), missing(true), record.Fail, "in 6 of 6 repeats, and a in 1 of 6"},
		"often against once":   {missing(true).in(1), missing(true).in(1, 2, 3, 4), record.Invalid, "in 4 of 6"},
		"twice against once":   {missing(true).in(1), missing(true).in(1, 2), record.Pass, ""},
		"wide against narrow":  {missing(true).in(1), missing(false).in(2), record.Invalid, "in 1 of 6"},
		"both miss, and one loses data": {missing(false, record.LimitRule), func(step *record.Step) {
			miss(step, false, record.LimitRule)
			missing(false, record.AuditRule, record.LimitRule).in(2)(step)
		}, record.Fail, "b lost or corrupted data at 100 ops/s in 1 of 6 repeats, and a in none."},
		"data is lost more often": {
			missing(false, record.AuditRule).in(1), missing(false, record.AuditRule).in(1, 2),
			record.Invalid, "lost or corrupted",
		},

		"a slower tenant":   {tenants(record.Pass, 10), tenants(record.Pass, 100), record.Fail, "p50 of flood"},
		"an overloaded one": {tenants(record.Fail, 10), tenants(record.Fail, 100), record.Pass, ""},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(name string, alter change) Side {
				return fixedRun(name, 6, func(step *record.Step) {
					site(step)
					if alter != nil {
						alter(step)
					}
				})
			}
			expectGate(t, with("a", c.base), with("b", c.candidate), c.want, c.reason)
		})
	}
}

func TestOneBadTileAmongFortyFailsTheGate(t *testing.T) {
	tiles := func(name string, slow float64) Side {
		return fixedRun(name, 6, func(step *record.Step) {
			for tile := range 40 {
				op := operation("browse", 500, 0, 10*wobble(step.Repeat+tile))
				if tile == 17 {
					*op.P90 *= record.Millis(slow)
				}
				op.Instance = fmt.Sprintf("tile-%d/store", tile)
				step.Instances = append(step.Instances, record.InstanceResult{Name: op.Instance})
				step.Operations = append(step.Operations, op)
			}
		})
	}
	expectGate(t, tiles("a", 1), tiles("b", 1), record.Pass, "")
	expectGate(t, tiles("a", 1), tiles("b", 1.4), record.Fail, "p90 of browse")
}

func TestALoneTailWhoseIntervalIsBeyondTheMarginDoesNotPass(t *testing.T) {
	with := func(name string, times float64) Side {
		return fixedRun(name, 6, func(step *record.Step) {
			step.Operations = []record.Operation{operation("home", 200, 0, 5)}
			*step.Operations[0].P99 *= record.Millis(times * []float64{0.75, 0.9, 1, 1, 1.1, 1.3}[step.Repeat-1])
		})
	}
	// The interval runs from 7% to 73%. As variants the two would be paired, and their common noise would cancel.
	base, candidate := with("a", 1), with("b", 1.36)
	if gate := Runs(base, candidate, 0.05).Gate; gate.Verdict != record.Invalid || !strings.Contains(gate.Reasons[0], "p99 of home") {
		t.Errorf("two runs give %+v", gate)
	}
	if gate := Variants(asVariants(base, candidate), 0.05).Gate; gate.Verdict != record.Fail {
		t.Errorf("two variants give %+v", gate)
	}
}

func TestALimitedPercentileHasOneRow(t *testing.T) {
	run := fixedRun("a", 6, func(step *record.Step) {
		step.Operations = []record.Operation{operation("home", 200, 0, 5)}
	})
	limited := rate(15, 15, 15, 15, 15, 15)
	limited.Name, limited.Of = "p99", record.Subject{Rate: 100, Operation: "home"}
	run.Metrics = append(run.Metrics, limited)
	var got []string
	for _, r := range Runs(run, run, 0.05).Rows {
		got = append(got, fmt.Sprint(r.Metric, " ", r.Headline, " ", r.Watched))
	}
	want := []string{
		"throughput true false", "p99 true false", "p50 true false",
		"p90 false true", "max_latency false true", "failure_rate false true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestASearchIsAlsoComparedBelowItsMaximum(t *testing.T) {
	loads := []int{100, 200, 400, 500}
	service := func(p50 func(users int) float64, failed int64) func(users, repeat int) []record.Operation {
		return func(users, repeat int) []record.Operation {
			return []record.Operation{operation("home", 1000, failed, p50(users)*wobble(repeat))}
		}
	}
	quick, slow := func(int) float64 { return 5 }, func(int) float64 { return 50 }
	atTheKnee := func(users int) float64 { return 5 + 45*float64(users/400) }
	base := searchRun("a", loads, service(quick, 0))
	expectGate(t, base, searchRun("b", loads, service(quick, 0)), record.Pass, "")
	expectGate(t, base, searchRun("b", loads, service(atTheKnee, 0)), record.Pass, "")
	expectGate(t, base, searchRun("b", loads, service(slow, 0)), record.Fail, "p50 of home")
	expectGate(t, base, searchRun("b", loads, service(quick, 4)), record.Fail, "failure_rate of home")
	expectGate(t, base, searchRun("b", []int{150, 300, 510}, service(slow, 0)), record.Invalid, "load.from")
	expectGate(t, base, searchRun("b", []int{100, 200, 400, 900}, func(users, _ int) []record.Operation {
		return []record.Operation{operation("home", 1000, int64(4*(users/900)), 5)}
	}), record.Pass, "")
}

func TestFiguresThatAreOftenZero(t *testing.T) {
	with := func(name, metric string, unit record.Unit, samples ...float64) Side {
		return side(name, record.Metric{
			Name: metric, Unit: unit, Better: record.Lower, Headline: true, Samples: samples,
		})
	}
	lost := func(name string, samples ...float64) Side {
		return with(name, record.LostWrites, record.Count, samples...)
	}
	outage := func(name string, samples ...float64) Side {
		return with(name, record.Recovery, record.Milliseconds, samples...)
	}
	expectGate(t, lost("a", 0, 0, 0, 0), lost("b", 12, 30, 9, 17), record.Fail, "1 of 1")
	expectGate(t, lost("a", 0, 0, 0, 0), lost("b", 0, 1, 0, 0), record.Invalid, "not ruled out")
	expectGate(t, lost("a", 0, 3, 0, 5), lost("b", 0, 0, 0, 0), record.Pass, "")
	expectGate(t, outage("a", 0, 1000, 0, 0), outage("b", 9000, 8000, 12000, 9000), record.Fail, "1 of 1")
	expectGate(t, side("a", rate(100, 99, 101)), side("b", rate(0, 0, 0)), record.Fail, "1 of 1")
}

func TestFiguresBesideTheHeadlineAreWatched(t *testing.T) {
	with := func(name, metric string, value float64, mark func(*Side)) Side {
		s := side(name, rate(100, 100, 100), record.Metric{
			Name: metric, Unit: record.Milliseconds, Better: record.Lower,
			Samples: []float64{value, 1.01 * value, 0.99 * value},
		})
		mark(&s)
		return s
	}
	ours := func(s *Side) { s.Setup.Version = "1" }
	imported := func(s *Side) { s.Labels = []record.Label{record.Imported} }
	for _, c := range []struct {
		metric string
		mark   func(*Side)
		want   record.Verdict
	}{
		{"p99.9", ours, record.Fail}, {record.Downtime, ours, record.Fail}, {"p99.9", imported, record.Fail},
		{"loss", imported, record.Fail}, {"loss", ours, record.Pass}, {record.CPUPerOperation, ours, record.Pass},
		{"p99.9", func(*Side) {}, record.Pass},
	} {
		gate := Runs(with("a", c.metric, 1, c.mark), with("b", c.metric, 10, c.mark), 0.05).Gate
		if gate.Verdict != c.want {
			t.Errorf("%s: %+v", c.metric, gate)
		}
	}
}

func TestResultsOfDifferentRules(t *testing.T) {
	old := func(s Side) Side {
		s.Rules = 0
		return s
	}
	fixed := func(name string, alter change) Side {
		return fixedRun(name, 6, func(step *record.Step) {
			site(step)
			alter(step)
		})
	}
	search := func(name string, maximum int) Side {
		return searchRun(name, []int{100, maximum}, func(int, int) []record.Operation { return nil })
	}
	for name, c := range map[string]struct {
		base, candidate Side
		want            record.Verdict
	}{
		"equal measurements": {fixed("a", failing(0)), fixed("b", failing(0)), record.Pass},
		"more failures":      {fixed("a", failing(0)), fixed("b", failing(40)), record.Fail},
		"missed limits":      {fixed("a", failing(0)), fixed("b", missing(false, record.LimitRule)), record.Invalid},
		"lost data":          {fixed("a", failing(0)), fixed("b", missing(false, record.AuditRule)), record.Fail},
		"an equal maximum":   {search("a", 500), search("b", 500), record.Invalid},
		"a lower maximum":    {search("a", 500), search("b", 250), record.Invalid},
	} {
		got := Runs(old(c.base), c.candidate, 0.05)
		said := strings.Contains(strings.Join(got.Gate.Reasons, " "), "judged by different rules, versions 1 and")
		if got.Gate.Verdict != c.want || !said || len(got.Differences) != 1 {
			t.Errorf("%s: %+v, %+v", name, got.Gate, got.Differences)
		}
	}
	imported := old(side("a", rate(100, 100, 100)))
	imported.Labels = []record.Label{record.Imported}
	gate := Runs(imported, fixed("b", failing(0)), 0.05).Gate
	if gate.Verdict != record.Pass || len(gate.Reasons) != 1 {
		t.Errorf("against an import: %+v", gate)
	}
}

func TestARowsChangeIsThatOfItsMeans(t *testing.T) {
	// The arithmetic mean falls from 34 to 12, while the geometric one rises.
	r := compareMetric(rate(1, 1, 100), rate(12, 12, 12), standard{margin: 0.05})
	shown := r.Candidate/r.Baseline - 1
	if math.Abs(r.Baseline-math.Cbrt(100)) > 1e-9 || r.Candidate != 12 || math.Abs(shown-*r.Change) > 1e-9 {
		t.Errorf("%v to %v is given as %v", r.Baseline, r.Candidate, *r.Change)
	}
}

func TestFishersTest(t *testing.T) {
	// Of the 924 ways to pick six repeats of twelve, 7 have six of seven misses, and 112 have at least four of five.
	for want, got := range map[float64]float64{7.0 / 924: fisher(1, 6, 6, 6), 112.0 / 924: fisher(1, 6, 4, 6)} {
		if math.Abs(got-want) > 1e-12 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
