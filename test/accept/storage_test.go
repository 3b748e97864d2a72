//go:build accept && linux

package accept

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
)

var briefStorage = []string{"timing={warmup: 1s, measure: 2s}", "workload={kind: storage, file_size: 16MiB, max_warmup: 0}"}

func storage(settings ...string) []string {
	return append([]string{"storage"}, sets(slices.Concat(briefStorage, settings)...)...)
}

func metricWhere(t *testing.T, s record.Summary, name string, matches func(record.Subject) bool) record.Metric {
	t.Helper()
	i := slices.IndexFunc(s.Metrics, func(m record.Metric) bool { return m.Name == name && m.Of.Operation == "" && matches(m.Of) })
	if i < 0 {
		t.Fatalf("there is no such %s", name)
	}
	return s.Metrics[i]
}

func checksum(t *testing.T, path string) [sha256.Size]byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return sha256.Sum256(content)
}

// It needs root, for a loop device of its own.
func TestStorageOnARawDevice(t *testing.T) {
	binary, image, folder := build(t), filepath.Join(t.TempDir(), "image"), t.TempDir()
	tool(t, "mke2fs", "-q", "-t", "ext4", image, "32M")
	device := tool(t, "losetup", "--find", "--show", image)[0]
	t.Cleanup(func() { tool(t, "losetup", "--detach", device) })
	refused := func(code int, want string, wrapper []string, settings ...string) {
		t.Helper()
		before, words := checksum(t, device), slices.Concat(wrapper, []string{binary, "run", "--out", outFolder(t)}, storage(settings...))
		if said := command(t, words[0], code, words[1:]...); !strings.Contains(said, want) || checksum(t, device) != before {
			t.Errorf("%v: want %q, and no change", settings, want)
		}
	}
	aim := []string{"workload.target=" + device, "workload.destroy_data=" + device}
	refused(2, "did not create", nil, "workload.target="+image, "workload.destroy_data="+image)
	refused(2, "name it under destroy_data", nil, aim[0])
	refused(4, "ext4 file system", nil, aim...)
	refused(4, "mounted or in use", []string{"unshare", "--mount", "sh", "-c", `mount -o ro,noload "$0" "$1" && shift && exec "$@"`, device, folder}, aim...)
	tool(t, "wipefs", "--all", "--quiet", device)
	tool(t, "sh", "-c", `printf '\125\252' | dd of="$0" bs=1 seek=510 conv=fsync status=none`, device)
	refused(4, "partition table", nil, aim...)
	tool(t, "dd", "if=/dev/zero", "of="+device, "bs=1M", "count=32", "conv=fsync", "status=none")
	refused(4, "lower workload.file_size", nil, append(aim, "workload.file_size=30MiB")...)

	for _, filters := range []string{"[]", "[null]"} { // what the first leaves does not stop the second
		run(t, binary, 0, storage(append(aim, "workload.filters="+filters)...)...)
	}
	content, _ := os.ReadFile(image)
	for at := 0; at < len(content); at += 4096 {
		if ours := at >= 4<<20 && at < 20<<20; bytes.Equal(content[at:at+4096], make([]byte, 4096)) == ours {
			t.Fatalf("the block at %d is the wrong one of written and blank", at)
		}
	}
}

func TestStorageKilledWhilePreparing(t *testing.T) {
	binary, tools := build(t), t.TempDir()
	fio, _ := exec.LookPath("fio")
	// Before each job, this keeps the sum of the data, which a job of reads leaves as it is.
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --version ] || cksum <worker-1.data >>%s/sums\nexec %s \"$@\"\n", tools, fio)
	if err := os.WriteFile(filepath.Join(tools, "fio"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	study := storage("workload.file_size=2GiB", "workload.profile=max-iops", "timing.measure=10s")
	run(t, binary, 0, study...)

	killed := start(t, []string{binary}, study...)
	eventually(t, "the data is being written", func() bool {
		files, _ := filepath.Glob(killed.scratch + "/*/*/*/worker-1.data")
		return len(files) > 0 && exec.Command("cmp", "-s", "-n", "4096", files[0], "/dev/zero").Run() != nil
	})
	_, _ = killed.Process.Kill(), killed.Wait()
	if sums := tool(t, "cat", tools+"/sums"); len(sums) != 2 {
		t.Fatalf("it was killed too late: %v", sums)
	}
	t.Setenv("TMPDIR", killed.scratch)
	command(t, binary, 0, "run", "--resume", killed.out)
	if sums := tool(t, "cat", tools+"/sums"); len(sums) != 4 || !slices.Equal(sums[:2], sums[2:]) {
		t.Errorf("the data differs from that of a run that was left alone: %v", sums)
	}
}

func TestFlashCache(t *testing.T) {
	r, _ := run(t, build(t), 0, "flash-cache")
	expectLabels(t, r.Summary, record.Simulated)
	for _, variant := range []string{"write-through", "write-back"} {
		hits := metricWhere(t, r.Summary, record.CacheHitRate, func(of record.Subject) bool { return of.Variant == variant })
		if t.Logf("%s: hit rates %.3f", variant, hits.Samples); slices.Min(hits.Samples) < 0.8 {
			t.Errorf("%s hits too seldom", variant)
		}
	}
}

func TestStorageShares(t *testing.T) {
	r, _ := run(t, build(t), 0, "storage-shares")
	for _, c := range []struct {
		variant     string
		outstanding int
		ratio       float64
	}{{"equal", 64, 1}, {"two-to-one", 64, 2}, {"two-to-one", 2, 1}} {
		samples := func(name, instance string) []float64 {
			return metricWhere(t, r.Summary, name, func(of record.Subject) bool {
				return of.Variant == c.variant && of.Outstanding == c.outstanding && of.Instance == instance
			}).Samples
		}
		for i, first := range samples(record.Throughput, "worker-1") {
			ratio, held := first/samples(record.Throughput, "worker-2")[i], samples(record.HeldBack, "")[i]
			if t.Logf("%+v: ratio %.3f, held back %.3f", c, ratio, held); math.Abs(ratio/c.ratio-1) > 0.1 || c.outstanding == 2 && held > 0 {
				t.Error("that is not what the shares promise")
			}
		}
	}
}

func TestFilterOverhead(t *testing.T) {
	r, _ := run(t, build(t), 0, "filter-overhead")
	if n := len(slices.DeleteFunc(r.Summary.Comparisons, func(row record.Row) bool { return row.Metric != record.HostCPUPerOperation || row.Low == nil })); n != 6 {
		t.Errorf("CPU is compared at %d of 6 points", n)
	}
}

// expectStorageOn runs two workers straight to their files, and then through a node of filters.
func expectStorageOn(t *testing.T, binary string, p place, settings ...string) {
	for _, filters := range []string{"[]", "[shares, cache]"} {
		r, _ := run(t, binary, 0, storage(append([]string{"platform=" + p.platform, "workload.workers=2", "workload.filters=" + filters, "relax=5"}, settings...)...)...)
		p.expectOnly(t)
		if second := metricWhere(t, r.Summary, record.Throughput, func(of record.Subject) bool { return of.Instance == "worker-2" }); second.Value <= 0 {
			t.Errorf("%+v", second)
		}
		if notes := strings.Join(r.Summary.Notes, " "); strings.Contains(notes, "Direct I/O") {
			t.Error(notes)
		}
	}
}

func TestStorageOnEachPlatformInLab(t *testing.T) {
	binary := build(t)
	for name, p := range map[string]func(*testing.T) place{"docker": dockerLab, "ssh": sshLab, "libvirt": libvirtLab} {
		t.Run(name, func(t *testing.T) { expectStorageOn(t, binary, p(t)) })
	}
}

func TestTheStoreOnAFilteredDiskInLab(t *testing.T) {
	guests := libvirtLab(t)
	r, _ := run(t, build(t), 0, append([]string{"store"}, sets("platform="+guests.platform, "load={users: 3}", "relax=20", "timing={ramp: 2s, warmup: 3s, measure: 20s}",
		"platform.filters=[null, shares, {kind: cache, mode: write-back, size: 4MiB}, mirror, {kind: delay, latency: 1ms}]")...)...)
	guests.expectOnly(t)
	expectLabels(t, r.Summary, record.Simulated)
	if held := r.Summary.Setup.Nodes[0].Held; !strings.Contains(held, "cache (write-back") {
		t.Error(held)
	}
}

func TestStorageOnKubernetesInLab(t *testing.T) {
	p, binary := kubernetesLab(t), build(t)
	expectStorageOn(t, binary, p, fullImage(t, binary))
}
