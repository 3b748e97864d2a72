//go:build accept

package accept

import (
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"tilemark/internal/record"
)

// realMaximum checks that a search ended on a failure of the application, and returns its maximum.
func realMaximum(t *testing.T, s record.Summary) float64 {
	t.Helper()
	above, _ := s.Step(s.Search.AboveStep)
	at, _ := s.Step(s.Search.MaximumStep)
	if s.Metrics[0].AtLeast || above.Verdict != record.Fail {
		t.Fatalf("no real maximum: %q", s.Reasons)
	}
	application, driver := usage(t, above, false), usage(t, above, true)
	t.Logf("RESULT maximum %v; at %v %s broke, with the application at %.2f CPUs, the driver at %.2f and its lag at %v",
		at.Load, above.Load, above.Cause.Operation, application.CPUs, driver.CPUs, *above.DriverLagP99)
	t.Logf("RESULT at the maximum a user-second takes %.0f µs of the driver's CPU and %.0f µs of the application's; a user takes %.0f KB in the driver",
		usage(t, at, true).CPUs*1e6/at.Amount(), usage(t, at, false).CPUs*1e6/at.Amount(), float64(usage(t, at, true).Memory)/1000/at.Amount())
	if application.CPUs < 0.9*application.CPULimit {
		t.Error("the step above the maximum failed with CPU to spare")
	}
	return s.Metrics[0].Value
}

// searches runs some searches in a row. It checks that they usually take no longer than a time,
// and that four in five of their ranges hold the median of their maxima.
func searches(t *testing.T, n int, usual time.Duration, args ...string) {
	t.Helper()
	binary := build(t)
	var maxima, seconds []float64
	var ranges []record.Range
	for range n {
		r, took := run(t, binary, 0, args...)
		s := r.Summary
		maxima, seconds = append(maxima, realMaximum(t, s)), append(seconds, took.Seconds())
		ranges = append(ranges, s.Metrics[0].Range)
		low, high, ok := s.Metrics[0].Ends()
		if !ok {
			t.Fatal("the maximum has no range")
		}
		var confirming, probing float64
		for _, step := range s.Steps {
			if step.Purpose == record.Confirm {
				confirming += step.Seconds
			} else {
				probing += step.Seconds
			}
		}
		t.Logf("RESULT its range is %.0f to %.0f; %d steps took %v, with %.0f s in probes' windows and %.0f s in confirming ones",
			low, high, len(s.Steps), took, probing, confirming)
	}
	t.Logf("RESULT %v differ by %.1f%%", maxima, 100*(slices.Max(maxima)/slices.Min(maxima)-1))
	middle, held := medianOf(maxima), 0
	for _, r := range ranges {
		if *r.Low <= middle && middle <= *r.High {
			held++
		}
	}
	if t.Logf("RESULT %d of %d ranges hold the median, %v", held, n, middle); 5*held < 4*n {
		t.Error("that is under four in five")
	}
	took := medianOf(seconds)
	t.Logf("RESULT they took %.0f to %.0f s, and the median is %.0f s", slices.Min(seconds), slices.Max(seconds), took)
	if took > usual.Seconds() {
		t.Errorf("that is over %v", usual)
	}
}

func medianOf(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func TestAuctionQuickSearches(t *testing.T) { searches(t, 10, 2*time.Minute) }

func TestAuctionStandardSearches(t *testing.T) {
	searches(t, 5, 12*time.Minute, "--profile", "standard")
}

// Many short searches in turns, so that the machine's drift is in both sides.
func TestAuctionWithAFifthLessCPU(t *testing.T) {
	r, took := run(t, build(t), 0, append([]string{"auction"}, sets("repeat=8",
		"variants=[{name: whole, set: {nodes.auction.cpus: 1}}, {name: less, set: {nodes.auction.cpus: 0.8}}]")...)...)
	row := r.Summary.Comparisons[0]
	t.Logf("RESULT %s is %s: %.3f (%.3f to %.3f), in %v", row.Metric, row.Verdict, *row.Change, *row.Low, *row.High, took)
	if row.Verdict != record.Worse || *row.Change > -0.15 || *row.Change < -0.25 {
		t.Error("the maximum should fall by 15% to 25%")
	}
}

func TestAuctionInterrupted(t *testing.T) {
	r := start(t, []string{build(t)}, "--profile", "standard", "--set", "load.users=8000")
	r.awaitSeconds(20)
	sent := time.Now()
	if err := r.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	r.end(130)
	left, _ := os.ReadDir(r.scratch)
	t.Logf("RESULT ended %v after the interrupt, leaving %d files", time.Since(sent).Round(100*time.Millisecond), len(left))
	if time.Since(sent) > 10*time.Second || len(left) > 0 || r.agent("auction-1") != 0 {
		t.Error("that is too late, or not clean")
	}
}

func TestAuctionMix(t *testing.T) {
	r, _ := run(t, build(t), 0, "--set", "load.users=1000", "--set", "timing.measure=10m")
	step := r.Summary.Steps[0]
	var due float64
	first, last := minute(t, r, "auction", 5), minute(t, r, "auction", 545)
	var firstAll, lastAll float64
	for _, op := range step.Operations {
		if op.Share == nil {
			continue
		}
		expectShare(t, op)
		a, b := float64(first.Of(op.Name).Due()), float64(last.Of(op.Name).Due())
		if t.Logf("RESULT %-20s first minute %5.0f, last %5.0f", op.Name, a, b); math.Abs(a/b-1) > 0.2 {
			t.Errorf("%s drifts", op.Name)
		}
		due, firstAll, lastAll = due+float64(op.Due), firstAll+a, lastAll+b
	}
	rate := due / 1000 / step.Seconds
	t.Logf("RESULT %.4f operations a second for each user; %.4f in the first minute, %.4f in the last", rate, firstAll/60000, lastAll/60000)
	// A minute holds some 570 bids, each with 20 polls, so two minutes differ by 3% (one standard deviation) by chance.
	if math.Abs(rate/0.435-1) > 0.05 || math.Abs(firstAll/lastAll-1) > 0.08 {
		t.Error("the rate is off")
	}
}
