package compare

import (
	"fmt"
	"slices"
	"testing"

	"tilemark/internal/record"
)

func TestANodesCoresAndSettingsAreCompared(t *testing.T) {
	setup := func(p record.Placement, diskIO, vhost string) record.Setup {
		settings := map[string]string{"disk_io": diskIO, "vhost": vhost, "cache": "none"}
		return record.Setup{Nodes: []record.Node{{Role: "store", Placement: &p, Settings: settings}}}
	}
	first := setup(record.Placement{CPUs: []int{2, 3}, Threads: 2, Cores: 2, NUMANodes: []int{0}}, "native", "true")
	alike := setup(record.Placement{CPUs: []int{6, 7}, Threads: 2, Cores: 2, NUMANodes: []int{1}}, "native", "true")
	apart := setup(record.Placement{Threads: 2, Cores: 2, NUMANodes: []int{0, 1}}, "native", "true")
	other := setup(record.Placement{Threads: 2, Cores: 1}, "threads", "false")
	s := Variants(record.Summary{Variants: []record.Variant{
		{Name: "a", Setup: first},
		{Name: "b", Setup: alike},
		{Name: "c", Setup: apart, Sets: []string{"platform.numa_nodes"}},
		{Name: "d", Setup: other, Sets: []string{"platform.inside.disk_io"}},
	}}, 0.05)
	var got []string
	for _, d := range s.Differences {
		got = append(got, fmt.Sprintf("%s %s: %s, %s, %v", d.Variant, d.What, d.Baseline, d.Candidate, d.Varied))
	}
	want := []string{
		"c node store: NUMA nodes: 1, 2, true",
		"d node store: cores: 2 threads of 2 cores, 2 threads of 1 core, false",
		"d node store: platform.disk_io: native, threads, true",
		"d node store: platform.vhost: true, false, false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}
