//go:build accept && linux

package accept

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// limitedStore has a driver, which busyPair lacks.
var limitedStore = sets("workload={kind: store, direct: true, think: 0s, size: 10MB}", "load.users=4", "relax=100",
	"nodes.store={cpus: 0.5, memory: 256MiB}", "platform.shared=true")

// expectANodeKilledForItsMemory has the kernel choose the agent, and looks at the result.
func (c controller) expectANodeKilledForItsMemory() {
	r := c.start()
	r.must(stockRoot, "choom -n 1000 -p "+r.client.agent)
	r.try(stockRoot, r.client.hog(0))
	if code := r.end(); code != 4 || !strings.Contains(r.output.String(), "was killed by SIGKILL (out of memory). Its ceiling is") {
		c.t.Errorf("the run exited with %d, and should say that its node ran out of memory", code)
	}
	nodes := r.result().Summary.Setup.Nodes
	i := slices.IndexFunc(nodes, func(n record.Node) bool { return n.Role == "client" })
	if i < 0 || nodes[i].Memory != 384<<20 || nodes[i].Placement == nil {
		c.t.Fatalf("the result has the nodes %+v", nodes)
	}
	if placed := nodes[i].Placement; placed.Cores != 2 || placed.Threads != 2 || len(placed.NUMANodes) != 1 {
		c.t.Errorf("the client's placement is %+v", placed)
	}
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

func TestAMemoryCeilingKillsANodeOnStock(t *testing.T) {
	m := stockLab(t)
	m.asUser().expectANodeKilledForItsMemory()
	m.fromOutside().expectANodeKilledForItsMemory()
}

// expectCgroups has doctor start a node under both limits.
func (c controller) expectCgroups() {
	c.t.Helper()
	said := c.expect(0, "doctor", busyPair...)
	if !strings.Contains(said, "Started server-1: cgroup v2 quota") || strings.Contains(said, "not enforced") {
		c.t.Error("the node did not get its cgroup")
	}
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

// followRemedy expects a refusal, and pastes its commands where tilemark was started.
func (c controller) followRemedy(cause string) (said string) {
	c.t.Helper()
	said = c.expect(4, "plan", busyPair...)
	commands := printedCommands(said)
	if !strings.Contains(said, cause) || len(commands) == 0 {
		c.t.Fatalf("want commands for %q", cause)
	}
	for _, line := range commands {
		if c.overSSH != nil {
			tool(c.t, "sh", "-c", line)
		} else {
			c.must(c.account, c.wrapper+" "+platform.Command("sh", "-c", line))
		}
	}
	return said
}

func TestAnSSHHostAndItsDriversOnStock(t *testing.T) {
	m := stockLab(t)
	c := m.fromOutside()
	drivers := sets(fmt.Sprintf("drivers={kind: ssh, hosts: [stock], ssh_config: %s}", m.config))
	c.expect(0, "plan", append(drivers, "tenants")...)
	said := c.expect(0, "doctor", slices.Concat(drivers, limitedStore)...)
	for _, want := range []string{"Started store-1: cgroup v2 quota", "Drivers: stock: Nodes and drivers run"} {
		if !strings.Contains(said, want) {
			t.Errorf("doctor does not say %q", want)
		}
	}

	// The host cleans up by itself after a controller that was killed.
	r := c.start()
	r.strand()
	if err := r.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	r.end()
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

// asService runs a command as a system service, and waits for it.
const asService = "systemd-run --quiet --wait --pipe --collect --unit bench"

func TestEachWayOfStartingOnStock(t *testing.T) {
	for name, c := range map[string]controller{
		"root":              {account: stockRoot},
		"sudo":              {account: stockUser, wrapper: "sudo"},
		"no environment":    {account: stockUser, wrapper: "env -i PATH=/usr/local/bin"},
		"user's scope":      {account: stockUser, wrapper: "systemd-run --quiet --user --scope"},
		"delegated service": {account: stockRoot, wrapper: asService + " --uid lab -p Delegate=yes"},
	} {
		t.Run(name, func(t *testing.T) {
			c.stockMachine = stockLab(t)
			c.expectCgroups()
		})
	}
}

func TestTheRemedyAfterSuOnStock(t *testing.T) {
	m := stockLab(t)
	m.must(stockRoot, "systemctl stop user@1000.service")
	t.Cleanup(func() { m.must(stockRoot, "loginctl disable-linger lab") })
	c := controller{stockMachine: m, account: stockRoot, wrapper: `su --login lab -c 'exec "$0" "$@"' --`}
	c.followRemedy("runs none for lab")
	c.expectCgroups()
}

// RHEL 9 delegates only these. Linger keeps the user's manager running through the remedy, as a login would.
const (
	likeRHEL = `mkdir -p /etc/systemd/system/user@.service.d
		printf '[Service]\nDelegate=\nDelegate=pids memory\n' >/etc/systemd/system/user@.service.d/00-rhel.conf
		systemctl stop user@1000.service && systemctl daemon-reload && loginctl enable-linger lab`
	likeDebian = "rm -r /etc/systemd/system/user@.service.d && systemctl daemon-reload && " +
		"loginctl disable-linger lab && systemctl stop user@1000.service"
)

func (c controller) expectMemoryCgroupAlone() {
	said := c.expect(0, "doctor", slices.Concat(busyPair, sets("nodes.server.cpus=1"))...)
	if !strings.Contains(said, "Started server-1: pinned to") || strings.Contains(said, "not enforced") {
		c.t.Error("the node should be pinned, and have its memory ceiling")
	}
}

func TestTheRemedyWithoutCPUDelegationOnStock(t *testing.T) {
	for _, name := range []string{"local", "ssh"} {
		t.Run(name, func(t *testing.T) {
			m := stockLab(t)
			m.must(stockRoot, likeRHEL)
			t.Cleanup(func() { m.must(stockRoot, likeDebian) })
			c := m.asUser()
			if name == "ssh" {
				c = m.fromOutside()
			} else {
				c.expectMemoryCgroupAlone()
			}
			if said := c.followRemedy("does not delegate the cpu controller"); strings.Contains(said, "not enforced") {
				t.Error("the memory controller was not taken")
			}
			c.expectCgroups()
		})
	}
}

func TestAServicesLimitsAndEndReachItsNodesOnStock(t *testing.T) {
	m := stockLab(t)
	limits := " -p CPUQuota=350% -p MemoryMax=2G -p AllowedCPUs=0-3"
	r := controller{stockMachine: m, account: stockRoot, wrapper: asService + limits}.start()
	got := m.must(stockRoot, fmt.Sprintf(`cat %s/../../{cpu,memory}.max
		for pid in %s %s; do taskset -p $pid | sed 's/.*: [0-9a-f]$/within/'; done`,
		r.server.cgroup, r.server.agent, r.client.agent))
	if want := "350000 100000\n2147483648\nwithin\nwithin"; got != want {
		t.Errorf("the nodes have the limits %q, want %q", got, want)
	}

	r.strand()
	m.must(stockRoot, "systemctl kill --signal KILL bench")
	r.end()
	m.await("only the run's folder is left", func() bool {
		left := m.must(stockRoot, leftovers)
		return strings.HasPrefix(left, "/var/tmp/") && !strings.Contains(left, "\n")
	})
	m.must(stockRoot, "tilemark clean")
	m.expectNothingLeft()
}

// The user's manager would stop, and take the nodes with it, if the login had no process left.
func TestARunOutlastsItsLoginOnStock(t *testing.T) {
	m := stockLab(t)
	study := slices.Concat(busyPair, sets("timing={warmup: 2s, measure: 8s}", "repeat=2"))
	m.must(stockUser, "nohup tilemark run --out /tmp/nohup "+platform.Command(study...)+" >/tmp/nohup.log 2>&1 &")
	m.await("the run has ended", func() bool { return m.login(stockRoot, "pgrep -x tilemark").Run() != nil })
	m.must(stockRoot, "cat /tmp/nohup.log")
	m.expectNothingLeft()

	summary := m.fetch("/tmp/nohup").Summary
	if !summary.Complete || len(summary.Steps) != 4 {
		t.Fatalf("the run has %d steps, and complete is %v", len(summary.Steps), summary.Complete)
	}
	expectCgroupCounters(t, summary.Steps[0])
	expectCgroupCounters(t, summary.Steps[2])
}

// expectCgroupCounters looks at the client of busyPair. Under emulation, the server is too busy to count itself.
func expectCgroupCounters(t *testing.T, step record.Step) {
	t.Helper()
	i := slices.IndexFunc(step.Counters, func(c record.Counters) bool { return c.Name == "client-1" })
	if i < 0 || len(step.Others) != 1 {
		t.Fatalf("the counters are %+v, and the other programs %+v", step.Counters, step.Others)
	}
	values := step.Counters[i].Values
	t.Logf("RESULT the node's counters are %v, and the other programs %+v", values, step.Others)
	for _, counter := range []record.Counter{record.Throttled, record.CPUPressure, record.MemoryPressure} {
		if _, counted := values[counter]; !counted {
			t.Errorf("the node has no %s", counter)
		}
	}
	if values[record.BusyCPUs] <= 0 || values[record.MemoryBytes] <= 0 {
		t.Errorf("the node's counters are %v", values)
	}
}

// hiding returns a wrapper that changes mounts for one command alone.
func hiding(mount string) string {
	return platform.Command("unshare", "--mount", "sh", "-c", mount+` && exec "$@"`, "sh")
}

func TestTheRemediesWithoutSystemdOnStock(t *testing.T) {
	m := stockLab(t)
	c := controller{stockMachine: m, account: stockRoot, wrapper: hiding("mount -o remount,bind,ro /sys/fs/cgroup")}
	if said := c.expect(4, "plan", busyPair...); !strings.Contains(said, "The cgroups here are read-only") {
		t.Error("the refusal does not name the read-only cgroups")
	}

	// The last of the commands is the same plan, which must then pass.
	c.wrapper = hiding("mount -t tmpfs tmpfs /run/systemd")
	c.followRemedy("There is no systemd here")
	m.must(stockRoot, "rmdir /sys/fs/cgroup/tilemark")
	m.expectNothingLeft()
}
