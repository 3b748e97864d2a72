package run_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
)

var update = flag.Bool("update", false, "write the golden files")

const (
	brief     = "timing={ramp: 1s, warmup: 1s, measure: 5s}"
	briefFind = "timing={ramp: 1s, warmup: 1s, measure: 5s, confirm: 8s}"
	metered   = "power={meters: [{kind: vsphere}]}"
)

// scenario is a built-in study, or else one of its own, with the platform that it runs on.
type scenario struct {
	study    string
	sets     []string
	env      map[string]string
	platform *fake.Platform
	// interrupt and kill name the call at which the run is interrupted, or a node is killed. It is then resumed.
	interrupt, kill string
}

// scenarios has a run of every mode.
func scenarios() map[string]scenario {
	virtual := func(capacity float64) *fake.Platform { return &fake.Platform{Virtual: true, Capacity: capacity} }
	return map[string]scenario{
		"fixed":       {study: "auction", sets: []string{"load={users: [100, 900]}", brief}, platform: &fake.Platform{Capacity: 500}},
		"search":      {study: "auction", sets: []string{briefFind}, platform: &fake.Platform{Capacity: 1500}},
		"split":       {study: "social", sets: []string{"load={users: 50}", brief, "drivers={kind: local}"}},
		"two-drivers": {study: "social", sets: []string{"load={users: 50}", brief, "drivers={kind: platform, count: 2}"}},
		"no-nodes":    {study: "http", sets: []string{"workload={kind: http, url: 'http://192.0.2.1/'}", "load={rate: 50}", brief}},
		"path":        {study: "auction", sets: []string{"load={path: [{users: 30, for: 10s}, {users: 90, for: 20s}]}"}},
		"scale-up":    {study: "scale-up", sets: []string{"scale={cpus: [1, 2]}", brief}},
		"instances":   {study: "scale-up", sets: []string{"scale={instances: [1, 2, 4]}", brief}, platform: &fake.Platform{Room: 3}},
		"tenants":     {study: "tenants", sets: []string{"repeat=1", brief}},
		"passes":      {study: "desktop", sets: []string{"load={users: 2}"}},
		"tiles":       {study: "tiles", sets: []string{briefFind}, platform: &fake.Platform{Room: 12}},
		"addresses":   {study: "tiles", sets: []string{"load={find: tiles, to: 2}", briefFind}, platform: &fake.Platform{Virtual: true, Addresses: 10}},
		"lanes":       {study: "tiles", sets: []string{"load={tiles: 1}", "timing={ramp: 1s, warmup: 1s, measure: 3s}"}, platform: virtual(0)},
		"jobs":        {study: "micro", sets: []string{"workload.tests=[cpu, web]", brief}},
		"sweep":       {study: "storage", sets: []string{"workload={kind: storage, workers: [1, 2]}", brief}, platform: virtual(0)},
		"failover":    {study: "failover", sets: []string{"load={users: [300, 60]}", "timing.measure=30s", "failover.at=5s"}},
		"eviction":    {study: "failover", sets: []string{"timing.measure=30s", "failover={node: auction-app-2, evict: true}"}, platform: virtual(0)},
		"floating":    {study: "failover", sets: []string{"nodes.auction-balancer.count=2", "failover.node=auction-balancer-1"}},
		"elastic":     {study: "elastic", sets: []string{"load={users: 90}", "timing.measure=30s", "elastic.cpu.max_count=3"}},
		"resizing":    {study: "elastic", sets: []string{"elastic={schedule: [{at: 10s, count: 3}, {at: 30s, count: 2}]}"}},
		"scale-out":   {study: "scale-out", sets: []string{"repeat=1", "load={find: users, from: 200, to: 200}", briefFind}},
		"repeats":     {study: "store", sets: []string{"load={users: 10}", "repeat=2", brief}},
		"curve": {
			study: "power-curve", platform: virtual(1200),
			sets: []string{metered, "repeat=2", "load.curve=[100%, 50%]", "timing={measure: 40s, confirm: 60s}"},
		},
		"idle-power":  {study: "store", sets: []string{metered, "load={users: 10}", "timing.measure=60s"}, platform: virtual(0)},
		"interleaved": {study: "store", sets: []string{"load={users: [10, 20]}", "repeat=2", brief, twoVariants}},
		"commands": {study: "store", sets: []string{
			"load={users: 10}", "repeat=1", brief, "variants=[{name: a}, {name: b, before: ['true'], after: ['true']}]",
		}},
		"resumed-search": {
			study: "auction", sets: []string{briefFind}, platform: &fake.Platform{Capacity: 1500},
			interrupt: "auction-1: prepare auction-1 for 2,000 users",
		},
		"resumed-rounds": {
			study: "store", sets: []string{"load={users: [10, 20]}", "repeat=2", brief},
			interrupt: "store-1: prepare store-1 for 20 users",
		},
		"dead-node": {study: "store", sets: []string{"load={users: 10}", brief}, kill: "store-1: count"},
	}
}

// play runs a scenario to its end, and returns all that it did and gave.
func (s scenario) play(t *testing.T) (log string, b *bench) {
	b = newBench(t, cmp.Or(s.platform, &fake.Platform{}), s.study, s.sets...)
	b.env = s.env
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var disturbed atomic.Bool
	b.platform.Before = func(call string) error {
		switch {
		case call == s.interrupt && disturbed.CompareAndSwap(false, true):
			cancel()
		case call == s.kill && disturbed.CompareAndSwap(false, true):
			time.AfterFunc(3*time.Second, func() { b.platform.Kill("store-1") })
		}
		return nil
	}
	summary, err := b.run(ctx)
	if s.interrupt != "" || s.kill != "" {
		b.display.say("ended with: %v", err)
		summary, err = b.resume(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	b.expectNothingLeft()
	b.expectToVerify()
	return describeCalls(b.platform.Log()) + "\n" + b.display.String() + "\n" + describeSummary(summary) + "\n" + describeFolder(t, b.dir), b
}

func TestEveryModeGivesItsGoldenRun(t *testing.T) {
	for name, s := range scenarios() {
		inSimulatedTime(t, name, func(t *testing.T) {
			got, b := s.play(t)
			if keep := os.Getenv("KEEP_RUNS"); keep != "" {
				_ = os.CopyFS(filepath.Join(keep, name), os.DirFS(b.dir))
			}
			file := filepath.Join("testdata", name+".golden")
			if *update {
				must(t, os.WriteFile(file, []byte(got), 0o600))
			}
			want, err := os.ReadFile(file)
			must(t, err)
			if line, differs := firstDifference(got, string(want)); differs {
				t.Errorf("%s differs at %s\nIf that is meant, run this test with -update.", file, line)
			}
		})
	}
}

func firstDifference(got, want string) (string, bool) {
	gotLines, wantLines := strings.Split(got+"\n(the end)", "\n"), strings.Split(want+"\n(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			return fmt.Sprintf("line %d:\n got %s\nwant %s", i+1, gotLines[i], wantLines[i]), true
		}
	}
	return "", false
}

// describeCalls gives a line to each moment. Calls at one moment may come in any order, so they are sorted.
func describeCalls(calls []fake.Call) string {
	var text strings.Builder
	// Whether these are made can depend on which of two events at one moment comes first. A cut shows in the time of the audit.
	calls = slices.DeleteFunc(calls, func(c fake.Call) bool {
		return c.Text == "renew" || strings.HasPrefix(c.Text, "inspect") ||
			strings.HasSuffix(c.Text, ": count") || strings.HasSuffix(c.Text, ": cut")
	})
	slices.SortStableFunc(calls, func(a, b fake.Call) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Text, b.Text)) })
	for i, call := range calls {
		if i == 0 || call.At != calls[i-1].At {
			fmt.Fprintf(&text, "%v\n", call.At)
		}
		fmt.Fprintf(&text, "  %s\n", strings.TrimSpace(call.Text))
	}
	return text.String()
}

func describeSummary(s record.Summary) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, labelled %v\n", s.Verdict, s.Labels)
	for _, sentence := range slices.Concat(s.Reasons, s.Notes) {
		fmt.Fprintf(&text, "%.300s\n", sentence)
	}
	for _, m := range s.Metrics {
		if m.Headline {
			fmt.Fprintf(&text, "%s = %.4g %s, at least: %v, of %s\n", m.Name, m.Value, m.Unit, m.AtLeast, jsonOf(m.Of))
		}
		if low, high, ok := m.Ends(); ok {
			fmt.Fprintf(&text, "another run's %s: %.4g to %.4g\n", m.Name, low, high)
		}
	}
	for _, n := range s.Setup.Nodes {
		fmt.Fprintf(&text, "%s on %s\n", n.Name, n.Host)
	}
	return text.String()
}

// describeFolder lists the files of each folder on a line.
func describeFolder(t *testing.T, dir string) string {
	var text strings.Builder
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		entries, err := os.ReadDir(filepath.Join(dir, path))
		var names []string
		for _, file := range entries {
			if !file.IsDir() {
				names = append(names, file.Name())
			}
		}
		// The other steps' folders are like the first.
		if names != nil && (filepath.Dir(path) != "steps" || path == "steps/001") {
			fmt.Fprintf(&text, "%s: %s\n", path, strings.Join(names, " "))
		}
		return err
	}))
	return text.String()
}
