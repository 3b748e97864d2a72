//go:build accept && linux

package accept

import (
	"cmp"
	"errors"
	"io"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/report"
	runs "tilemark/internal/run"
	"tilemark/internal/runfolder"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/tile"
)

// phases notes when each phase was first shown, and the CPU time of this process by then.
type phases struct {
	progress.Display
	began map[progress.Phase]time.Time
	spent map[progress.Phase]time.Duration
}

func consumed() (cpu time.Duration, peakBytes int64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for ourselves
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), usage.Maxrss << 10
}

func (p phases) Update(status progress.Status) {
	if p.began[status.Phase].IsZero() {
		p.began[status.Phase] = time.Now()
		p.spent[status.Phase], _ = consumed()
	}
	p.Display.Update(status)
}

// This process is the controller, and another holds all the agents.
func TestControllerOfAThousandNodes(t *testing.T) {
	source := study.Source{Name: "many", Text: []byte("workload: tile\nload: {tiles: 200}\ntiming: {measure: 60s}")}
	experiment, err := plan.Compile(source, study.Options{}, plan.Kinds{
		Workloads: []workload.Kind{tile.Kind()},
		Platforms: []platform.Kind{{Name: "local", Open: func(study.Section, []study.NodeSettings) platform.Platform { return simulate(t) }}},
	})
	folder, folderErr := runfolder.Create(outFolder(t))
	if err := errors.Join(err, folderErr); err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	seen := phases{progress.New(t.Output(), false, false), map[progress.Phase]time.Time{}, map[progress.Phase]time.Duration{}}
	summary, err := runs.New(t.Context(), experiment).Run(t.Context(), runs.Options{WatchController: true, Folder: folder, Display: seen})
	if err := cmp.Or(err, report.Write(io.Discard, read(t, folder.Dir()), report.HTML)); err != nil {
		t.Fatal(err)
	}
	created := seen.began[progress.Arriving].Sub(seen.began[progress.Provisioning]).Round(time.Second)
	share := float64(seen.spent[progress.Auditing]-seen.spent[progress.Measuring]) / float64(seen.began[progress.Auditing].Sub(seen.began[progress.Measuring]))
	throughput, _ := summary.Steps[0].Metric(record.Throughput)
	cpu, peak := consumed()
	t.Logf("RESULT %d nodes and drivers of a second each were ready in %v; under %.0f ops/s the controller took %.3f CPUs; with its report, %v and at most %d MB",
		len(summary.Setup.Nodes), created, throughput.Value, share, cpu.Round(100*time.Millisecond), peak/1e6)
	if created > 200*time.Second || throughput.Value < 200*400 || share > 0.1 || peak > 500e6 {
		t.Error("that is not parallel, not the load of 200 tiles, or over a tenth of a CPU or 500 MB")
	}
}
