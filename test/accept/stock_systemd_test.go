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

// limitedStore needs both controllers.
var limitedStore = slices.Concat(busyStore, sets("nodes.store={cpus: 0.5, memory: 256MiB}"))

// expectCgroups has doctor start a node under both limits.
func (c controller) expectCgroups() {
	c.t.Helper()
	said := c.expect(0, "doctor", limitedStore...)
	if !strings.Contains(said, "Started store-1: cgroup v2 quota") || strings.Contains(said, "not enforced") {
		c.t.Error("the node did not get its cgroup")
	}
	c.awaitHostsEnd()
	c.expectNothingLeft()
}

// followRemedy expects a refusal, and pastes its commands where tilemark was started.
func (c controller) followRemedy(cause string) (said string) {
	c.t.Helper()
	said = c.expect(4, "plan", limitedStore...)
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
	c := m.fromOutside(fmt.Sprintf("{kind: ssh, hosts: [stock], ssh_config: %s}", m.config))
	c.expect(0, "plan", "tenants")
	c.twoCoresThenOutOfMemory()

	r := c.start("nodes.store.cpus=0.5")
	r.expectHeldTo(0.5)
	if err := r.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	r.end()
	c.awaitHostsEnd()
	c.expect(0, "clean", busyStore...)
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

func TestTheRemedyWithoutCPUDelegationOnStock(t *testing.T) {
	for _, name := range []string{"local", "ssh"} {
		t.Run(name, func(t *testing.T) {
			m := stockLab(t)
			m.must(stockRoot, likeRHEL)
			t.Cleanup(func() { m.must(stockRoot, likeDebian) })
			c := m.asUser()
			if name == "ssh" {
				c = m.fromOutside("{kind: platform}")
			} else {
				c.twoCoresThenOutOfMemory()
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
	limits := " -p CPUQuota=250% -p MemoryMax=1G -p AllowedCPUs=0-3"
	r := controller{stockMachine: m, account: stockRoot, wrapper: asService + limits}.start("nodes.store.cpus=2")
	got := m.must(stockRoot, fmt.Sprintf(`cat %s/../../{cpu,memory}.max
		for pid in $(pgrep ^%s); do taskset -p $pid | sed 's/.*: [0-9a-f]$/within/'; done`, r.cgroup, record.AgentPrefix))
	if want := "250000 100000\n1073741824\nwithin\nwithin"; got != want {
		t.Errorf("the node and driver have the limits %q, want %q", got, want)
	}

	m.must(stockRoot, "kill -STOP "+r.agent+"; systemctl kill --signal KILL bench")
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
	study := slices.Concat(limitedStore, sets("timing={ramp: 1s, warmup: 1s, measure: 30s}", "repeat=2"))
	m.must(stockUser, "nohup tilemark run --out /tmp/nohup "+platform.Command(study...)+" >/tmp/nohup.log 2>&1 &")
	m.await("the run has ended", func() bool { return m.login(stockRoot, "pgrep -x tilemark").Run() != nil })
	m.must(stockRoot, "cat /tmp/nohup.log")
	m.expectNothingLeft()

	summary := m.fetch("/tmp/nohup").Summary
	if !summary.Complete || len(summary.Steps) != 2 {
		t.Fatalf("the run has %d steps, and complete is %v", len(summary.Steps), summary.Complete)
	}
	for _, step := range summary.Steps {
		expectCgroupCounters(t, step)
	}
}

// expectCgroupCounters looks at a step of limitedStore.
func expectCgroupCounters(t *testing.T, step record.Step) {
	t.Helper()
	i := slices.IndexFunc(step.Counters, func(c record.Counters) bool { return c.Kind == record.OfNode })
	if i < 0 || len(step.Others) != 1 {
		t.Fatalf("the counters are %+v, and the other programs %+v", step.Counters, step.Others)
	}
	values := step.Counters[i].Values
	t.Logf("RESULT the node's counters are %v, and the other programs %+v", values, step.Others)
	for _, counter := range []record.Counter{record.BusyCPUs, record.Throttled, record.CPUPressure, record.MemoryBytes} {
		if values[counter] <= 0 {
			t.Errorf("the node's %s is %v", counter, values[counter])
		}
	}
	if _, counted := values[record.MemoryPressure]; !counted || values[record.BusyCPUs] > 0.6 {
		t.Errorf("the node's counters are %v", values)
	}
}
