package search_test

import (
	"math/rand/v2"
	"time"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/search"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

func planOf(profile record.Profile, axis record.Axis, purpose record.Purpose, load float64) record.StepPlan {
	rigour := study.RigourOf(profile, axis)
	plan := record.StepPlan{Purpose: purpose, Profile: profile, Load: axis.At(load), Timing: rigour.Probe}
	if purpose == record.Confirm {
		plan.Timing.Measure = rigour.Confirm
	}
	return plan
}

// search runs a whole search, as a run does. Its time includes loading data, connecting, draining and audits.
func (s server) search(m machine, profile record.Profile, random *rand.Rand) (record.Metric, time.Duration) {
	rigour := study.RigourOf(profile, s.axis)
	run := record.Summary{Complete: true, Setup: record.Setup{Hosts: []record.Host{{CPUs: 1}}}}
	run.Search = &record.Search{Axis: s.axis, Plan: record.SearchPlan{
		Start: s.start, Lowest: s.start / 5, Resolution: rigour.Resolution, Confirmations: rigour.Confirmations,
		Confidence: search.Confidence,
	}}
	c := m.start(random)
	loading, loaded := s.loading, 0.0
	if profile == record.Standard {
		loading *= 6
	}
	for {
		next, _ := conclude.Next(run)
		if next.Done {
			conclude.Repeat(&run)
			return run.Metrics[0], c.now
		}
		c.pass(time.Second + time.Duration(float64(loading)*max(0, next.Load-loaded)/s.size))
		if s.loading > 0 {
			c.pass(2 * time.Second)
		}
		loaded = next.Load
		plan := planOf(profile, s.axis, next.Purpose, next.Load)
		plan.Number = len(run.Steps) + 1
		run.Steps = append(run.Steps, s.step(c, plan, run.Steps))
	}
}

// capacity returns the load that passes half of its confirming steps on a steady machine, as a share of the size.
func (s server) capacity(profile record.Profile) float64 {
	c := steady.start(rand.New(rand.NewPCG(1, 1)))
	share, stride := 0.8, 0.1
	for range 40 {
		plan := planOf(profile, s.axis, record.Confirm, share*s.size)
		if s.step(c, plan, nil).Verdict == record.Pass {
			share += stride
		} else {
			share -= stride
		}
		stride *= 0.85
	}
	return share
}
