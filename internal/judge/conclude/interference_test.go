package conclude

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// jobBeside returns the step of a job with 2 s of warm-up and a window of 10 s. In each second, a program takes a share of one CPU from it.
func jobBeside(program string, shares ...float64) record.Step {
	timing := record.Timing{Warmup: 2 * time.Second, Measure: 10 * time.Second}
	e := qos.Evidence{Plan: record.StepPlan{Job: "disk", Purpose: record.Fixed, Timing: timing}, Account: record.Account{Window: timing.Measure}}
	step, _ := Step(e, func(yield func(record.Counters, error) bool) {
		for at, share := range shares {
			yield(record.Counters{
				Kind: record.OfOthers, Name: "h", Ended: float64(at + 1), Seconds: 1, Programs: map[string]float64{program: share},
				Values: values{record.BusyCPUs: share, record.TakenCPUs: share, record.TakenShare: share},
			}, nil)
		}
	}, nil)
	return step
}

func TestOthersAreMeasuredOverTheWindowAndInBursts(t *testing.T) {
	step := jobBeside("make", 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0.2, 0.2, 1, 1)
	others := step.Others[0]
	if others.CPUs != 0.04 || others.Share != 0.04 || others.PeakShare != 0.5 || others.Programs[0] != (record.Program{Name: "make", CPUs: 0.2}) {
		t.Errorf("%+v", others)
	}
	if step.Verdict != record.Pass || len(step.Counters) > 0 || len(step.Labels) > 0 {
		t.Errorf("%s, with %v and %v", step.Verdict, step.Counters, step.Labels)
	}
	if unseen := jobBeside("make", 1, 1); unseen.Others != nil {
		t.Errorf("a window without samples has %+v", unseen.Others)
	}
}

func TestAJobThatOthersSlowedIsInvalid(t *testing.T) {
	step := jobBeside("tilemark-abcdef", slices.Repeat([]float64{0.3}, 12)...)
	if step.Verdict != record.Invalid || !strings.Contains(step.Reasons[0], `took 30%`) {
		t.Errorf("%s %q", step.Verdict, step.Reasons)
	}
	if !slices.Contains(step.Labels, record.OtherRun) {
		t.Errorf("another run's agents give the labels %v", step.Labels)
	}
}

func TestTheOperationsThatMissedInASearchAreSuspects(t *testing.T) {
	failed := func(purpose record.Purpose, operation string) record.Step {
		return record.Step{
			Purpose: purpose, Verdict: record.Fail, Instances: []record.InstanceResult{{Name: "tile-1/social", Part: record.Part{Workload: "social"}}},
			Operations: []record.Operation{{Instance: "tile-1/social", Name: "Home", Verdict: record.Pass}, {Instance: "tile-1/social", Name: operation, Verdict: record.Fail}},
		}
	}
	got := missedEarlier([]record.Step{failed(record.Probe, "AddEvent"), failed(record.Confirm, "AddEvent"), failed(record.Fixed, "Login")})
	if !slices.Equal(got, []qos.Suspect{{Workload: "social", Operation: "AddEvent"}}) {
		t.Error(got)
	}
}

func TestWattsThatOthersDrewAreNotTheRuns(t *testing.T) {
	for cpus, want := range map[float64][]record.Coverage{
		0.3: {record.CoversServer, record.CoversStorage, record.CoversServerAndStorage},
		4:   {record.CoversStorage},
	} {
		watts := new(record.Watts(100))
		step := record.Step{
			Others: []record.Interference{{Host: "h", CPUs: cpus}, {Host: "client", CPUs: 9}},
			Usage:  []record.Usage{{Host: "h", CPUs: 2}},
			Power: &record.Power{
				Meters: []record.Draw{{Covers: record.CoversServer, Host: "qemu:///system", Watts: watts}, {Covers: record.CoversStorage, Watts: watts}},
				Sums: []record.Draw{
					{Covers: record.CoversServer, Watts: watts}, {Covers: record.CoversStorage, Watts: watts}, {Covers: record.CoversServerAndStorage, Watts: watts},
				},
			},
		}
		withdrawOthersWatts(&step, map[string]string{"qemu:///system": "h"})
		var got []record.Coverage
		for _, m := range powerMetrics(step) {
			got = append(got, m.Of.Covers)
		}
		if !slices.Equal(got, want) {
			t.Errorf("beside %v CPUs of others, there are watts for %v", cpus, got)
		}
	}
}
