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
	"tilemark/internal/runfolder"
)

// busyPair keeps a server of half a CPU as busy as it may be, until the test ends the run. It has no data to load.
var busyPair = append(sets("workload.tests=[web]", "timing={warmup: 1s, measure: 20m}", "relax=100",
	"nodes={server: {cpus: 0.5, memory: 384MiB}, client: {cpus: 2, memory: 384MiB}}", "platform.shared=true"), "micro")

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

func (m stockMachine) fromOutside() controller {
	section := fmt.Sprintf("platform={kind: ssh, hosts: [stock], addresses: [127.0.0.1], ssh_config: %s}", m.config)
	return controller{stockMachine: m, overSSH: sets(section)}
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

// stockNode is a node's cgroup, by its folder, and its agent's process id.
type stockNode struct{ cgroup, agent string }

// stockRun is a run of busyPair that is under way.
type stockRun struct {
	controller
	cmd            *exec.Cmd
	out            string
	output         strings.Builder
	ended          chan struct{}
	server, client stockNode
}

// start returns once the server is under load.
func (c controller) start() *stockRun {
	c.t.Helper()
	r := &stockRun{controller: c, out: "/tmp/out-" + rand.Text(), ended: make(chan struct{})}
	if c.overSSH != nil {
		r.out = filepath.Join(c.t.TempDir(), "out")
	}
	r.cmd = c.command("run", append([]string{"--out", r.out}, busyPair...)...)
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
		if c.t.Failed() && r.server.agent != "" {
			c.try(stockRoot, fmt.Sprintf("kill -INT $(ps -o ppid= -p %s)", r.server.agent))
		}
	})
	c.await("the server is under load", r.findNodes)
	return r
}

// findNodes reports whether the server has met its quota more often than starting up would explain.
func (r *stockRun) findNodes() bool {
	r.t.Helper()
	select {
	case <-r.ended:
		r.t.Fatalf("the run ended with %d", r.cmd.ProcessState.ExitCode())
	default:
	}
	output, _ := r.login(stockRoot, `sleep 2; for dir in $(find /sys/fs/cgroup -name 'node-*-1' | sort); do
		echo $dir $(head -1 $dir/cgroup.procs) $(grep nr_throttled $dir/cpu.stat); done`).Output()
	var unused, throttled int
	_, err := fmt.Sscanf(string(output), "%s %s nr_throttled %d\n%s %s nr_throttled %d",
		&r.client.cgroup, &r.client.agent, &unused, &r.server.cgroup, &r.server.agent, &throttled)
	return err == nil && throttled >= 20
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

func (r *stockRun) result() runfolder.Run {
	if r.overSSH != nil {
		return read(r.t, r.out)
	}
	return r.fetch(r.out)
}

// leftovers lists all units, cgroups, processes and scratch data of tilemark's.
const leftovers = `systemctl list-units --all --plain --no-legend 'tilemark*'
	[ ! -S /run/user/1000/systemd/private ] || setpriv --reuid lab env XDG_RUNTIME_DIR=/run/user/1000 \
		systemctl --user list-units --all --plain --no-legend 'tilemark*' 2>/dev/null
	find /sys/fs/cgroup /var/tmp -name 'tilemark*' -prune 2>/dev/null
	pgrep -a ^tilemark; pgrep -af 'tilemark-[k]eeper|^sleep 999'; true`

func (m stockMachine) expectNothingLeft() {
	m.t.Helper()
	if left := m.must(stockRoot, leftovers); left != "" {
		m.t.Errorf("these remain:\n%s", left)
	}
}

// expectHeldTo measures the server's CPU time against the guest's clock.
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
		echo $now $used $((throttled - first))`, r.server.cgroup)))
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

// expectCores checks the client's real affinity against the guest's topology.
func (r *stockRun) expectCores(count int) {
	r.t.Helper()
	lines := strings.Split(r.must(stockRoot, fmt.Sprintf(
		`sed -n 's/^Cpus_allowed_list:\s*//p' /proc/%s/task/*/status | sort -u; lscpu -p=CPU,CORE,NODE | grep -v '#'`,
		r.client.agent)), "\n")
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

// hog is a command that takes more memory than a node has, inside its cgroup, as one of its services might.
// The kernel kills the process with the highest score, which runs from 0 to 1000 above that for its memory.
func (n stockNode) hog(score int) string {
	const take = "dd if=/dev/zero of=/dev/null bs=400M count=1"
	return fmt.Sprintf("(echo $BASHPID >%s/cgroup.procs && exec choom -n %d -- %s)", n.cgroup, score, take)
}

func (r *stockRun) exceedMemory(n stockNode) {
	r.t.Helper()
	const killed = 128 + 9
	if _, code := r.try(stockRoot, n.hog(1000)); code != killed {
		r.t.Errorf("a process that exceeds its node's memory ceiling exits with %d", code)
	}
}

// strand leaves a process in the server's cgroup that will not end with the node.
func (r *stockRun) strand() {
	r.must(stockRoot, fmt.Sprintf(`setpriv --reuid $(ps -o uid= -p %s) setsid sleep 999 >/dev/null 2>&1 &
		echo $! >%s/cgroup.procs`, r.server.agent, r.server.cgroup))
}

// awaitHostsEnd waits for what an ssh host runs, which ends just after its controller.
func (c controller) awaitHostsEnd() {
	if c.overSSH != nil {
		c.must(stockRoot, `timeout 300 sh -c 'while pgrep -f "^/proc/.* [h]ost$"; do sleep 1; done' >/dev/null`)
	}
}

// expectLimitsThenKill kills what started the nodes: the controller, or on an ssh host its stand-in.
func (c controller) expectLimitsThenKill() {
	r := c.start()
	r.expectCores(2)
	r.exceedMemory(r.client)
	r.expectHeldTo(0.5)
	if !strings.Contains(c.must(stockRoot, leftovers), ".scope loaded active running") {
		c.t.Error("the scope has not outlived the kill for memory")
	}

	r.strand()
	r.must(stockRoot, fmt.Sprintf("kill -KILL $(ps -o ppid= -p %s)", r.server.agent))
	r.end()
	c.expect(0, "clean", busyPair...)
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

func TestLabAUserGetsCgroupsOnStock(t *testing.T) {
	c := stockLab(t).asUser()
	c.expect(0, "plan", "tenants")
	c.expectLimitsThenKill()
}

func TestLabAnSSHHostGetsCgroupsOnStock(t *testing.T) {
	stockLab(t).fromOutside().expectLimitsThenKill()
}
