package search_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/judge/search"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// queue plays one step against a first-come, first-served server with random
// arrivals, and has the real rules judge it.
func queue(r *rand.Rand, plan record.StepPlan, capacity float64) record.Step {
	const tick = 100 * time.Millisecond
	var w record.Window
	latencies := map[time.Duration]int64{}
	waiting, mean := 0.0, plan.Load.Rate*tick.Seconds()
	for now := time.Duration(0); now < plan.Timing.Total(); now += tick {
		arrivals := max(0, math.Round(mean+math.Sqrt(mean)*r.NormFloat64()))
		if now < plan.Timing.Ramp {
			arrivals *= float64(now) / float64(plan.Timing.Ramp)
		}
		waiting = max(0, waiting+arrivals-capacity*tick.Seconds())
		into := now + tick - plan.Timing.Lead()
		if into > 0 && arrivals > 0 {
			latencies[time.Duration(waiting/capacity*float64(time.Second)).Round(10*time.Millisecond)] += int64(arrivals)
		}
		if slice := plan.Timing.Measure / record.Slices; into >= 0 && into%slice == 0 {
			w.Backlog[into/slice] = int64(waiting)
		}
	}
	tally := record.Tally{Operation: "work"}
	for _, top := range slices.Sorted(maps.Keys(latencies)) {
		tally.Latency = append(tally.Latency, record.Bucket{Top: top, Count: latencies[top]})
	}
	w.Tallies = record.Tallies{tally}
	return qos.Judge(qos.Evidence{Plan: plan, Account: record.Account{Window: plan.Timing.Measure, Audits: make([]record.Audit, 1)}, Instances: []qos.Instance{{Records: w}}})
}

func TestSearchFindsANoisyCapacity(t *testing.T) {
	const capacity = 1000
	rules := []record.Rules{{Operations: []record.OperationRule{
		{Name: "work", Class: record.Foreground, Limits: []record.Limit{{Percentile: 99, Within: 2 * time.Second}}},
	}}}
	for profile, within := range map[record.Profile]float64{record.Quick: 0.05, record.Standard: 0.03} {
		rigour := study.RigourOf(profile, record.Rate)
		hits, longest := 0, time.Duration(0)
		for seed := range uint64(100) {
			r := rand.New(rand.NewPCG(seed, 1))
			// The start varies, so that no lucky grid of loads can carry the test.
			config := search.Config{Axis: record.Rate, SearchPlan: record.SearchPlan{
				Start: math.Round(100 + 100*r.Float64()), Lowest: 1,
				Resolution: rigour.Resolution, Confirmations: rigour.Confirmations,
			}}
			var took time.Duration
			end, _ := play(t, config, func(d search.Decision) search.Trial {
				plan := record.StepPlan{Purpose: d.Purpose, Profile: profile, Load: record.Load{Rate: d.Load}, Timing: rigour.Probe, Rules: rules}
				if d.Purpose == record.Confirm {
					plan.Timing.Measure = rigour.Confirm
				}
				took += plan.Timing.Total()
				step := queue(r, plan, capacity*(1+0.01*r.NormFloat64()))
				return search.Trial{Verdict: step.Verdict, Narrow: step.Cause != nil && step.Cause.Narrow}
			})
			if longest = max(longest, took); math.Abs(end.Maximum/capacity-1) <= within {
				hits++
			}
		}
		t.Logf("%s: %d of 100 seeds within %.0f%%; the longest search had %v of load", profile, hits, 100*within, longest)
		if hits < 95 {
			t.Errorf("%s landed within %.0f%% in only %d of 100 seeds", profile, 100*within, hits)
		}
	}
}
