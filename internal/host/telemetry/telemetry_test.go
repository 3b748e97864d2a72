package telemetry_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tilemark/internal/host/telemetry"
	"tilemark/internal/record"
)

// tree writes files in place, as the kernel changes them.
func tree(t *testing.T, root string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// overTwoSeconds samples a tree in its states 0 and 1.
func overTwoSeconds(t *testing.T, state func(n int) map[string]string, open func(root string) *telemetry.Sampler) map[record.Counter]float64 {
	root, now := t.TempDir(), time.Now()
	tree(t, root, state(0))
	s := open(root)
	defer s.Close()
	if values, _ := s.Sample(now); values != nil {
		t.Errorf("one reading gave %v", values)
	}
	tree(t, root, state(1))
	values, _ := s.Sample(now.Add(2 * time.Second))
	return values
}

const cpu = "sys/devices/system/cpu/"

func TestAHostsCounters(t *testing.T) {
	page := float64(os.Getpagesize())
	got := overTwoSeconds(t, func(n int) map[string]string {
		times := fmt.Sprintf("%d 0 %d 9999 777 0 0 %d 50 0", 1000+200*n, 100*n, 50*n)
		disk := fmt.Sprintf("%d 0 %d %d %d 0 %d %d 0 0 0", 100*n, 800*n, 50*n, 10*n, 4000*n, 80*n)
		return map[string]string{
			"proc/stat":        "cpu  " + times + "\ncpu0 " + times + "\ncpu1 " + times,
			"proc/meminfo":     "MemTotal: 4000 kB\nMemAvailable: 3000 kB\nSwapTotal: 10 kB\nSwapFree: 9 kB",
			"proc/vmstat":      fmt.Sprintf("zswpin 5\npswpin %d\npswpout 0\npgmajfault %d", 2*n, 6*n),
			"proc/pressure/io": fmt.Sprintf("some avg10=0.00 total=%d\nfull avg10=0.00 total=0", 500_000*n),
			"proc/diskstats":   "8 0 sda " + disk + "\n8 1 sda1 " + disk + "\n253 0 dm-0 " + disk,

			"sys/block/sda/device/model": "x", "sys/block/dm-0/size": "1",
			"sys/class/net/eth0/device/vendor": "x", "sys/class/net/eth0/speed": "1000",
			"sys/class/net/eth0/statistics/rx_bytes": fmt.Sprint(200_000_000 * n), "sys/class/net/eth0/statistics/tx_bytes": fmt.Sprint(2000 * n),
			"sys/class/net/br0/statistics/rx_bytes": fmt.Sprint(999 * n),

			"proc/sys/net/netfilter/nf_conntrack_max": "262144", "proc/sys/net/netfilter/nf_conntrack_count": fmt.Sprint(262100 * n),

			cpu + "cpu0/topology/thread_siblings_list": "0-1", cpu + "cpu1/topology/thread_siblings_list": "0-1",
			cpu + "cpu0/cpufreq/scaling_cur_freq": "2000000", cpu + "cpu1/cpufreq/scaling_cur_freq": "3000000",
			cpu + "cpu0/cpuidle/state1/name": "C6", cpu + "cpu0/cpuidle/state1/time": fmt.Sprint(2_000_000 * n),
			cpu + "cpu1/cpuidle/state1/name": "C6", cpu + "cpu1/cpuidle/state1/time": "7",
		}
	}, telemetry.Kernel)
	want := map[record.Counter]float64{
		"cpus": 1.5, "steal": 0.25, "all_cpus": 2, "all_cores": 1, "conntrack_full": 1, "disk_pressure": 0.25, "frequency_hz": 2.5e9, "residency_C6": 0.5,
		"memory_bytes": 1024000, "swap_bytes": 1024, "swap_in_bytes_per_second": record.Round(page), "swap_out_bytes_per_second": 0, "major_faults_per_second": 3,
		"disk_reads_per_second": 50, "disk_writes_per_second": 5, "disk_read_bytes_per_second": 204800, "disk_write_bytes_per_second": 1024000, "disk_read_ms": 0.5, "disk_write_ms": 8,
		"received_bytes_per_second": 1e8, "sent_bytes_per_second": 1000, "link_busy": 0.8,
	}
	if !maps.Equal(got, want) {
		t.Errorf(" got %v\nwant %v", got, want)
	}
}

func TestANodesCountersAreThoseOfItsFamily(t *testing.T) {
	page := float64(os.Getpagesize())
	got := overTwoSeconds(t, func(n int) map[string]string {
		files := map[string]string{
			"proc/10/cgroup": "0::/run/node", "sys/fs/cgroup/run/node/cgroup.procs": "10\n11", "sys/fs/cgroup/run/node/cgroup.type": "domain",
			"sys/fs/cgroup/run/node/cpu.stat":     fmt.Sprintf("nr_periods %d\nnr_throttled %d", 20*n, 15*n),
			"sys/fs/cgroup/run/node/cpu.pressure": fmt.Sprintf("some total=%d", 1_000_000*n),
		}
		// 11 is a service of the agent 10, and 12 is a stranger.
		for pid, parent := range map[int]int{10: 1, 11: 10, 12: 1} {
			state := map[bool]string{true: "D", false: "S"}[pid == 11 && n == 1]
			dir, stat := fmt.Sprint("proc/", pid), fmt.Sprintf("%d (a) D b) %s %d 0 0 0 0 0 0 0 %d 0 %d %d %d 0 0 0 1 0 0 0 100", pid, state, parent, 2*n, 30*n, 10*n, 10*n)
			task := fmt.Sprint(dir, "/task/", pid)
			files[dir+"/stat"], files[task+"/stat"], files[task+"/schedstat"] = stat, stat, fmt.Sprintf("1 %d %d", 7+300_000_000*n, n)
			files[dir+"/status"], files[dir+"/io"] = "RssAnon:\t  160 kB\nRssFile:\t  900 kB\nRssShmem:\t  40 kB", fmt.Sprintf("read_bytes: 0\ncancelled_write_bytes: 5\nwrite_bytes: %d", 4000*n)
		}
		return files
	}, func(root string) *telemetry.Sampler {
		return telemetry.Node(root, 10, false, func() bool { return true })
	})
	want := map[record.Counter]float64{
		"cpus": 0.5, "waiting": 0.3, "blocked": 1, "throttled": 0.75, "cpu_pressure": 0.5,
		"memory_bytes": record.Round(100*page + 200*1024), "major_faults_per_second": 2, "disk_read_bytes_per_second": 0, "disk_write_bytes_per_second": 4000,
	}
	if !maps.Equal(got, want) {
		t.Errorf(" got %v\nwant %v", got, want)
	}
}

func TestWhatCannotBeReadIsAbsent(t *testing.T) {
	empty := func(int) map[string]string { return map[string]string{"proc/x": "", "sys/x": ""} }
	node := func(root string) *telemetry.Sampler {
		return telemetry.Node(root, 10, true, func() bool { return true })
	}
	if host, own := overTwoSeconds(t, empty, telemetry.Kernel), overTwoSeconds(t, empty, node); len(host)+len(own) > 0 {
		t.Error(host, own)
	}
	if s := telemetry.Disclose(t.TempDir()); len(s.Facts)+len(s.Mitigations) > 0 {
		t.Error(s)
	}
}

func TestDisclosure(t *testing.T) {
	root := t.TempDir()
	tree(t, root, map[string]string{
		"sys/class/dmi/id/bios_vendor": "Acme", "sys/class/dmi/id/bios_version": "2.1", "sys/class/dmi/id/product_serial": "private",
		"proc/cpuinfo": "microcode\t: 0xa\nflags\t: fpu hypervisor\n\nmicrocode\t: 0xa", "proc/cmdline": "root=UUID=private mitigations=off key=private nosmt",
		"sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never", "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "64",
		cpu + "cpufreq/policy0/scaling_governor": "powersave", cpu + "cpufreq/policy1/scaling_governor": "powersave", cpu + "intel_pstate/no_turbo": "1",
		cpu + "cpu0/cpuidle/state0/name": "C1", cpu + "cpu0/cpuidle/state1/name": "C6", cpu + "cpu0/cpuidle/state1/disable": "1",
		cpu + "vulnerabilities/mds": "Vulnerable",
	})
	got := telemetry.Disclose(root)
	want := map[string]string{
		"firmware": "Acme, 2.1", "microcode": "0xa", "under a hypervisor": "yes", "kernel arguments": "mitigations=off, nosmt",
		"transparent huge pages": "madvise", "reserved huge pages": "64 of 2048kB", "power: governor": "powersave", "power: turbo": "no", "power: C-states": "C1",
	}
	if !maps.Equal(got.Facts, want) || !maps.Equal(got.Mitigations, map[string]string{"mds": "Vulnerable"}) {
		t.Error(got)
	}
}
