package conclude

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

type values = map[record.Counter]float64

func TestTheBottleneck(t *testing.T) {
	for name, c := range map[string]struct {
		cpus            float64
		db, guest, host values
		want            string
	}{
		"nothing":                            {0.3, values{record.Blocked: 0.2}, nil, nil, "no shortage"},
		"at its ceiling":                     {1.95, values{record.Blocked: 0.6}, nil, nil, "CPU of node db: it used 98% of its 2 CPUs"},
		"throttled in bursts":                {1, values{record.Throttled: 0.7}, nil, nil, "CPU of node db: it used 50% of its 2 CPUs, and ran out of its quota in 70%"},
		"crowded out":                        {0.2, values{record.WaitingThreads: 1.5}, nil, values{record.BusyCPUs: 8, record.AllCPUs: 8}, "CPU of host h: 8.00 of its 8 CPUs were busy; node db used 10% of its 2 CPUs, while on average 1.5 of its threads waited for a CPU. Larger nodes would not help"},
		"pinned beside others":               {0.2, values{record.WaitingThreads: 1.5}, nil, values{record.BusyCPUs: 2, record.AllCPUs: 8}, "The host has CPUs to spare, but not among those"},
		"a short wait on a full host":        {0.18, values{record.WaitingThreads: 0.4, record.Blocked: 0.6}, nil, values{record.BusyCPUs: 1.8, record.AllCPUs: 2}, "CPU of host h: 1.80 of its 2"},
		"at its ceiling with room beside it": {1.95, values{record.WaitingThreads: 9}, nil, values{record.BusyCPUs: 3, record.AllCPUs: 8}, "of its 2 CPUs. Give it more, with nodes.sql.cpus."},
		"at its ceiling on a full host":      {1.95, nil, nil, values{record.BusyCPUs: 7.9, record.AllCPUs: 8}, "would help only on a larger host"},
		"robbed":                             {0.5, nil, values{record.StolenCPUs: 1, record.BusyCPUs: 0.5}, nil, "CPU of host h: it took 1.00 CPUs from node db"},
		"on a slow disk":                     {0.1, values{record.Blocked: 0.9}, nil, values{record.WriteMillis: 40}, "disk of node db: it waited for a disk 90% of the time"},
		"paging":                             {0.1, values{record.Blocked: 0.9, record.MajorFaults: 900}, nil, nil, "memory of node db"},
		"on a full host":                     {0.5, nil, nil, values{record.BusyCPUs: 7.9, record.AllCPUs: 8}, "CPU of host h: 7.90 of its 8"},
		"behind a full link":                 {0.5, nil, nil, values{record.LinkBusy: 0.95}, "network of host h"},
		"a host half in use":                 {0.5, nil, nil, values{record.BusyCPUs: 4, record.AllCPUs: 8, record.LinkBusy: 0.6}, "no shortage"},
		"many busy threads too":              {1.2, values{record.WaitingThreads: 0.8}, nil, nil, "no shortage"},
	} {
		step := record.Step{
			Cause: &record.Cause{Instance: "shop", Rules: []record.Rule{record.LimitRule}},
			Usage: []record.Usage{
				{Node: "driver", Driver: true, CPUs: 1, CPULimit: 1}, {Node: "other", Instance: "mail", CPUs: 1, CPULimit: 1},
				{Node: "app", Instance: "shop", Host: "h", CPUs: 0.2, CPULimit: 1}, {Node: "db", Role: "sql", Instance: "shop", Host: "h", CPUs: c.cpus, CPULimit: 2},
			},
			Counters: []record.Counters{{Kind: record.OfNode, Name: "db", Values: c.db}, {Kind: record.OfGuest, Name: "db", Values: c.guest}, {Kind: record.OfHost, Name: "h", Values: c.host}},
		}
		if got := bottleneck(step); !strings.Contains(got.Sentence, c.want) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestMeansKeepToTheWindowAndWeighLatencyByItsRequests(t *testing.T) {
	got, _ := means(func(yield func(record.Counters, error) bool) {
		for at, v := range []values{
			{record.BusyCPUs: 9}, {record.BusyCPUs: 1, record.DiskReads: 90, record.ReadMillis: 1}, {record.BusyCPUs: 2, record.DiskReads: 10, record.ReadMillis: 11}, {record.BusyCPUs: 9},
		} {
			yield(record.Counters{Ended: float64(at + 1), Seconds: 1, Values: v}, nil)
		}
	}, time.Second, 2*time.Second)
	if v := got[0].Values; len(got) != 1 || got[0].Seconds != 2 || v[record.BusyCPUs] != 1.5 || v[record.ReadMillis] != 2 {
		t.Error(got)
	}
}

func TestPeakMemoryIsTheHighestWithinTheWindow(t *testing.T) {
	got, _ := means(func(yield func(record.Counters, error) bool) {
		for at, memory := range []float64{9, 5, 1, 9} {
			yield(record.Counters{Ended: float64(at + 1), Seconds: 1, Values: values{record.MemoryBytes: memory}}, nil)
		}
	}, time.Second, 2*time.Second)
	if v := got[0].Values; v[record.PeakMemory] != 5 || v[record.MemoryBytes] != 3 {
		t.Error(got)
	}
}

func TestACoarseSampleCountsOnlyIfTheWindowHoldsAllOfIt(t *testing.T) {
	got, _ := means(func(yield func(record.Counters, error) bool) {
		for i, ready := range []float64{9, 1, 9} {
			yield(record.Counters{Ended: float64(20 * (i + 1)), Seconds: 20, Values: values{record.ReadyCPUs: ready}, Coarse: true}, nil)
		}
	}, 5*time.Second, 50*time.Second)
	if len(got) != 1 || got[0].Values[record.ReadyCPUs] != 1 {
		t.Error(got)
	}
}

func TestTheHostOfAVMThatIsKeptWaitingIsTheBottleneck(t *testing.T) {
	got := bottleneck(record.Step{
		Cause: &record.Cause{Rules: []record.Rule{record.LimitRule}}, Usage: []record.Usage{{Node: "db", Host: "esx", CPUs: 0.5, CPULimit: 2}},
		Counters: []record.Counters{{Kind: record.OfVM, Name: "db", Values: values{record.ReadyCPUs: 1}}},
	})
	if !strings.Contains(got.Sentence, "CPU of host esx: it kept 1.00 CPUs of node db waiting") {
		t.Error(got)
	}
}

func TestProcessorsAloneGiveNoFigureForEachKilowatt(t *testing.T) {
	step := record.Step{Load: record.Load{Users: 500}, Verdict: record.Pass, Metrics: []record.Metric{{Name: record.Score, Value: 2}}}
	for covers, want := range map[record.Coverage][]float64{record.CoversCPU: {250}, record.CoversStorage: {250}, record.CoversServer: {250, 8, 2000}} {
		step.Power = &record.Power{Sums: []record.Draw{{Covers: covers, Watts: new(record.Watts(250))}}}
		var got []float64
		for _, m := range powerMetrics(step) {
			got = append(got, m.Value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v", covers, got)
		}
	}
}

func TestDepartures(t *testing.T) {
	system := func(state string) record.System {
		return record.System{Mitigations: map[string]string{"l1tf": "Not affected", "mds": state}}
	}
	for want, change := range map[string]func(*record.Summary){
		"":             func(s *record.Summary) { s.Labels = []record.Label{record.Resumed, record.DriverSharedMachine} },
		"emulated":     func(s *record.Summary) { s.Labels = []record.Label{record.Emulated} },
		"the limits":   func(s *record.Summary) { s.Labels = []record.Label{record.ChangedLimits} },
		"not finished": func(s *record.Summary) { s.Complete = false },
		"does not say": func(s *record.Summary) { s.Setup.Hosts[0].System = nil },
		"Host h leaves side channels unmitigated: mds.": func(s *record.Summary) {
			s.Setup.Hosts[0].System = new(system("Mitigation: Clear CPU buffers; SMT vulnerable"))
		},
		"The guest of db leaves": func(s *record.Summary) {
			s.Variants = []record.Variant{{Setup: record.Setup{Guests: []record.Guest{{Role: "db", System: system("Vulnerable")}}}}}
		},
	} {
		s := record.Summary{Complete: true, Setup: record.Setup{Hosts: []record.Host{{Name: "h", System: new(system("Mitigation: Clear CPU buffers"))}}}}
		change(&s)
		if got := strings.Join(Departures(s), " "); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACurveKeepsTheInvalidReasonsOfItsSearch(t *testing.T) {
	step := func(number int, purpose record.Purpose, users int, verdict record.Verdict) record.Step {
		return record.Step{Number: number, Purpose: purpose, Load: record.Load{Users: users}, Verdict: verdict, Reasons: []string{"Because."}}
	}
	for above, want := range map[record.Verdict]record.Verdict{record.Fail: record.Pass, record.Invalid: record.Invalid} {
		s := record.Summary{Search: &record.Search{Axis: record.Users, Plan: record.SearchPlan{Start: 100, Lowest: 10, Resolution: 0.05, Confirmations: 1}}}
		for next, _ := Next(s); !next.Done; next, _ = Next(s) {
			s.Steps = append(s.Steps, step(len(s.Steps)+1, next.Purpose, int(next.Load), map[bool]record.Verdict{true: record.Pass, false: above}[next.Load <= 150]))
		}
		s.Curve, s.Search, s.Complete = Curve(s, *s.Search), nil, true
		s.Steps = append(s.Steps, step(98, record.Fixed, s.Curve.Maximum.Users, record.Fail), step(99, record.Fixed, 70, record.Pass))
		if Repeat(&s); s.Verdict != want || strings.Contains(s.Reasons[0], "Not conclusive") != (want == record.Invalid) {
			t.Errorf("with %s above the maximum: %s %q", above, s.Verdict, s.Reasons)
		}
	}
}

func TestCPUPerOperationNeedsEveryNode(t *testing.T) {
	step := record.Step{
		Metrics:  []record.Metric{{Name: record.Throughput, Value: 100}},
		Counters: []record.Counters{{Kind: record.OfNode, Name: "app-1"}, {Kind: record.OfNode, Name: "db-1"}},
		Usage:    []record.Usage{{Node: "app-1", CPUs: 0.5}, {Node: "db-1", CPUs: 1}},
	}
	if got := cpuPerOperation(step); len(got) != 1 || got[0].Value != 15 {
		t.Errorf("of both nodes: %+v", got)
	}
	if step.Usage = step.Usage[:1]; cpuPerOperation(step) != nil {
		t.Error("one node's CPU time stands for both")
	}
}

func TestScalingOutHasASampleForEachRepeat(t *testing.T) {
	maximum := func(variant string, samples ...float64) record.Metric {
		return record.Metric{Name: "max_users", Of: record.Subject{Variant: variant}, Value: record.Mean(samples), Samples: samples}
	}
	got := scaleOut(record.Summary{
		Variants: []record.Variant{{Name: "one", Servers: 1}, {Name: "two", Servers: 2}},
		Metrics:  []record.Metric{maximum("one", 90, 110), maximum("two", 100, 200)},
	})
	if len(got) != 2 || got[1].Value != 0.75 || !slices.Equal(got[1].Samples, []float64{0.5, 1}) {
		t.Errorf("%+v", got)
	}
}

func TestASizeThatTheDriversCrowdedHasNoScalingEfficiency(t *testing.T) {
	sized := func(cpus int, used float64, driverHost string) record.Step {
		return record.Step{
			Verdict: record.Pass, Scale: record.Scale{CPUs: cpus}, Metrics: []record.Metric{{Name: record.Throughput, Value: 100 * used}},
			Usage:    []record.Usage{{Host: "h", CPUs: used, CPULimit: float64(cpus)}, {Driver: true, Host: driverHost, CPUs: used / 3}},
			Counters: []record.Counters{{Kind: record.OfHost, Name: "h", Values: values{record.AllCPUs: 4}}},
		}
	}
	for name, c := range map[string]struct {
		step record.Step
		has  bool
	}{
		"room for both":          {sized(2, 2, "h"), true},
		"crowded":                {sized(4, 3, "h"), false},
		"drivers elsewhere":      {sized(4, 4, "client"), true},
		"poor scaling with room": {sized(4, 1.5, "h"), true},
	} {
		if _, has := withEarlier([]record.Step{sized(1, 1, "h")}, c.step).Metric(record.ScalingEfficiency); has != c.has {
			t.Errorf("%s: it has one: %v", name, has)
		}
	}
}
