package qos_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// instances returns the step of several instances of the workload "shop", named shop-1 and so on.
func instances(all ...*sample) *sample {
	step := &sample{qos.Evidence{Plan: all[0].Plan, Account: all[0].Account}}
	step.Plan.Rules, step.Audits = nil, make([]record.Audit, len(all))
	for i, s := range all {
		rules := s.Plan.Rules[0]
		rules.Instance, rules.Workload = fmt.Sprint("shop-", i+1), "shop"
		step.Plan.Rules, step.Instances = append(step.Plan.Rules, rules), append(step.Instances, s.Instances[0])
	}
	return step
}

func TestInstancesAreJudgedTogetherAndOneByOne(t *testing.T) {
	const late = 2 * time.Second
	withLate := func(counts ...int64) *sample {
		var all []*sample
		for _, n := range counts {
			all = append(all, healthy(100).slow(n, late))
		}
		return instances(all...)
	}
	quiet := func(n int) []int64 { return make([]int64, n) }
	for name, c := range map[string]struct {
		step    *sample
		verdict record.Verdict
		reason  string
		failing string
	}{
		"all a little over":  {withLate(2, 3, 2, 2), record.Fail, "shop, over all 4 instances: buy took 2 s at p99", "shop-1 shop-2 shop-3 shop-4"},
		"two of them over":   {withLate(0, 3, 2, 0), record.Fail, "shop, over all 4 instances", "shop-2 shop-3"},
		"one unlucky":        {withLate(0, 4, 0, 0), record.Pass, "", ""},
		"one surely bad":     {withLate(append(quiet(1), append([]int64{6}, quiet(38)...)...)...), record.Fail, "shop-2: buy took", "shop-2"},
		"errors, thinly":     {instances(healthy(50).failing(1, record.Reset), healthy(50).failing(2, record.Reset)), record.Fail, "3 of 200 operations failed", "shop-1 shop-2"},
		"one error by luck":  {instances(healthy(50), healthy(50).failing(1, record.Reset)), record.Pass, "", ""},
		"a late driver":      {instances(healthy(100).slow(2, late), healthy(100).slow(3, late).lagging(time.Second)), record.Invalid, "The driver ran", "shop-1"},
		"an overloaded one":  {instances(healthy(100), healthy(100).slow(90, late).with(overloaded)), record.Pass, "", "shop-2"},
		"none beside it":     {instances(healthy(100).slow(2, late), healthy(9000).with(overloaded)), record.Fail, "shop-1: buy took", "shop-1"},
		"users' own limits":  {instances(healthy(9000).with(literal), healthy(100).slow(2, late).with(literal)), record.Fail, "shop-2: buy took", "shop-2"},
		"a mix off together": {instances(slices.Repeat([]*sample{healthy(100).instead(30, record.Tally{})}, 40)...), record.Fail, "over all 40 instances: The mix", "shop-1"},
	} {
		step := qos.Judge(c.step.Evidence)
		if step.Verdict != c.verdict || c.reason != "" && !strings.Contains(step.Reasons[0], c.reason) {
			t.Errorf("%s: %s %q", name, step.Verdict, step.Reasons)
		}
		var failing []string
		for _, instance := range step.Instances {
			if instance.Verdict == record.Fail {
				failing = append(failing, instance.Name)
			}
		}
		if got := strings.Join(failing, " "); got != c.failing {
			t.Errorf("%s: %q failed, want %q", name, got, c.failing)
		}
	}
	if cause := qos.Judge(withLate(2, 3, 2, 2).Evidence).Cause; cause.Instance != "shop-2" || cause.Operation != "buy" {
		t.Errorf("the cause is %+v, and not the worst instance", cause)
	}
}

func TestAmongInstancesABurstOfDeliveriesIsOneSample(t *testing.T) {
	for late, want := range map[int64]record.Verdict{200: record.Pass, 500: record.Fail} {
		all := []*sample{healthy(5000).slow(late, time.Minute).with(burstsOf(100))}
		for range 20 {
			all = append(all, healthy(5000).with(burstsOf(100)))
		}
		if step := qos.Judge(instances(all...).Evidence); step.Verdict != want {
			t.Errorf("%d late in bursts of 100: %s %q", late, step.Verdict, step.Reasons)
		}
	}
}

func TestNoPassingStepHasAPooledOperationOverItsLimit(t *testing.T) {
	passed := 0
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 2))
		var all []*sample
		var due, late int64
		for range 1 + r.IntN(6) {
			n := 1 + r.Int64N(300)
			bad := min(n, r.Int64N(4))
			all, due, late = append(all, healthy(n).slow(bad, time.Minute)), due+n, late+bad
		}
		step := qos.Judge(instances(all...).Evidence)
		if len(all) > 1 && (step.Pooled[1].Due != due || step.Pooled[1].Limits[0].Missed != late) {
			t.Fatalf("seed %d: %d late of %d are pooled as %+v", seed, late, due, step.Pooled[1])
		}
		if step.Verdict == record.Pass {
			passed++
			if 100*late > due {
				t.Fatalf("seed %d: %d late of %d pass at p99", seed, late, due)
			}
		}
	}
	if passed < 200 {
		t.Errorf("only %d steps passed", passed)
	}
}

func TestASearchCannotConfirmALoadWithoutTheOperationThatMissed(t *testing.T) {
	for purpose, want := range map[record.Purpose]record.Verdict{record.Probe: record.Pass, record.Confirm: record.Invalid} {
		s := healthy(5).with(noBuying)
		s.Plan.Purpose, s.Suspects = purpose, []qos.Suspect{{Operation: "browse"}, {Operation: "buy"}}
		step := qos.Judge(s.Evidence)
		if step.Verdict != want || want == record.Invalid && !strings.HasPrefix(step.Reasons[0], "buy missed its limit earlier") {
			t.Errorf("%s: %s %q", purpose, step.Verdict, step.Reasons)
		}
	}
}

func TestApplicationsWithOtherLimitsAreNotPooled(t *testing.T) {
	step := instances(healthy(100), healthy(100).slow(50, 2*time.Second))
	patient := &step.Plan.Rules[1]
	patient.Operations = slices.Clone(patient.Operations)
	for i := range patient.Operations {
		patient.Operations[i].Limits = []record.Limit{{Percentile: 99, Within: 3 * time.Second}}
	}
	if result := qos.Judge(step.Evidence); result.Verdict != record.Pass {
		t.Errorf("got %s: %q", result.Verdict, result.Reasons)
	}
}
