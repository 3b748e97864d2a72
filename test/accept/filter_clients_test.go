//go:build accept

package accept

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func filterNoise(seed byte, size int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p)
	return p
}

func TestStandardClientsThroughEveryFilter(t *testing.T) {
	const size = 16 << 20
	binary := build(t)
	for name, args := range map[string]string{
		"null":          "--chain null",
		"write-through": "--chain cache",
		"write-back":    "--chain cache --set cache.mode=write-back",
		"mirror":        "--chain mirror",
		"shares":        "--chain shares",
		"delay":         "--chain delay --set delay.latency=200us",
		"all":           "--chain null,shares,mirror,cache,delay --set cache.mode=write-back --set delay.latency=200us --direct",
	} {
		t.Run(name, func(t *testing.T) {
			dir := filterFolder(t)
			s := startFilter(t, dir, []string{binary}, "--size 16MiB "+args)
			expect := func(file string, want []byte) {
				t.Helper()
				if found, err := os.ReadFile(filepath.Join(dir, file)); !bytes.Equal(found, want) {
					t.Fatalf("%s differs (%v)", file, err)
				}
			}
			reads, writes := fioOverNBD(t, dir, s.at, "--rw=randwrite --bsrange=512-128k --iodepth=16 --size=16m --fsync=64 --verify=crc32c --verify_fatal=1")
			if writes.Bytes < size/2 || reads.Bytes < size/2 {
				t.Errorf("fio wrote %d bytes, and verified %d", writes.Bytes, reads.Bytes)
			}
			// What one client writes, the other reads. Zeroes must replace what was there.
			var image []byte
			convert, nbdcopy := []string{"qemu-img", "convert", "-f", "raw", "-O", "raw"}, []string{"nbdcopy"}
			for i, clients := range [][2][]string{{append(convert, "-n"), nbdcopy}, {nbdcopy, convert}} {
				image = filterNoise(byte(i), size)
				clear(image[(1+4*i)<<20:][:2<<20])
				if err := os.WriteFile(filepath.Join(dir, "in"), image, 0o600); err != nil {
					t.Fatal(err)
				}
				runNBDClient(t, dir, append(clients[0], "in", s.at.String())...)
				runNBDClient(t, dir, append(clients[1], s.at.String(), "out")...)
				expect("out", image)
			}
			s.interrupt(130)
			if expect("disk", image); strings.Contains(args, "mirror") {
				expect("disk.mirror", image)
			}
		})
	}
}
