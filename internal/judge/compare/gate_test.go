package compare

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
)

func side(name string, metrics ...record.Metric) Side {
	return Side{Name: name, Summary: record.Summary{Metrics: metrics}}
}

func TestTheGate(t *testing.T) {
	steady, lower, doubtful := rate(100, 101, 99, 100), rate(90, 91, 89, 90), rate(88, 97, 90, 96)
	steps := func(verdicts ...record.Verdict) (steps []record.Step) {
		for _, verdict := range verdicts {
			steps = append(steps, record.Step{Load: record.Load{Users: 5}, Verdict: verdict})
		}
		return steps
	}
	padding := func(s *Side) {
		for i := range 20 {
			m := steady
			m.Name = fmt.Sprint("m", i)
			s.Metrics = append(s.Metrics, m)
		}
	}
	for name, c := range map[string]struct {
		candidate record.Metric
		change    func(base, candidate *Side)
		want      record.Verdict
		reason    string
	}{
		"same":             {steady, nil, record.Pass, "ruled out for every"},
		"much better":      {rate(150, 190, 130), nil, record.Pass, "ruled out for every"},
		"worse":            {lower, nil, record.Fail, "Worse by more than 5%: 1 of 1"},
		"near the margin":  {rate(95, 97, 95, 96), nil, record.Invalid, "not ruled out"},
		"one repeat":       {rate(100), nil, record.Invalid, "not ruled out"},
		"doubtful alone":   {doubtful, nil, record.Fail, "Worse"},
		"doubtful of many": {doubtful, func(a, b *Side) { padding(a); padding(b) }, record.Invalid, "1 of 21"},
		"sure of many":     {lower, func(a, b *Side) { padding(a); padding(b) }, record.Fail, "1 of 21"},
		"no headline":      {lower, func(a, b *Side) { a.Metrics[0].Headline, b.Metrics[0].Headline = false, false }, record.Invalid, "no headline"},
		"missing figure":   {steady, func(a, _ *Side) { padding(a) }, record.Invalid, "b lacks headline figures"},
		"new miss": {steady, func(a, b *Side) {
			a.Steps, b.Steps = steps(record.Pass, record.Pass), steps(record.Pass, record.Fail)
		}, record.Fail, "b missed its limits at 5 users in 1 of 2 repeats"},
		"old miss":           {steady, func(a, b *Side) { a.Steps, b.Steps = steps(record.Fail), steps(record.Fail) }, record.Pass, ""},
		"miss without steps": {steady, func(a, b *Side) { a.Verdict, b.Verdict = record.Pass, record.Fail }, record.Fail, "missed its limits"},
		"failed probe": {steady, func(a, b *Side) {
			a.Steps, b.Steps = steps(record.Pass), steps(record.Fail)
			b.Steps[0].Purpose = record.Probe
		}, record.Pass, ""},
		"miss on a curve": {steady, func(a, b *Side) {
			a.Steps, b.Steps = steps(record.Pass), steps(record.Fail)
			a.Steps[0].Purpose, b.Steps[0].Purpose = record.Fixed, record.Fixed
			a.Metrics = append(a.Metrics, record.Metric{Name: "max_users", Value: 5})
		}, record.Fail, "b missed its limits at 5 users"},
		"other users": {steady, func(a, b *Side) {
			a.Setup.Instances, b.Setup.Instances = []record.Instance{{Settings: "think 500ms"}}, []record.Instance{{Settings: "think 0s"}}
			b.Labels = []record.Label{record.ChangedWorkload}
		}, record.Invalid, `"think 500ms" and "think 0s"`},
		"relaxed limits":             {steady, func(a, b *Side) { a.Setup.Version, b.Setup.Version, b.Setup.Relax = "1", "1", 10 }, record.Invalid, "relax is 1 and 10"},
		"repeats without the figure": {steady, func(_, b *Side) { b.Repeats = slices.Repeat([]record.Repeat{{Complete: true}}, 6) }, record.Invalid, "from 2 of its 6 repeats"},
		"never any lost": {rate(0, 0, 0), func(a, b *Side) {
			b.Metrics[0].Better = record.Lower
			a.Metrics = b.Metrics
		}, record.Pass, ""},
		"never any served": {rate(0, 0, 0), func(a, b *Side) { a.Metrics = b.Metrics }, record.Invalid, "not ruled out"},
		"partial":          {lower, func(_, b *Side) { b.Partial = true }, record.Invalid, "b has not finished"},
		"invalid":          {steady, func(a, _ *Side) { a.Verdict = record.Invalid }, record.Invalid, "invalid"},
		"at least":         {steady, func(a, _ *Side) { a.Metrics[0].AtLeast = true }, record.Invalid, "lower bound"},
		"profile":          {steady, func(a, b *Side) { a.Setup.Profile, b.Setup.Profile = record.Quick, record.Standard }, record.Invalid, "profile is quick and standard"},
		"simulated": {steady, func(a, b *Side) {
			a.Setup.Hosts, b.Setup.Hosts = []record.Host{{}}, []record.Host{{Simulated: true}}
		}, record.Invalid, "platform is real and simulated"},
		"version": {steady, func(a, b *Side) {
			a.Setup.Instances, b.Setup.Instances = []record.Instance{{Workload: "w", Version: 1}}, []record.Instance{{Workload: "w", Version: 2}}
		}, record.Invalid, "w version 1 and w version 2"},
		"coarse search":   {rate(100, 100, 100), func(a, _ *Side) { a.Search = &record.Search{Resolution: 0.2} }, record.Invalid, "not ruled out"},
		"one load thrice": {rate(100), func(_, b *Side) { b.Metrics = slices.Repeat(b.Metrics, 3) }, record.Invalid, "not ruled out"},
	} {
		base, candidate := side("a", steady), side("b", c.candidate)
		if c.change != nil {
			c.change(&base, &candidate)
		}
		if gate := Runs(base, candidate, 0.05).Gate; gate.Verdict != c.want || !strings.Contains(strings.Join(gate.Reasons, " "), c.reason) {
			t.Errorf("%s: %+v", name, gate)
		}
	}
}

func TestUnknownKeysOfASubjectKeepFiguresApart(t *testing.T) {
	read := func(text string) (s Side) {
		if err := json.Unmarshal([]byte(text), &s.Metrics); err != nil {
			t.Fatal(err)
		}
		return s
	}
	c := Runs(read(`[{"of": {"users": 2, "depth": 1, "b": "x"}, "value": 1}, {"of": {"depth": 32}, "value": 2}]`),
		read(`[{"of": {"depth": 32}, "value": 20}, {"of": {"b": "x", "depth": 1, "users": 2}, "value": 10}]`), 0.05)
	of, _ := json.Marshal([]record.Subject{c.Rows[0].Of, c.Rows[1].Of})
	if c.Rows[0].Candidate != 10 || c.Rows[1].Candidate != 20 || string(of) != `[{"users":2,"b":"x","depth":1},{"depth":32}]` {
		t.Errorf("%+v, %s", c.Rows, of)
	}
}

func TestDifferencesThatAVariantDidNotAskForAreMarked(t *testing.T) {
	setup := func(platform, fio string, n record.Node) record.Setup {
		n.Role = "server"
		return record.Setup{Platform: platform, Tools: map[string]string{"fio": fio}, Nodes: []record.Node{n, n}}
	}
	s := Variants(record.Summary{Variants: []record.Variant{
		{Name: "a", Setup: setup("local", "3.33", record.Node{CPUs: 1, Pinned: true})},
		{Name: "b", Sets: []string{"platform.kind", "nodes.server.cpus"}, Setup: setup("docker", "3.16", record.Node{CPUs: 2, Yields: true})},
	}}, 0.05)
	var got []string
	for _, d := range s.Differences {
		got = append(got, fmt.Sprintf("%s: %s, %s, %v", d.What, d.Baseline, d.Candidate, d.Varied))
	}
	if want := []string{
		"node server: CPUs: 1, 2, true", "node server: pinning: pinned, not pinned, false", "node server: priority: normal, lowered, false",
		"platform: local, docker, true", "version of fio: 3.33, 3.16, false",
	}; !slices.Equal(got, want) || s.Calibration != nil {
		t.Errorf("%q, %v", got, s.Calibration)
	}
}

func TestEqualVariantsCalibrate(t *testing.T) {
	a, b := rate(97, 103, 97, 103, 97, 103), rate(103, 97, 103, 97, 103, 97)
	a.Of.Variant, b.Of.Variant = "a", "b"
	c := Variants(record.Summary{Variants: []record.Variant{{Name: "a"}, {Name: "b"}}, Metrics: []record.Metric{a, b}}, 0.05).Calibration
	// The noise is 3% × sqrt(6/5), and 6 repeats resolve 2 × 2.228 × that × sqrt(2/6) in logarithms.
	if got := fmt.Sprintf("%.4f %d %.3f %v", c[0].Noise, c[0].Repeats, c[0].Resolves, c[0].Needs[2]); got != "0.0329 6 0.088 {0.05 16}" {
		t.Error(got)
	}
}
