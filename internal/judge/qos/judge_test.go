package qos_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

const window = 10 * time.Second

// sample is a step of two operations in equal shares, each with a p99 limit of a second.
type sample struct{ qos.Evidence }

// healthy returns a step with n quick successes of each operation.
func healthy(n int64) *sample {
	rules := record.Rules{Instance: "shop", Timeout: 10 * time.Second}
	var w record.Window
	for _, name := range []string{"browse", "buy"} {
		rules.Operations = append(rules.Operations, record.OperationRule{
			Name: name, Class: record.Foreground, Share: 0.5, Tolerance: 0.1, Expected: float64(n) / window.Seconds(),
			Limits: []record.Limit{{Percentile: 99, Within: time.Second}},
		})
		w.Tallies.Add(record.Tally{Operation: name, Latency: record.Histogram{{Top: time.Millisecond, Count: n}}})
	}
	w.Lag = record.Histogram{{Top: time.Millisecond, Count: 2 * n}}
	plan := record.StepPlan{Purpose: record.Fixed, Profile: record.Quick, Timing: record.Timing{Measure: window}, Rules: []record.Rules{rules}}
	return &sample{qos.Evidence{Plan: plan, Account: record.Account{Window: window, Audits: make([]record.Audit, 1)}, Instances: []qos.Instance{{Records: w}}}}
}

func (s *sample) records() *record.Window { return &s.Instances[0].Records }

// instead replaces n of buy's quick successes with the given tally.
func (s *sample) instead(n int64, t record.Tally) *sample {
	s.records().Tallies[1].Latency[0].Count -= n
	s.records().Tallies[1].Add(t)
	return s
}

func (s *sample) slow(n int64, d time.Duration) *sample {
	return s.instead(n, record.Tally{Latency: record.Histogram{{Top: d, Count: n}}})
}

func (s *sample) failing(n int64, class record.FailureClass) *sample {
	return s.instead(n, record.Tally{Failures: []record.Failure{{Class: class, Count: n, Example: "example"}}})
}

func (s *sample) growing(perSlice int64) *sample {
	for i := range s.records().Backlog {
		s.records().Backlog[i] += int64(i) * perSlice
	}
	return s
}

func (s *sample) lagging(d time.Duration) *sample {
	s.records().Lag = s.records().Lag.Merge(record.Histogram{{Top: d, Count: 1000}})
	return s
}

func (s *sample) with(change func(*sample)) *sample { change(s); return s }

func literal(s *sample)  { s.Plan.Rules[0].Literal = true }
func standard(s *sample) { s.Plan.Profile = record.Standard }
func noBuying(s *sample) { s.records().Tallies = s.records().Tallies[:1] }

func busy(s *sample) { s.Usage = []record.Usage{{Driver: true, CPUs: 1.96, CPULimit: 2}} }

// burstsOf makes the buys come so many at a time, each burst following one browse.
func burstsOf(n int64) func(*sample) {
	return func(s *sample) {
		s.Plan.Rules[0].Operations[1].Class, s.Plan.Rules[0].Operations[1].Follows = record.Delivery, "browse"
		s.records().Tallies[0].Latency[0].Count /= n
	}
}

func rolledBack(n int64) func(*sample) {
	return func(s *sample) {
		s.Plan.Rules[0].Operations = append(s.Plan.Rules[0].Operations, record.OperationRule{Name: "undone", Class: record.Apart, Share: 0.01})
		s.records().Tallies.Add(record.Tally{Operation: "undone", Latency: record.Histogram{{Top: time.Millisecond, Count: n}}})
	}
}

func fiveDrivers(used, waiting float64) func(*sample) {
	return func(s *sample) {
		s.Usage = slices.Repeat([]record.Usage{{Driver: true, CPUs: used, CPULimit: 1, Waiting: &waiting}}, 5)
	}
}

func overloaded(s *sample) { s.Plan.Rules[0].Overloaded = true }

func queued(wait time.Duration) func(*sample) {
	return func(s *sample) { s.Plan.Rules[0].QueueLimit, s.Audits[0].Queued = 2*time.Second, wait }
}

func idleNode(s *sample) { s.Plan.Rules[0].Tile, s.records().Tallies = 1, nil }

func sampleCounts(n int64) func(*sample) {
	return func(s *sample) {
		for i := range s.records().Backlog {
			s.records().Backlog[i] = n
		}
	}
}

func TestVerdicts(t *testing.T) {
	const late = 2 * time.Second
	for _, c := range []struct {
		name    string
		step    *sample
		verdict record.Verdict
		rule    record.Rule
		reason  string
	}{
		{"healthy", healthy(5000), record.Pass, "", ""},
		{"1% late", healthy(5000).slow(50, late), record.Pass, "", ""},
		{"one more late", healthy(5000).slow(51, late), record.Fail, record.LimitRule, "buy took 2 s at p99, over its limit of 1 s."},
		{"on the limit", healthy(5000).slow(500, time.Second), record.Pass, "", ""},
		{"a failure is never within its limit", healthy(5000).slow(30, late).failing(30, record.BadStatus), record.Fail, record.LimitRule, "60 of 5,000 failed or were late"},
		{"0.5% failed", healthy(5000).failing(50, record.BadStatus), record.Pass, "", ""},
		{"one more failed", healthy(5000).failing(51, record.BadStatus), record.Fail, record.ErrorsRule, "51 of 10,000 operations failed"},

		{"drivers that wait for each other", healthy(5000).slow(51, late).with(fiveDrivers(0.13, 0.33)), record.Fail, record.LimitRule, "buy took"},
		{"drivers that always want a CPU", healthy(5000).slow(51, late).with(fiveDrivers(0.13, 0.85)), record.Invalid, "", "waiting for its CPUs"},
		{"one burst late of 50", healthy(5000).slow(100, late).with(burstsOf(100)), record.Fail, record.LimitRule, "buy took"},
		{"1% rolled back", healthy(5000).with(rolledBack(101)), record.Pass, "", ""},
		{"2% rolled back", healthy(5000).with(rolledBack(200)), record.Fail, record.MixRule, "must stay under 1%"},
		{"an idle node between heartbeats", healthy(5).with(idleNode), record.Pass, "", ""},

		{"a failed migration", healthy(5000).with(func(s *sample) {
			s.Infra = []record.InfraOperation{{Kind: record.LiveMigration, Node: "a-1", Failure: "it stuck"}}
		}), record.Fail, record.InfraRule, "The live-migration of a-1 failed: it stuck."},

		{"a late driver of users who think", healthy(5000).lagging(4 * time.Second).with(func(s *sample) { s.Plan.Rules[0].Think = new(time.Duration) }), record.Invalid, "", "The driver ran 4 s late"},

		{"few samples, 1 late of 100", healthy(100).slow(1, late), record.Pass, "", ""},
		{"few samples, 2 late of 100", healthy(100).slow(2, late), record.Fail, record.LimitRule, "buy took"},
		{"few samples, the only one late", healthy(1).slow(1, late), record.Fail, record.LimitRule, "buy took"},
		{"few samples, 1 failed of 100", healthy(50).failing(1, record.Reset), record.Fail, record.ErrorsRule, "1 of 100 operations failed"},
		{"a user's own limit, 2 late of 100", healthy(100).slow(2, late).with(literal), record.Fail, record.LimitRule, "buy took"},

		{"a share off by chance", healthy(100).instead(25, record.Tally{}), record.Pass, "", ""},
		{"a share at its tolerance", healthy(5000).instead(900, record.Tally{}), record.Pass, "", ""},
		{"a share surely off", healthy(5000).instead(1300, record.Tally{}), record.Fail, record.MixRule, "The mix is wrong"},

		{"a high but level backlog", healthy(5000).with(sampleCounts(900)), record.Pass, "", ""},
		{"growth of 1% of a slice", healthy(5000).with(sampleCounts(300)).growing(10), record.Pass, "", ""},
		{"growth over 1%", healthy(5000).with(sampleCounts(300)).growing(11), record.Fail, record.BacklogRule, "by 1.1% of the arrivals, and they ended at 410"},
		{"growth over 0.5%, standard", healthy(5000).with(sampleCounts(300)).growing(6).with(standard), record.Fail, record.BacklogRule, "backlog"},
		{"growth that ends at 0.25 s of arrivals", healthy(5000).growing(25), record.Pass, "", ""},
		{"one jump at the end", healthy(5000).with(func(s *sample) { s.records().Backlog[10] = 900 }), record.Pass, "", ""},

		{"a queue at its limit", healthy(5000).with(queued(late)), record.Pass, "", ""},
		{"a queue over it", healthy(5000).with(queued(late + time.Millisecond)), record.Fail, record.BacklogRule, "waited 2.001s at p95"},
		{"an overloaded tenant", healthy(5000).slow(500, late).with(overloaded), record.Pass, "", ""},
		{"one that lost a write", healthy(5000).with(overloaded).with(func(s *sample) { s.Audits[0].Findings = []string{"gone."} }), record.Fail, record.AuditRule, "gone."},

		{"a lost write", healthy(5000).with(func(s *sample) { s.Audits[0].Findings = []string{"gone."} }), record.Fail, record.AuditRule, "The audit failed: gone."},
		{"a dead node", healthy(5000).with(noBuying).with(func(s *sample) { s.NodeFailures = []string{"It died."} }), record.Fail, record.NodeRule, "It died."},

		{"lag without a miss", healthy(5000).lagging(time.Second), record.Pass, "", ""},
		{"a miss with lag of a tenth", healthy(5000).slow(500, late).lagging(100 * time.Millisecond), record.Fail, record.LimitRule, "buy took"},
		{"a miss with more lag", healthy(5000).slow(500, late).lagging(101 * time.Millisecond), record.Invalid, "", "The driver ran 101 ms late"},
		{"lag does not excuse a lost write", healthy(5000).slow(500, late).lagging(time.Second).with(func(s *sample) { s.Audits[0].Findings = []string{"gone."} }), record.Fail, record.AuditRule, "gone."},
		{"a miss with a saturated driver", healthy(5000).slow(500, late).with(busy), record.Invalid, "", "The driver was using or waiting for its CPUs 98%"},
		{"a pass with a saturated driver", healthy(5000).with(busy), record.Pass, "", ""},
		{"a paced service with a saturated driver", healthy(5000).with(literal).with(busy), record.Pass, "", ""},
		{"a throughput that is the driver's", healthy(5000).with(busy).with(func(s *sample) { s.Plan.Rules[0].Think = new(time.Duration) }), record.Invalid, "", "the driver's limit"},
		{"nothing excuses wrong content", healthy(5000).failing(500, record.BadContent).with(busy).lagging(time.Second), record.Fail, record.ErrorsRule, "by content"},
		{"a user's own figures under lag", healthy(5000).lagging(60 * time.Millisecond).with(literal), record.Invalid, "", "describe the driver"},
		{"the same lag on a far slower target", healthy(5000).slow(500, 900*time.Millisecond).lagging(60 * time.Millisecond).with(literal), record.Pass, "", ""},
		{"lag does not excuse a status", healthy(5000).failing(500, record.BadStatus).lagging(time.Second), record.Fail, record.ErrorsRule, "by status"},
		{"nor does a saturated driver", healthy(5000).failing(500, record.BadStatus).with(busy), record.Fail, record.ErrorsRule, "by status"},
		{"lag does not excuse a refusal", healthy(5000).failing(500, record.Refused).lagging(time.Second), record.Fail, record.ErrorsRule, "by refused"},
		{"nor statuses that miss only a limit", healthy(5000).failing(20, record.BadStatus).lagging(time.Second).with(func(s *sample) {
			s.Plan.Rules[0].Operations[1].Limits[0].Percentile = 99.9
		}), record.Fail, record.LimitRule, "20 of 5,000 failed"},
		{"lag excuses timeouts beside a few statuses", healthy(5000).failing(5, record.BadStatus).failing(500, record.TimedOut).lagging(time.Second), record.Invalid, "", "The driver ran 1 s late"},
		{"a short pause under a limit at p99.9", healthy(5000).slow(20, late).with(func(s *sample) {
			s.Plan.Rules[0].Operations[1].Limits[0].Percentile = 99.9
			s.records().Stall = record.Histogram{{Top: 0, Count: 995}, {Top: late, Count: 5}}
		}), record.Invalid, "", "The driver ran 2 s late (p99.9)"},
		{"a window that was cut", healthy(5000).with(func(s *sample) { s.Window /= 2 }), record.Invalid, "", "cut short"},
		{"users who were not readied", healthy(5000).with(func(s *sample) { s.Plan.Load.Users, s.records().Unready = 1000, 6 }), record.Invalid, "", "6 users could not be readied"},
		{"timeouts in a pause too short for p99", healthy(5000).failing(60, record.Unstarted).with(func(s *sample) {
			s.records().Stall = record.Histogram{{Top: 0, Count: 992}, {Top: late, Count: 8}}
		}), record.Invalid, "", "The driver ran 2 s late (p99.5)"},
		{"a miss for want of the driver's connections", healthy(5000).slow(500, late).with(func(s *sample) {
			s.Plan.Rules[0].FewConnections, s.records().ConnectionWaits = true, 1
		}), record.Invalid, "", "workload.connections"},
		{"a starved driver that misses nothing", healthy(5000).with(literal).with(func(s *sample) {
			s.Usage = []record.Usage{{Driver: true, CPUs: 0.25, Waiting: new(0.74), CPULimit: 1}}
		}), record.Invalid, "", "The driver was starved"},
		{"the driver ran short", healthy(5000).failing(1, record.Shortage), record.Invalid, "", "The driver ran out"},
		{"a lost driver", healthy(5000).with(func(s *sample) { s.InvalidReasons = []string{"Lost."} }), record.Invalid, "", "Lost."},
		{"missing samples", healthy(20).with(noBuying), record.Invalid, "", "buy has no samples, though about 20 were expected."},
		{"a rare operation without samples", healthy(5).with(noBuying), record.Pass, "", ""},
		{"a required operation without samples", healthy(5).with(noBuying).with(func(s *sample) { s.Plan.Rules[0].Operations[1].Required = true }), record.Invalid, "", "buy has no samples, and needs some"},
		{"no samples at all", healthy(5).with(func(s *sample) { s.records().Tallies = nil }), record.Invalid, "", "No operation was due"},
	} {
		t.Run(c.name, func(t *testing.T) {
			step := qos.Judge(c.step.Evidence)
			if step.Verdict != c.verdict || c.reason != "" && !strings.Contains(step.Reasons[0], c.reason) {
				t.Fatalf("%s %q, want %s %q", step.Verdict, step.Reasons, c.verdict, c.reason)
			}
			if (step.Cause != nil) != (c.rule != "") || c.rule != "" && step.Cause.Rules[0] != c.rule {
				t.Errorf("cause %+v, want %q", step.Cause, c.rule)
			}
		})
	}
}

func TestFewSamplesAreLabelled(t *testing.T) {
	for n, want := range map[int64]bool{5: true, 999: true, 1000: false} {
		for _, s := range []*sample{healthy(n), healthy(n).with(literal)} {
			if got := slices.Contains(qos.Judge(s.Evidence).Labels, record.FewSamples); got != want {
				t.Errorf("%d samples: labelled %v", n, got)
			}
		}
	}
}

func TestFigures(t *testing.T) {
	s := healthy(5000).failing(20, record.BadStatus)
	s.instead(100, record.Tally{Waited: record.Histogram{{Top: window, Count: 100}}, Failures: []record.Failure{{Class: record.TimedOut, Count: 100}}})
	step := qos.Judge(s.Evidence)
	buy := step.Operations[1]
	if buy.Due != 5000 || buy.OK != 4880 || buy.Failed != 120 || *buy.Share != 0.5 || *buy.P50 != 1 || *buy.P99 != 10000 {
		t.Errorf("buy: %+v", buy)
	}
	if m := step.Metrics[0]; m.Name != record.Throughput || m.Value != 988 || !m.Headline {
		t.Errorf("throughput counts more than successes: %+v", m)
	}
	if step.Cause.Operation != "buy" || step.Cause.Narrow {
		t.Errorf("cause %+v", step.Cause)
	}
	if absent := qos.Judge(healthy(5).with(noBuying).Evidence).Operations[1]; absent.P99 != nil || absent.Verdict != record.NotJudged {
		t.Errorf("an operation without samples has figures: %+v", absent)
	}
}

// A probe is cut only if it would have failed even with nothing but successes to come.
func TestADoomedWindowCannotPass(t *testing.T) {
	doomed := 0
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		whole := 20 + r.Int64N(3000)
		sofar := 1 + r.Int64N(whole)
		bad := 1 + r.Int64N(min(sofar, 100))
		early := healthy(sofar).slow(bad, time.Minute)
		rules := healthy(whole).Plan.Rules[0]
		if !qos.Doomed(rules, *early.records(), window*time.Duration(sofar)/time.Duration(whole), window) {
			continue
		}
		doomed++
		for _, n := range []int64{sofar, whole, whole * 3 / 2} {
			if step := qos.Judge(healthy(n).slow(bad, time.Minute).Evidence); step.Verdict != record.Fail {
				t.Fatalf("%d bad of %d, with %d expected, was doomed, and is %s with %d", bad, sofar, whole, step.Verdict, n)
			}
		}
	}
	if doomed < 500 {
		t.Errorf("only %d windows were found doomed", doomed)
	}
}

// together returns the step of two instances, named "first" and "second".
func together(first, second *sample) record.Step {
	first.Plan.Rules[0].Instance, second.Plan.Rules[0].Instance = "first", "second"
	first.Plan.Rules, first.Instances = append(first.Plan.Rules, second.Plan.Rules...), append(first.Instances, second.Instances...)
	first.Audits = append(first.Audits, second.Audits...)
	return qos.Judge(first.Evidence)
}

func TestCorruptionFailsAStepAndIsNamedWhateverElseGoesWrong(t *testing.T) {
	for rule, corrupt := range map[record.Rule]func() *sample{
		record.AuditRule:  func() *sample { return healthy(5000).with(func(s *sample) { s.Audits[0].Findings = []string{"lost"} }) },
		record.ErrorsRule: func() *sample { return healthy(5000).failing(500, record.BadContent) },
	} {
		for _, lag := range []time.Duration{time.Millisecond, 4 * time.Second} {
			slow := func() *sample { return healthy(5000).slow(500, time.Minute).lagging(lag) }
			for name, step := range map[string]record.Step{"first": together(corrupt(), slow()), "second": together(slow(), corrupt())} {
				if step.Verdict != record.Fail || step.Cause.Rules[0] != rule || step.Cause.Instance != name {
					t.Errorf("%s in the %s, with a lag of %v: %s, %+v", rule, name, lag, step.Verdict, step.Cause)
				}
			}
		}
	}
}

func TestALimitOnEverySampleIsNotLabelledForFew(t *testing.T) {
	s := healthy(5000)
	s.Plan.Rules[0].Operations[0].Limits[0].Percentile = 100
	if labels := qos.Judge(s.Evidence).Labels; len(labels) > 0 {
		t.Error(labels)
	}
}

func TestThereIsNoTimeToUsableIfAUserNeverArrived(t *testing.T) {
	for unready, want := range []bool{true, false} {
		s := healthy(1000)
		s.StartUp, s.records().Unready = time.Second, unready
		if _, has := qos.Judge(s.Evidence).Metric(record.TimeToUsable); has != want {
			t.Errorf("with %d unready, it is there: %v", unready, has)
		}
	}
}
