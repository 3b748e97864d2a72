//go:build accept && linux

package accept

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/cpuset"

	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// busyStore keeps one node as busy as it may be, until the test ends the run. No latency can end it sooner.
var busyStore = sets("workload={kind: store, direct: true, think: 0s, size: 10MB}", "load.users=8", "relax=100",
	"timing={ramp: 1s, warmup: 1s, measure: 20m}", "platform.shared=true")

// controller is a way of starting tilemark so that its nodes are in the stock lab.
type controller struct {
	stockMachine
	account stockAccount
	// wrapper stands before "tilemark" in the guest's shell.
	wrapper string
	// overSSH holds the flags that reach the guest from outside. Without them, tilemark runs in the guest.
	overSSH []string
}

func (m stockMachine) asUser() controller { return controller{stockMachine: m, account: stockUser} }

// fromOutside has the drivers in the guest too, since only its sshd can be reached.
func (m stockMachine) fromOutside(drivers string) controller {
	section := fmt.Sprintf("platform={kind: ssh, hosts: [stock], addresses: [127.0.0.1], ssh_config: %s}", m.config)
	return controller{stockMachine: m, overSSH: sets(section, "drivers="+drivers)}
}

func (c controller) command(verb string, args ...string) *exec.Cmd {
	args = slices.Concat([]string{verb}, c.overSSH, args)
	if c.overSSH != nil {
		return exec.Command(c.binary, args...)
	}
	return c.login(c.account, c.wrapper+" tilemark "+platform.Command(args...))
}

// expect runs a command that must give an exit code, and returns what it printed.
func (c controller) expect(code int, verb string, args ...string) string {
	c.t.Helper()
	cmd := c.command(verb, args...)
	output, _ := cmd.CombinedOutput()
	c.t.Logf("%s %q\n%s", verb, args, output)
	if cmd.ProcessState.ExitCode() != code {
		c.t.Fatalf("%s exited with %d, want %d", verb, cmd.ProcessState.ExitCode(), code)
	}
	return string(output)
}

// stockRun is a run of busyStore that is under way.
type stockRun struct {
	controller
	cmd    *exec.Cmd
	out    string
	output strings.Builder
	ended  chan struct{}
	// cgroup is the folder of the node's, and agent its process.
	cgroup, agent string
}

// start returns once the node has served some seconds of load.
func (c controller) start(settings ...string) *stockRun {
	c.t.Helper()
	r := &stockRun{controller: c, out: "/tmp/out-" + rand.Text(), ended: make(chan struct{})}
	if c.overSSH != nil {
		r.out = filepath.Join(c.t.TempDir(), "out")
	}
	r.cmd = c.command("run", slices.Concat([]string{"--out", r.out}, busyStore, sets(settings...))...)
	r.cmd.Stdout, r.cmd.Stderr = &r.output, &r.output
	if err := r.cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	go func() {
		_ = r.cmd.Wait() // its exit code is looked at
		close(r.ended)
	}()
	c.t.Cleanup(func() {
		_ = r.cmd.Process.Kill() // it has usually ended
		<-r.ended
		c.t.Logf("the run printed:\n%s", &r.output)
		// A run in the guest outlives its ssh, and would fail the tests that follow.
		if c.t.Failed() && r.agent != "" {
			c.try(stockRoot, fmt.Sprintf("kill -INT $(ps -o ppid= -p %s)", r.agent))
		}
	})
	r.awaitLoad()
	found := strings.Fields(c.must(stockRoot,
		`dir=$(find /sys/fs/cgroup -name node-store-1); echo $dir; test -d "$dir" && cat "$dir/cgroup.procs"`))
	r.cgroup, r.agent = found[0], found[1]
	return r
}

func (r *stockRun) awaitLoad() {
	r.t.Helper()
	script := fmt.Sprintf(`for i in 1 2 3 4 5 6 7 8 9 10; do
		[ "$(grep -sc "" %s/steps/001/seconds.jsonl)" -ge 4 ] 2>/dev/null && exit; sleep 1; done; exit 1`, r.out)
	r.await("the node is under load", func() bool {
		select {
		case <-r.ended:
			r.t.Fatalf("the run ended with %d", r.cmd.ProcessState.ExitCode())
		default:
		}
		if r.overSSH != nil {
			return exec.Command("sh", "-c", script).Run() == nil
		}
		return r.login(stockRoot, script).Run() == nil
	})
}

// end waits for the run, and returns its exit code.
func (r *stockRun) end() int {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(stockPatience):
		r.t.Fatal("the run does not end")
	}
	return r.cmd.ProcessState.ExitCode()
}

func (r *stockRun) result() result.Run {
	if r.overSSH != nil {
		return read(r.t, r.out)
	}
	return r.fetch(r.out)
}

// signalParent signals what started the node: the controller, or on an ssh host its stand-in.
func (r *stockRun) signalParent(signal string) {
	r.must(stockRoot, fmt.Sprintf("kill -%s $(ps -o ppid= -p %s)", signal, r.agent))
}

// leftovers lists all units, cgroups, processes and scratch data of tilemark's.
const leftovers = `systemctl list-units --all --plain --no-legend 'tilemark*'
	[ ! -S /run/user/1000/systemd/private ] || setpriv --reuid lab env XDG_RUNTIME_DIR=/run/user/1000 \
		systemctl --user list-units --all --plain --no-legend 'tilemark*' 2>/dev/null
	find /sys/fs/cgroup /var/tmp -name 'tilemark*' -prune 2>/dev/null
	pgrep -a '^(tilemark|` + record.AgentPrefix + `)'; pgrep -af 'tilemark-[k]eeper'; true`

func (m stockMachine) expectNothingLeft() {
	m.t.Helper()
	if left := m.must(stockRoot, leftovers); left != "" {
		m.t.Errorf("these remain:\n%s", left)
	}
}

// expectHeldTo measures a busy node's CPU time against the guest's clock.
func (r *stockRun) expectHeldTo(cpus float64) {
	r.t.Helper()
	// An emulated CPU may stall and overrun, which the kernel makes up for later. So the time is long enough for that.
	counts := strings.Fields(r.must(stockRoot, fmt.Sprintf(`cd %s
		sample() {
			read -r now _ </proc/uptime
			while read -r key value; do
				case $key in usage_usec) used=$value ;; nr_throttled) throttled=$value ;; esac
			done <cpu.stat
		}
		sample; echo $now $used; first=$throttled
		for i in {1..120}; do sleep 1; sample; ((throttled - first < 40)) || break; done
		echo $now $used $((throttled - first))`, r.cgroup)))
	var numbers [5]float64
	for i := range numbers {
		numbers[i], _ = strconv.ParseFloat(counts[i], 64)
	}
	used, throttled := (numbers[3]-numbers[1])/1e6/(numbers[2]-numbers[0]), numbers[4]
	r.t.Logf("RESULT a node of %v CPUs used %.3f, and was throttled %v times", cpus, used, throttled)
	if throttled < 40 || used <= 0 || used > 1.2*cpus {
		r.t.Errorf("the node is not held to %v CPUs", cpus)
	}
}

// expectCores checks the node's real affinity against the guest's topology.
func (r *stockRun) expectCores(count int) {
	r.t.Helper()
	lines := strings.Split(r.must(stockRoot, fmt.Sprintf(
		`sed -n 's/^Cpus_allowed_list:\s*//p' /proc/%s/task/*/status | sort -u; lscpu -p=CPU,CORE,NODE | grep -v '#'`,
		r.agent)), "\n")
	allowed, err := cpuset.Parse(lines[0])
	if err != nil {
		r.t.Fatal(err)
	}
	cores, numaNodes := map[int]bool{}, map[int]bool{}
	for i, line := range lines[1:] {
		var cpu, core, numaNode int
		if _, err := fmt.Sscanf(line, "%d,%d,%d", &cpu, &core, &numaNode); err != nil || cpu != i {
			r.t.Fatalf("the node's threads differ in their affinity: %q", line)
		}
		if allowed.Contains(cpu) {
			cores[core], numaNodes[numaNode] = true, true
		}
	}
	if allowed.Size() != count || len(cores) != count || len(numaNodes) != 1 {
		r.t.Errorf("CPUs %v are %d cores of %d NUMA nodes, want %d of one", allowed, len(cores), len(numaNodes), count)
	}
}

// exceedMemory has a process in the node's cgroup take more than a ceiling of 256 MiB, and the kernel choose the agent.
func (r *stockRun) exceedMemory() {
	r.try(stockRoot, fmt.Sprintf(`echo 1000 >/proc/%s/oom_score_adj
		(echo $BASHPID >%s/cgroup.procs && exec dd if=/dev/zero of=/dev/null bs=300M count=1)`, r.agent, r.cgroup))
}

// halfACPUThenKill also leaves the node unable to exit by itself.
func (c controller) halfACPUThenKill() {
	r := c.start("nodes.store.cpus=0.5")
	r.expectHeldTo(0.5)
	r.must(stockRoot, "kill -STOP "+r.agent)
	r.signalParent("KILL")
	r.end()
	c.expect(0, "clean", busyStore...)
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

// awaitHostsEnd waits for what an ssh host runs, which ends just after its controller.
func (c controller) awaitHostsEnd() {
	if c.overSSH != nil {
		c.must(stockRoot, `timeout 60 sh -c 'while pgrep -f "^/proc/.* [h]ost$"; do sleep 1; done' >/dev/null`)
	}
}

func (c controller) twoCoresThenOutOfMemory() {
	r := c.start("nodes.store={cpus: 2, memory: 256MiB}")
	r.expectCores(2)
	r.exceedMemory()
	code := r.end()
	// The controller lives to tell, and so did the driver, which shares the node's scope.
	if said := r.output.String(); code == 0 || !strings.Contains(said, "was killed by SIGKILL (out of memory)") {
		c.t.Errorf("the run exited with %d, and does not say that its node ran out of memory", code)
	}
	ran := r.result()
	i := slices.IndexFunc(ran.Summary.Setup.Nodes, func(n record.Node) bool { return n.Name == "store-1" })
	if i < 0 {
		c.t.Fatalf("the result has the nodes %+v", ran.Summary.Setup.Nodes)
	}
	n := ran.Summary.Setup.Nodes[i]
	if n.Memory != 256<<20 || n.Placement == nil || n.Placement.Cores != 2 || len(n.Placement.NUMANodes) != 1 {
		c.t.Errorf("the result has the node %+v, placed as %+v", n, n.Placement)
	}
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

func TestLabAUserGetsCgroupsOnStock(t *testing.T) {
	c := stockLab(t).asUser()
	c.expect(0, "plan", "tenants")
	c.twoCoresThenOutOfMemory()
	c.halfACPUThenKill()
}

func TestLabAnSSHHostGetsCgroupsOnStock(t *testing.T) {
	stockLab(t).fromOutside("{kind: platform}").halfACPUThenKill()
}
