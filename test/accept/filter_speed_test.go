//go:build accept

package accept

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"tilemark/internal/storage/iofilter/nbd"
)

// TestNullBesideNbdkit serves one file, from the page cache, by both. $TILEMARK_ACCEPT_FIO_TIME, such as 200ms, replaces the length of a turn.
func TestNullBesideNbdkit(t *testing.T) {
	const rounds = 5
	dir, turn := filterFolder(t), cmp.Or(os.Getenv("TILEMARK_ACCEPT_FIO_TIME"), "3s")
	if err := os.WriteFile(filepath.Join(dir, "disk"), filterNoise(1, 128<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	servers := []nbd.Address{startFilter(t, dir, []string{build(t)}, "--chain null").at, {Network: "unix", Address: filepath.Join(dir, "nbdkit")}}
	nbdkit := exec.CommandContext(t.Context(), "nbdkit", "--foreground", "--exit-with-parent", "--unix", servers[1].Address, "--pidfile", "ready", "file", "disk")
	nbdkit.Dir, nbdkit.Stderr = dir, t.Output()
	if err := nbdkit.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nbdkit.Wait() })
	eventually(t, "nbdkit listens", func() bool { _, err := os.Stat(filepath.Join(dir, "ready")); return err == nil })

	for _, pattern := range []string{"randread", "randwrite"} {
		for _, depth := range []int{1, 32} {
			var rates [2][]float64
			for round := range rounds {
				for _, server := range []int{round % 2, 1 - round%2} {
					reads, writes := fioOverNBD(t, dir, servers[server], fmt.Sprintf("--rw=%s --bs=4k --iodepth=%d --size=128m --time_based --runtime=%s", pattern, depth, turn))
					rates[server] = append(rates[server], reads.IOPS+writes.IOPS)
				}
			}
			slices.Sort(rates[0])
			slices.Sort(rates[1])
			ratio := rates[0][rounds/2] / rates[1][rounds/2]
			t.Logf("%s at depth %d: %.2f times nbdkit (ops/s: null %.0f, nbdkit %.0f)", pattern, depth, ratio, rates[0], rates[1])
			if rates[1][0] == 0 || ratio < 0.9 {
				t.Errorf("%s at depth %d: want at least 0.9", pattern, depth)
			}
		}
	}
}
