package run_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"tilemark/internal/action/change"
	"tilemark/internal/action/lanes"
	"tilemark/internal/judge/verify"
	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/run"
	"tilemark/internal/runfolder"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/desktop"
	"tilemark/internal/workload/http"
	"tilemark/internal/workload/micro"
	"tilemark/internal/workload/social"
	"tilemark/internal/workload/storage"
	"tilemark/internal/workload/store"
	"tilemark/internal/workload/tile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func jsonOf(subject record.Subject) string {
	text, _ := json.Marshal(subject)
	return string(text)
}

func inSimulatedTime(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

// bench is a study, its fake platform and its run folder.
type bench struct {
	t        *testing.T
	platform *fake.Platform
	// drivers holds them if the study gives them a platform of their own.
	drivers *fake.Platform
	study   string
	sets    []string
	// kinds are workloads in place of the real ones, and env holds the study's variables.
	kinds []workload.Kind
	env   map[string]string
	// actions are beside the real ones.
	actions []plan.ActionKind
	dir     string
	display *display
}

func newBench(t *testing.T, p *fake.Platform, builtin string, sets ...string) *bench {
	drivers := &fake.Platform{}
	t.Cleanup(p.Close)
	t.Cleanup(drivers.Close)
	sets = append([]string{"platform={kind: fake}", "drivers={kind: platform}"}, sets...)
	if builtin == "micro" || builtin == "storage" {
		sets = append(sets[:1], sets[2:]...)
	}
	return &bench{t: t, platform: p, drivers: drivers, study: builtin, sets: sets, dir: filepath.Join(t.TempDir(), "run"), display: &display{}}
}

func (b *bench) runner(ctx context.Context) *run.Runner {
	kinds := plan.Kinds{
		Actions:   []plan.ActionKind{change.Elastic(), change.Failover(), lanes.Kind()},
		Platforms: []platform.Kind{b.platform.Kind()},
		Drivers:   map[string]func(study.Drivers) platform.Platform{"local": func(study.Drivers) platform.Platform { return b.drivers }},
	}
	kinds.Workloads = b.kinds
	kinds.Actions = append(kinds.Actions, b.actions...)
	for _, kind := range []workload.Kind{
		auction.Kind(), store.Kind(), social.Kind(), tile.Kind(), desktop.Kind(), http.Kind(), micro.Kind(), storage.Kind(),
	} {
		kinds.Workloads = append(kinds.Workloads, fake.Workload(kind))
	}
	source, err := study.Locate(b.study)
	must(b.t, err)
	experiment, err := plan.Compile(source, study.Options{Sets: b.sets, LookupEnv: b.lookup}, kinds)
	must(b.t, err)
	return run.New(ctx, experiment)
}

func (b *bench) lookup(name string) (string, bool) {
	value, set := b.env[name]
	return value, set
}

func (b *bench) run(ctx context.Context) (record.Summary, error) {
	runner := b.runner(ctx)
	if err := runner.Preflight(ctx, b.display, false); err != nil {
		return record.Summary{}, err
	}
	folder, err := runfolder.Create(b.dir)
	must(b.t, err)
	defer folder.Close()
	return runner.Run(ctx, run.Options{Folder: folder, Display: b.display, Version: "test"})
}

func (b *bench) resume(ctx context.Context) (record.Summary, error) {
	runner := b.runner(ctx)
	folder, earlier, err := runfolder.Reopen(b.dir)
	must(b.t, err)
	defer folder.Close()
	if reason, err := runner.Mismatch(ctx, earlier); reason != "" || err != nil {
		b.t.Fatalf("it cannot be resumed: %s (%v)", reason, err)
	}
	must(b.t, runner.Preflight(ctx, b.display, true))
	return runner.Run(ctx, run.Options{Folder: folder, Display: b.display, Version: "test", Earlier: &earlier.Summary})
}

func (b *bench) expectNothingLeft() {
	b.t.Helper()
	if left := append(b.platform.Left(), b.drivers.Left()...); len(left) > 0 {
		b.t.Errorf("these are left: %v", left)
	}
}

func (b *bench) expectToVerify() {
	b.t.Helper()
	stored, err := runfolder.Read(b.dir)
	must(b.t, err)
	again, err := verify.Redraw(stored)
	must(b.t, err)
	if again.Verdict != stored.Summary.Verdict || describeSummary(again) != describeSummary(stored.Summary) {
		b.t.Errorf("the records give %v, and the summary %v", again.Verdict, stored.Summary.Verdict)
	}
}

// display keeps a line for each change of phase, each step and each warning.
type display struct {
	mu    sync.Mutex
	lines []string
}

func (d *display) say(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, fmt.Sprintf(format, args...))
}

func (d *display) Update(s progress.Status) {
	switch s.Phase {
	case progress.Ramping, progress.WarmingUp, progress.Measuring, progress.Draining:
		return // these are sampled, so a short one may be missed
	default:
		d.say("%s %v, %v left", s.Phase, s.Turn, s.Left)
	}
}

func (d *display) Finished(s record.Step) {
	d.say("step %d, %s %s%s at %v: %s %.100q", s.Number, s.Purpose, s.Job, s.Tenancy, s.Load, s.Verdict, s.Reasons[:min(1, len(s.Reasons))])
}

func (d *display) Warn(sentence string) { d.say("warning: %s", sentence) }

func (d *display) String() string { return strings.Join(d.lines, "\n") + "\n" }
