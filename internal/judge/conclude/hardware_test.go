package conclude

import (
	"strings"
	"testing"

	"tilemark/internal/record"
)

func onHardware(cpus int, placement *record.Placement) record.Step {
	return record.Step{
		Verdict: record.Pass, Scale: record.Scale{CPUs: cpus}, Metrics: []record.Metric{{Name: record.Throughput, Value: 100}},
		Usage:    []record.Usage{{Host: "h", CPUs: 1, CPULimit: float64(cpus), Placement: placement}},
		Counters: []record.Counters{{Kind: record.OfHost, Name: "h", Values: values{record.AllCPUs: 8, record.AllCores: 4}}},
	}
}

func TestASizeOnWorseHardwareHasNoScalingEfficiency(t *testing.T) {
	smallest := onHardware(1, &record.Placement{Threads: 1, Cores: 1, CoreKind: record.PerformanceCores})
	for name, c := range map[string]struct {
		step record.Step
		has  bool
	}{
		"two cores":             {onHardware(2, &record.Placement{Threads: 2, Cores: 2}), true},
		"two threads of one":    {onHardware(2, &record.Placement{Threads: 2, Cores: 1}), false},
		"a core that is shared": {onHardware(2, &record.Placement{Threads: 2, Cores: 2, SharedCores: 1}), false},
		"an efficiency core":    {onHardware(2, &record.Placement{Threads: 2, Cores: 2, CoreKind: record.MixedCores}), false},
		"not pinned":            {onHardware(4, nil), true},
		"more than the cores":   {onHardware(6, nil), false},
	} {
		if _, has := withEarlier([]record.Step{smallest}, c.step).Metric(record.ScalingEfficiency); has != c.has {
			t.Errorf("%s: it has one: %v", name, has)
		}
	}
}

func TestServersOnWorseHardwareHaveNoScalingEfficiency(t *testing.T) {
	s := record.Summary{Variants: []record.Variant{{Name: "one", Servers: 1}, {Name: "two", Servers: 2}}}
	for i, v := range s.Variants {
		step := onHardware(v.Servers, &record.Placement{Threads: 1, Cores: 1, SharedCores: i})
		step.Variant = v.Name
		s.Steps = append(s.Steps, step)
		s.Metrics = append(s.Metrics, record.Metric{Name: "max_users", Of: record.Subject{Variant: v.Name}, Samples: []float64{100}})
	}
	if got, notes := scaleOut(s), notesOf(s); len(got) != 1 || len(notes) != 1 || !strings.HasPrefix(notes[0], "In two some") {
		t.Errorf("%+v, with the notes %q", got, notes)
	}
}
