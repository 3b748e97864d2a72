package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// modelOperation is one operation of a made-up auction server.
type modelOperation struct {
	name  string
	class record.Class
	limit time.Duration
	share float64 // per cent
	cost  float64 // median milliseconds on an idle server
}

var model = []modelOperation{
	{"HomePage", record.Foreground, 2 * time.Second, 2.35, 2.1},
	{"Login", record.Foreground, 3 * time.Second, 2.35, 4.4},
	{"GetUserProfile", record.Foreground, 2 * time.Second, 2.35, 0.7},
	{"GetActiveAuctions", record.Foreground, 2 * time.Second, 10.95, 0.9},
	{"JoinAuction", record.Foreground, 4 * time.Second, 4.69, 8.5},
	{"GetAuctionDetail", record.Foreground, 2 * time.Second, 3.90, 3.3},
	{"GetItemDetail", record.Foreground, 2 * time.Second, 3.91, 2.4},
	{"GetImageForItem", record.Foreground, 5 * time.Second, 3.91, 3.6},
	{"GetBidHistory", record.Foreground, 2 * time.Second, 2.35, 1.1},
	{"GetAttendanceHistory", record.Foreground, 2 * time.Second, 2.36, 1},
	{"GetPurchaseHistory", record.Foreground, 2 * time.Second, 2.35, 2},
	{"AddItem", record.Foreground, 2 * time.Second, 2.35, 2.7},
	{"PlaceBid", record.Foreground, 2 * time.Second, 2.20, 2.9},
	{"Logout", record.Foreground, 3 * time.Second, 2.35, 1.9},
	{"GetCurrentItem", record.Background, 3 * time.Second, 5.23, 1.6},
	{"GetNextBid", record.Poll, 0, 46.43, 4000},
	{"BidDelivery", record.Delivery, 2 * time.Second, 40, 3.1},
}

// modelCapacity is the number of users at which the made-up server's queue starts to grow.
const modelCapacity = 6400

// synthetic writes a run folder with records of the model, and steps judged from them.
type synthetic struct {
	tb      testing.TB
	folder  *runfolder.Folder
	random  *rand.Rand
	summary record.Summary
}

func newSynthetic(tb testing.TB) *synthetic {
	folder, err := runfolder.Create(tb.TempDir())
	must(tb, err)
	tb.Cleanup(func() { must(tb, folder.Close()) })
	started := time.Date(2026, 3, 14, 9, 30, 0, 0, time.UTC)
	return &synthetic{tb, folder, rand.New(rand.NewPCG(1, 2)), record.Summary{
		Name: "auction", Complete: true, Verdict: record.Pass, Started: started, Updated: started.Add(252 * time.Second),
		Labels: []record.Label{record.QuickProfile, record.DriverSharedMachine},
		Setup: record.Setup{
			Version: "0.1.0", Profile: record.Quick, Seed: new(uint64(1)), Platform: "local",
			Instances: []record.Instance{{Name: "auction", Workload: "auction", Version: 1, Stack: "embedded"}},
			Hosts:     []record.Host{{Name: "rack-7", CPUModel: "Example 64-core processor", CPUs: 128, Memory: 512 << 30, Kernel: "6.12.0"}},
			Nodes: []record.Node{
				{Name: "auction-1", Role: "auction", Host: "rack-7", CPUs: 1, Memory: 1 << 30, Held: "cgroup v2 quota, on CPU 3"},
				{Name: "driver-1", Role: "driver", Host: "rack-7"},
			},
		},
	}}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// begin stores a step's plan and its first seconds, and returns their sum.
func (s *synthetic) begin(purpose record.Purpose, users, window, seconds int) (record.StepPlan, record.Window) {
	rules := record.Rules{Instance: "auction", Timeout: 10 * time.Second}
	for _, op := range model {
		rules.Operations = append(rules.Operations, record.OperationRule{Name: op.name, Class: op.class})
	}
	plan := record.StepPlan{
		Number: s.folder.NextStep(), Purpose: purpose, Profile: record.Quick, Load: record.Load{Users: users},
		Timing: record.Timing{Ramp: 3 * time.Second, Warmup: 2 * time.Second, Measure: time.Duration(window) * time.Second},
		Rules:  []record.Rules{rules},
	}
	w, err := s.folder.BeginStep(plan)
	must(s.tb, err)
	var sum record.Window
	for at := range seconds {
		second := record.Second{Instance: "auction", Driver: "driver-1", At: at}
		if tallies := s.tallies(loadAt(plan, float64(at)+0.5), at); at >= 5 {
			second.Measured = tallies
		} else {
			second.Unmeasured = tallies
		}
		sum.Add(second)
		must(s.tb, w.Append(second))
	}
	must(s.tb, w.Close())
	return plan, sum
}

func (s *synthetic) tallies(users float64, at int) (tallies record.Tallies) {
	busy := users / modelCapacity
	slowdown := 1 / (1 - min(busy, 0.988))
	if busy > 1 {
		slowdown *= 1 + math.Sqrt(busy-1)*float64(at)/2
	}
	slowdown *= math.Exp(0.15 * s.random.NormFloat64())
	for _, op := range model {
		median, spread := op.cost*slowdown, 0.7
		if op.class == record.Poll {
			median = op.cost
		}
		tally, counts := record.Tally{Operation: op.name}, map[time.Duration]int64{}
		for range int(0.435 * min(users, modelCapacity) * op.share / 100 * (0.92 + 0.16*s.random.Float64())) {
			micros := 1000 * median * math.Exp(spread*s.random.NormFloat64())
			if micros > 1e7 && op.class != record.Poll {
				tally.Add(record.Tally{
					Waited:   record.Histogram{{Top: 10 * time.Second, Count: 1}},
					Failures: []record.Failure{{Class: record.TimedOut, Count: 1, Example: "POST /api/attendances: no complete reply within 10 s"}},
				})
				continue
			}
			counts[time.Duration(math.Pow(1.01, math.Ceil(math.Log(micros)/math.Log(1.01))))*time.Microsecond]++
		}
		tally.Latency = (&bin{latency: counts}).histogram()
		tallies = append(tallies, tally)
	}
	return tallies
}

// step runs a whole step, and returns it for the caller to adjust.
func (s *synthetic) step(purpose record.Purpose, users, window int) *record.Step {
	plan, sum := s.begin(purpose, users, window, 5+window)
	busy := min(float64(users)/modelCapacity, 1)
	step := record.Step{
		Number: plan.Number, Purpose: purpose, RepeatID: record.RepeatID{Repeat: 1}, Load: plan.Load, Seconds: float64(window),
		Verdict: record.Pass, DriverLagP99: new(record.Millis(1.2)),
		Usage: []record.Usage{
			{Node: "auction-1", CPUs: busy, CPULimit: 1, Memory: int64(users) * 90_000},
			{Node: "driver-1", Driver: true, CPUs: 0.6 * busy, CPULimit: 1, Memory: int64(users) * 120_000},
		},
	}
	var due, ok int64
	for _, op := range model[:len(model)-1] {
		due, ok = due+sum.Tallies.Of(op.name).Due(), ok+sum.Tallies.Of(op.name).OK()
	}
	step.Metrics = []record.Metric{
		record.NewMetric(record.Throughput, plan.Load.Subject(), record.OpsPerSecond, record.Higher, float64(ok)/step.Seconds),
	}
	for _, op := range model {
		step.Operations = append(step.Operations, judge(op, sum.Tallies.Of(op.name), due))
	}
	if op, limit, _ := record.Nearest(step.Operations); op.Verdict == record.Fail {
		step.Verdict, step.Cause = record.Fail, &record.Cause{Rules: []record.Rule{record.LimitRule}, Instance: "auction", Operation: op.Name}
		step.Reasons = []string{
			fmt.Sprintf("%s took %v at p99, over its limit of %v.", op.Name, *limit.Measured, limit.Limit),
			"A backlog was building: the operations that were due but unfinished grew in every slice of the window, and ended above 0.25 s of arrivals.",
		}
	}
	s.summary.Steps = append(s.summary.Steps, step)
	return &s.summary.Steps[len(s.summary.Steps)-1]
}

func judge(m modelOperation, tally record.Tally, due int64) record.Operation {
	at := func(p record.Percentile) *record.Millis {
		if d, ok := tally.Distribution().At(p); ok {
			return new(record.ToMillis(d))
		}
		return nil
	}
	op := record.Operation{
		Instance: "auction", Name: m.name, Class: m.class, Due: tally.Due(), OK: tally.OK(), Failed: tally.Failed(),
		P50: at(50), P90: at(90), P99: at(99), Max: at(100), Failures: tally.Failures, Verdict: record.NotJudged,
	}
	if m.class.InMix() && due > 0 {
		op.Share, op.IntendedShare = new(float64(op.Due)/float64(due)), m.share/100
	}
	if m.limit == 0 {
		return op
	}
	if op.P99 != nil {
		op.Verdict = record.Pass
		if *op.P99 > record.ToMillis(m.limit) {
			op.Verdict = record.Fail
		}
	}
	op.Limits = []record.LimitResult{{Percentile: 99, Limit: record.ToMillis(m.limit), Measured: op.P99, Verdict: op.Verdict}}
	return op
}

func (s *synthetic) found(maximumStep, aboveStep int, atLeast bool) {
	s.summary.Search = &record.Search{Axis: record.Users, Resolution: 0.05, MaximumStep: maximumStep, AboveStep: aboveStep}
	if step, ok := s.summary.Step(maximumStep); ok {
		m := record.NewMetric("max_users", record.Subject{}, "users", record.Higher, step.Amount())
		m.AtLeast = atLeast
		s.summary.Metrics = append(s.summary.Metrics, m)
	}
}

func (s *synthetic) read() runfolder.Run {
	must(s.tb, s.folder.WriteSummary(s.summary))
	run, err := runfolder.Read(s.folder.Dir())
	must(s.tb, err)
	return run
}

// scenarios are the runs that have golden text reports.
var scenarios = map[string]func(*synthetic){
	"search": func(s *synthetic) {
		for _, users := range []int{500, 1000, 2000, 4000} {
			s.step(record.Probe, users, 10)
		}
		s.step(record.Probe, 8000, 6).EndedEarly = true
		for _, users := range []int{6000, 7000, 6500, 6250} {
			s.step(record.Probe, users, 10)
		}
		s.step(record.Confirm, 6250, 20)
		s.found(10, 8, false)
		s.summary.Notes = []string{"The application was held to 1 CPU of 128. To give it more, add --set nodes.auction.cpus=4."}
	},
	"at-least": func(s *synthetic) {
		s.step(record.Probe, 1000, 10)
		invalid := s.step(record.Probe, 2000, 10)
		invalid.Verdict, invalid.Reasons = record.Invalid, []string{"The driver ran 340 ms late (p99)."}
		s.step(record.Confirm, 1000, 20)
		s.found(3, 2, true)
		s.summary.Verdict = record.Invalid
		s.summary.Reasons = []string{`Not conclusive: the driver ran late, so the platform may hold more than 1,000 users. Add a machine under "drivers".`}
	},
	"interrupted": func(s *synthetic) {
		s.step(record.Probe, 500, 10)
		s.step(record.Probe, 1000, 10)
		s.begin(record.Probe, 2000, 10, 9)
		s.found(0, 0, false)
		s.summary.Complete, s.summary.Verdict, s.summary.Reasons = false, record.Invalid, []string{"The run was interrupted."}
	},
	"no-steps": func(s *synthetic) {
		s.summary.Complete, s.summary.Verdict = false, record.Invalid
		s.summary.Reasons = []string{"Node auction-1 exited with status 2. Its last log lines:\npanic: out of room\n\tmain.go:12"}
	},
	"one-step": func(s *synthetic) {
		step := s.step(record.Fixed, 1000, 60)
		step.Operations[0].Limits = append(step.Operations[0].Limits,
			record.LimitResult{Percentile: 99.9, Limit: 5000, Measured: new(record.Millis(21.5)), Verdict: record.Pass})
	},
	"no-samples": func(s *synthetic) {
		for _, users := range []int{1, 2} {
			step := s.step(record.Fixed, users, 3)
			step.Verdict, step.Reasons, step.Operations = record.Invalid, []string{"HomePage has no samples."}, step.Operations[:2]
			step.Metrics, step.Usage = nil, nil
		}
		s.summary.Verdict = record.Invalid
	},
	"long-list": func(s *synthetic) {
		for _, users := range []int{1000, 2500, 4000, 5500, 7000, 8500} {
			step := s.step(record.Fixed, users, 10)
			step.Operations = slices.Clone(step.Operations[3:6])
		}
		s.summary.Verdict = record.Fail
	},
	"only-metrics": func(s *synthetic) {
		s.summary.Labels = nil
		s.summary.Metrics = []record.Metric{record.NewMetric("p99", record.Subject{Users: 100, Operation: "home"}, record.Milliseconds, record.Lower, 7.5)}
	},
}
