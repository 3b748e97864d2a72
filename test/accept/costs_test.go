//go:build accept && linux

package accept

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// counters are the whole machine's, so nothing else may be running.
type counters struct {
	at                        time.Time
	written, flushes, network float64
}

func readCounters(t *testing.T, dir string) counters {
	t.Helper()
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		t.Fatal(err)
	}
	field := func(path string, n int) float64 {
		text, err := os.ReadFile(path)
		fields := strings.Fields(string(text))
		if err != nil || len(fields) <= n {
			t.Fatalf("%s lacks field %d: %v", path, n, err)
		}
		value, _ := strconv.ParseFloat(fields[n], 64)
		return value
	}
	const sector, sectorsWritten, flushesDone = 512, 6, 15
	disk := fmt.Sprintf("/sys/dev/block/%d:%d/", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	if _, err := os.Stat(disk + "partition"); err == nil {
		disk += "../" // flushes are counted only for a whole disk
	}
	return counters{time.Now(), sector * field(disk+"stat", sectorsWritten), field(disk+"stat", flushesDone), field("/sys/class/net/lo/statistics/tx_bytes", 0)}
}

// Each workload runs alone, at its load in a small tile.
func TestWorkloadCosts(t *testing.T) {
	const lead, window = 5, 40
	binary := build(t)
	costs := map[string][4]float64{}
	for _, w := range []struct{ name, users string }{{"auction", "500"}, {"store", "30"}, {"social", "400"}, {"mail", "1000"}} {
		r := start(t, []string{binary}, w.name, "--set", "load.users="+w.users, "--set", fmt.Sprintf("timing.measure=%ds", window))
		r.awaitSeconds(lead)
		before := readCounters(t, r.scratch)
		r.awaitSeconds(lead + window - 1) // the audit follows the last second
		after := readCounters(t, r.scratch)
		result, _ := r.end(0)
		step, seconds := result.Summary.Steps[0], after.at.Sub(before.at).Seconds()
		cost := [4]float64{
			usage(t, step, false).CPUs, (after.written - before.written) / 1e6 / seconds,
			(after.flushes - before.flushes) / seconds, (after.network - before.network) / 1e6 / seconds,
		}
		t.Logf("RESULT %s: %.3f CPUs, %.2f MB/s written, %.0f flushes a second, %.2f MB/s of network; %d MiB; the driver %.3f CPUs",
			w.name, cost[0], cost[1], cost[2], cost[3], usage(t, step, false).Memory>>20, usage(t, step, true).CPUs)
		for other, theirs := range costs {
			var furthest float64
			for i := range cost {
				furthest = max(furthest, math.Abs(math.Log2(cost[i]/theirs[i])))
			}
			if !(furthest >= 1) {
				t.Errorf("no cost of %s is twice or half that of %s", w.name, other)
			}
		}
		costs[w.name] = cost
	}
}
