//go:build accept && linux

package accept

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/local"
	"tilemark/internal/record"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // another user reads some
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// slowDisk allows one process so many writes a second to the disk of a folder, by a cgroup of the test's own.
func slowDisk(t *testing.T, pid int, folder string, writes int) {
	var stat unix.Stat_t
	group := fmt.Sprint("/sys/fs/cgroup/blkio/accept-", os.Getpid())
	if err := unix.Stat(folder, &stat); err != nil || pid == 0 || os.Mkdir(group, 0o700) != nil {
		t.Fatalf("process %d cannot be given a slow disk: %v", pid, err)
	}
	t.Cleanup(func() { eventually(t, "the cgroup has gone", func() bool { return os.Remove(group) == nil }) })
	write(t, group+"/blkio.throttle.write_iops_device", fmt.Sprintf("%d:%d %d", unix.Major(stat.Dev), unix.Minor(stat.Dev), writes))
	write(t, group+"/cgroup.procs", fmt.Sprint(pid))
}

// The same node of five is starved each time, so that only the counters can tell the two apart.
func TestAStarvedNodeIsNamedWithItsResource(t *testing.T) {
	binary := build(t)
	for _, resource := range []record.Resource{record.CPUResource, record.DiskResource} {
		settings := []string{"load.tiles=1", "timing={ramp: 1s, warmup: 2s, measure: 10s}"}
		if resource == record.CPUResource {
			settings = append(settings, "nodes.mail.cpus=0.03")
		}
		running := start(t, []string{binary}, append(sets(settings...), "tiles")...)
		if running.awaitSeconds(1); resource == record.DiskResource {
			slowDisk(t, running.agent("mail-1"), running.scratch, 5)
		}
		r, _ := running.end(1)
		found := r.Summary.Steps[0].Bottleneck
		if t.Logf("RESULT %s", found.Sentence); found.Resource != resource || found.Node != "mail-1" {
			t.Errorf("it lacked %s, and the result says %+v", resource, found)
		}
		if said := strings.Join(strings.Fields(command(t, binary, 0, "report", r.Dir)), " "); !strings.Contains(said, found.Sentence) {
			t.Error("the report does not say so")
		}
	}
}

func TestLabAHostOverSSHIsTunedMeteredAndCounted(t *testing.T) {
	inside := lab(t, "LAB_SSH_DIR") + "/a/tmp/sys"
	t.Cleanup(func() { os.RemoveAll(inside) })
	governor, zone := inside+"/devices/system/cpu/cpufreq/policy0/scaling_governor", inside+"/powercap/intel-rapl:0/"
	for path, text := range map[string]string{
		governor: "powersave", filepath.Dir(governor) + "/scaling_available_governors": "performance powersave",
		zone + "name": "package-0", zone + "max_energy_range_uj": "300000000", zone + "energy_uj": "0",
	} {
		write(t, path, text)
	}
	tool(t, "chmod", "-R", "a+rwX", inside)
	// The counter runs at 100 W, and so wraps every 3 s.
	counted := make(chan struct{})
	go func() {
		defer close(counted)
		for began, tick := time.Now(), time.Tick(5*time.Millisecond); t.Context().Err() == nil; <-tick {
			if os.WriteFile(zone+"next", fmt.Appendln(nil, 100*time.Since(began).Microseconds()%300_000_000), 0o644) == nil { //nolint:gosec // the lab's user reads it
				_ = os.Rename(zone+"next", zone+"energy_uj") // a miss is made up for by the next
			}
		}
	}()
	t.Cleanup(func() { <-counted })
	running := start(t, []string{build(t)}, sets("platform="+sshHosts(t, "lab-a"), "platform.tuning={governor: performance, sysfs: /var/tmp/sys}",
		"power={idle: 0s, meters: [{kind: rapl, root: /var/tmp/sys/powercap, host: lab-a}]}", "load.users=60", "timing={ramp: 0s, warmup: 1s, measure: 10s}")...)
	running.awaitSeconds(1)
	during := tool(t, "cat", governor)
	r, _ := running.end(0)
	step := r.Summary.Steps[0]
	watts, _ := step.Power.Of(record.CoversCPU)
	if t.Logf("RESULT %.2f W", watts); watts < 99 || watts > 101 {
		t.Errorf("%+v", step.Power)
	}
	if after := tool(t, "cat", governor); during[0] != "performance" || after[0] != "powersave" {
		t.Errorf("the governor was %s, and is %s", during, after)
	}
	if !slices.ContainsFunc(step.Counters, func(c record.Counters) bool {
		return c.Kind == record.OfHost && c.Name == r.Summary.Setup.Hosts[0].Name
	}) {
		t.Errorf("the host is not among %+v", step.Counters)
	}
}

// cpuTime returns that of some processes, to the nanosecond.
func cpuTime(pids []int) (sum time.Duration) {
	for _, pid := range pids {
		var spent unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &spent) == nil { //nolint:gosec // the id of a process's CPU clock
			sum += time.Duration(spent.Nano())
		}
	}
	return sum
}

// The agents are otherwise idle, which is the worst case: each has to be woken for its sample.
func TestSamplingCost(t *testing.T) {
	const nodes, period = 50, 30 * time.Second
	ctx, run, scratch := t.Context(), node.RunID("sampling"), t.TempDir()
	machine := local.New(local.Settings{Datastores: []string{scratch}})
	authority, err := agent.NewAuthority(run)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	must(machine.Lease(ctx, run, nil))
	defer func() { must(platform.DestroyRun(ctx, machine, run)) }()
	var agents []*agent.Client
	pids := []int{os.Getpid()}
	for i := range nodes {
		spec := node.Spec{Name: node.Name(fmt.Sprint("node-", i+1)), Role: "node", CPUs: 1}
		identity, err := authority.Identity(spec.Name)
		must(err)
		created, err := machine.Create(ctx, spec, identity)
		must(err)
		agents, pids = append(agents, authority.Connect(spec.Name, created.Dial)), append(pids, (&running{scratch: scratch}).agent(string(spec.Name)))
		_, err = agents[i].Sample(ctx)
		must(err)
	}
	share := func(during func()) float64 {
		before, began := cpuTime(pids), time.Now()
		during()
		return float64(cpuTime(pids)-before) / float64(time.Since(began))
	}
	without := share(func() { time.Sleep(period) })
	ramp := time.Now().Add(time.Second)
	for i, a := range agents {
		order := agent.Counting{Step: 1, In: time.Until(ramp), Own: agent.Counted{Kind: record.OfNode}}
		if i == 0 {
			order.Kernel = &agent.Counted{Kind: record.OfHost}
		}
		must(a.Count(ctx, order))
	}
	time.Sleep(2 * time.Second)
	samples := 0
	with := share(func() {
		time.Sleep(period)
		for _, a := range agents {
			counted, err := a.Counters(ctx, 1, 0, true)
			must(err)
			samples += len(counted)
		}
	})
	// New processes have work of their own, which would flatter the cost.
	without = min(without, share(func() { time.Sleep(period) }))
	t.Logf("RESULT %d samples cost %.2f%% of a CPU: %.2f%% with them, and %.2f%% without", samples, 100*(with-without), 100*with, 100*without)
	if with-without >= 0.01 || samples < (nodes+1)*int(period.Seconds()) {
		t.Error("that is over 1%, or samples are missing")
	}
}
