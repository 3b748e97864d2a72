package power

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type testZone struct {
	folder, name string
	watts, limit float64
}

// powercap lays a tree out as Linux does, with each zone both flat and within its parent. The counters move when they are read.
func powercap(t *testing.T, before func(time.Duration), zones ...testZone) bench {
	root, began := filepath.Join(t.TempDir(), "[cap]"), time.Now()
	each := func(file string, content func(testZone) string) {
		for _, z := range zones {
			write(t, filepath.Join(root, z.folder, file), content(z)+"\n")
			if z.folder != filepath.Base(z.folder) {
				write(t, filepath.Join(root, filepath.Base(z.folder), file), content(z)+"\n")
			}
		}
	}
	each("name", func(z testZone) string { return z.name })
	each("max_energy_range_uj", func(z testZone) string { return fmt.Sprint(int64(z.limit * 1e6)) })
	b, err := tryOpen(t, openTimeout, func(ctx context.Context, patterns ...string) (map[string]string, error) {
		before(time.Since(began))
		each("energy_uj", func(z testZone) string {
			return fmt.Sprint(int64(z.watts*time.Since(began).Seconds()*1e6) % int64(z.limit*1e6))
		})
		return localFiles(ctx, patterns...)
	}, fmt.Sprintf("kind: rapl, root: %q", root))
	if err != nil || b.warnings != "" {
		t.Fatal(err, b.warnings)
	}
	return b
}

func promptly(time.Duration) {}

func TestRAPLWraps(t *testing.T) {
	for _, limit := range []float64{50, 100, 130, 262143} {
		synctest.Test(t, func(t *testing.T) {
			b := powercap(t, promptly, testZone{"intel-rapl:0", "package-0", 100, limit})
			wantWatts(t, b.step(0, 4*time.Second), 100)
			time.Sleep(time.Hour)
			wantWatts(t, b.step(0, 3*time.Second), 100)
		})
	}
}

func TestRAPLCountsPackagesAndMemoryOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantWatts(t, powercap(t, promptly,
			testZone{"intel-rapl:0", "package-0", 100, 900}, testZone{"intel-rapl:0/intel-rapl:0:0", "core", 70, 900},
			testZone{"intel-rapl:0/intel-rapl:0:1", "uncore", 9, 900}, testZone{"intel-rapl:0/intel-rapl:0:2", "dram", 20, 130},
			testZone{"intel-rapl:1", "package-1", 80, 500}, testZone{"intel-rapl:1/intel-rapl:1:0", "dram", 0, 130},
			testZone{"intel-rapl:2", "psys", 400, 900}, testZone{"intel-rapl-mmio:0", "package-0", 100, 900},
		).step(time.Second, 9*time.Second), 200)
	})
}

func TestRAPLGivesNoWrongNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stall := func(at time.Duration) {
			if at >= 2*time.Second && at < 3*time.Second {
				time.Sleep(1200 * time.Millisecond)
			}
		}
		zone := testZone{"intel-rapl:0", "package-0", 100, 100}
		wantAbsent(t, powercap(t, stall, zone).step(0, 5*time.Second), "a wrap may have been missed")
		wantAbsent(t, powercap(t, promptly, zone, testZone{"intel-rapl:1", "package-1", 0, 100}).step(0, 3*time.Second), "package-1 stood still")
	})
}

func TestRAPLMistakes(t *testing.T) {
	root := t.TempDir()
	meter := "kind: rapl, root: " + root
	refused(t, meter, "no RAPL zone")
	write(t, root+"/intel-rapl:0/name", "package-0\n")
	refused(t, meter, "max_energy_range_uj")
	write(t, root+"/intel-rapl:0/max_energy_range_uj", "1000000\n")
	refused(t, meter, "energy_uj is missing")
	write(t, root+"/intel-rapl:0/energy_uj", "4294967295\n")
	if b := open(t, meter); !strings.Contains(b.warnings, "no count within its range") {
		t.Errorf("the warnings are %q", b.warnings)
	}
	forbidden := func(context.Context, ...string) (map[string]string, error) { return nil, fs.ErrPermission }
	if _, err := tryOpen(t, openTimeout, forbidden, meter); err == nil || !strings.Contains(err.Error(), "only root") {
		t.Errorf("without permission: %v", err)
	}
}
