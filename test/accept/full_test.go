//go:build accept && linux

package accept

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// kept returns a file that was collected from a server.
func kept(t *testing.T, r runfolder.Run, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Dir, "nodes", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func figure(t *testing.T, step record.Step, name string) float64 {
	t.Helper()
	i := slices.IndexFunc(step.Metrics, func(m record.Metric) bool { return m.Name == name })
	if i < 0 {
		t.Fatalf("step %d has no %s", step.Number, name)
	}
	return step.Metrics[i].Value
}

// processes returns the command line of each process that works in the run's scratch folder, by its id.
func (r *running) processes() map[int]string {
	found := map[int]string{}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if dir, _ := os.Readlink(folder + "/cwd"); strings.HasPrefix(dir, r.scratch+"/") {
			var pid int
			words, _ := os.ReadFile(folder + "/cmdline")
			if _, err := fmt.Sscanf(folder, "/proc/%d", &pid); err == nil {
				found[pid] = strings.ReplaceAll(string(words), "\x00", " ")
			}
		}
	}
	return found
}

func (r *running) expectNothingLeft() {
	r.t.Helper()
	if files, _ := os.ReadDir(r.scratch); len(files) > 0 || len(r.processes()) > 0 {
		r.t.Errorf("left behind: %v and %v", files, r.processes())
	}
}

func startFull(t *testing.T, binary string, settings ...string) *running {
	return start(t, []string{binary}, append(sets(append([]string{"load.users=120", briefTiming}, settings...)...), "auction-full")...)
}

// passWith grows and shrinks the data too. It wants, from each service, its configuration, log and statistics.
func passWith(t *testing.T, binary, database, web, history string) {
	running := startFull(t, binary, "load.users=[120, 60]", "workload.database="+database, "workload.web="+web, "workload.history="+history)
	r, took := running.end(0)
	running.expectNothingLeft()
	t.Logf("RESULT %s, %s and history in %s passed in %v", database, web, history, took)
	for _, op := range r.Summary.Steps[0].Operations {
		if op.Failed > 0 || op.Name == "BidDelivery" && op.Due == 0 {
			t.Errorf("%s: %d of %d failed", op.Name, op.Failed, op.Due)
		}
	}
	wanted := map[string]map[string]string{
		"postgresql": {"auction-db-1/postgresql.conf": "fsync = on", "auction-db-1/postgres.log": "ready to accept", "auction-db-1/statistics.txt": "bids"},
		"mariadb":    {"auction-db-1/my.cnf": "flush_log_at_trx_commit = 1", "auction-db-1/mariadbd.log": "ready for", "auction-db-1/statistics.txt": "Com_commit"},
		"nginx":      {"auction-web-1/nginx.conf": "proxy_cache", "auction-web-1/statistics.txt": "Active connections"},
		"apache":     {"auction-web-1/httpd.conf": "CacheEnable", "auction-web-1/statistics.txt": "Total Accesses"},
		"mongodb":    {"auction-documents-1/mongod.conf": "authorization", "auction-documents-1/statistics.txt": "opcounters"},
		"always":     {"auction-broker-1/statistics.txt": "auction-app-2", "auction-broker-1/rabbitmq.conf": "pass = SECRET", "auction-balancer-1/statistics.txt": "web-1"},
	}
	for _, part := range []string{database, web, history, "always"} {
		for name, want := range wanted[part] {
			if text := kept(t, r, name); !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", name, want, text)
			}
		}
	}
}

func TestLabTheAuctionOnEachService(t *testing.T) {
	binary := build(t)
	for _, form := range [][3]string{{"postgresql", "nginx", "sql"}, {"mariadb", "apache", "sql"}, {"postgresql", "nginx", "mongodb"}} {
		t.Run(strings.Join(form[:], "-"), func(t *testing.T) { passWith(t, binary, form[0], form[1], form[2]) })
	}
}

func TestTheAuctionOnEveryMixOfServices(t *testing.T) {
	binary := build(t)
	for _, database := range []string{"postgresql", "mariadb"} {
		for _, web := range []string{"nginx", "apache"} {
			for _, history := range []string{"sql", "mongodb"} {
				t.Run(database+"-"+web+"-"+history, func(t *testing.T) { passWith(t, binary, database, web, history) })
			}
		}
	}
}

func TestLabTheStoreAndTheSocialSiteInOneNodeEach(t *testing.T) {
	binary := build(t)
	for name, users := range map[string]string{"store": "[12, 6]", "social": "[100, 50]"} {
		r, _ := run(t, binary, 0, append(sets("workload.stack=full", "load.users="+users, briefTiming,
			fmt.Sprintf("nodes={%[1]s-db: {with: %[1]s-app}, %[1]s-web: {with: %[1]s-app}}", name)), name)...)
		if nodes := slices.DeleteFunc(r.Summary.Steps[0].Usage, func(u record.Usage) bool { return u.Driver }); len(nodes) != 1 {
			t.Errorf("the %s has the nodes %+v", name, nodes)
		}
		kept(t, r, name+"-db-1/postgres.log")
	}
}

func TestLabAServiceThatWillNotStartIsQuoted(t *testing.T) {
	binary, dir := build(t), t.TempDir()
	// The real nginx, given a directive that it does not know.
	script := fmt.Sprintf("#!/bin/sh\nexec %s -g 'no_such_directive on;' \"$@\"\n", tool(t, "sh", "-c", "PATH=$PATH:/usr/sbin command -v nginx")[0])
	if err := os.WriteFile(filepath.Join(dir, "nginx"), []byte(script), 0o755); err != nil { //nolint:gosec // it is a program
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	running := startFull(t, binary)
	r, _ := running.end(4)
	running.expectNothingLeft()
	if said := strings.Join(r.Summary.Reasons, "\n"); !strings.Contains(said, `unknown directive "no_such_directive"`) || !strings.Contains(said, "auction-web-1") {
		t.Errorf("it said: %s", said)
	}
}

func TestAServiceThatDiesFailsTheStep(t *testing.T) {
	running := startFull(t, build(t), "timing.measure=6s")
	running.awaitSeconds(2)
	for pid, words := range running.processes() {
		if strings.Contains(words, "beam.smp") {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
		}
	}
	r, _ := running.end(4)
	running.expectNothingLeft()
	if step := r.Summary.Steps[0]; step.Verdict != record.Fail || !strings.Contains(strings.Join(step.Reasons, " "), "rabbitmq-server") {
		t.Errorf("the step is %s: %q", step.Verdict, step.Reasons)
	}
}

func TestLabServicesEndWithTheirRun(t *testing.T) {
	binary := build(t)
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		running := startFull(t, binary, "timing.measure=60s", "workload.web=apache")
		running.awaitSeconds(1)
		if n := len(running.processes()); n < 10 {
			t.Fatalf("only %d processes were found", n)
		}
		if err := running.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		running.end(code)
		eventually(t, "its processes have ended", func() bool { return len(running.processes()) == 0 })
		t.Setenv("TMPDIR", running.scratch)
		command(t, binary, 0, "clean")
		running.expectNothingLeft()
		t.Setenv("TMPDIR", "")
	}
}

func TestTheAuctionOnDockerOutlivesItsActiveBalancerInLab(t *testing.T) {
	engine := dockerLab(t)
	r, _ := run(t, build(t), 0, append(sets("platform="+engine.platform, "load.users=120", "timing={ramp: 0s, warmup: 1s, measure: 25s}",
		"nodes.auction-balancer.count=2", "failover={node: auction-balancer-1, at: 3s}"), "failover")...)
	engine.expectOnly(t)
	step := r.Summary.Steps[0]
	t.Logf("RESULT limits were met after %v ms; %v operations failed", figure(t, step, record.Recovery), figure(t, step, record.FailedOperations))
	if log := kept(t, r, "auction-balancer-2/keepalived.log"); !strings.Contains(log, "Entering MASTER STATE") || figure(t, step, record.LostWrites) != 0 {
		t.Errorf("writes were lost, or the address did not move:\n%s", log)
	}
}

func TestLabTheAuctionOnDocker(t *testing.T) {
	engine := dockerLab(t)
	r, _ := startFull(t, build(t), "platform="+engine.platform).end(0)
	engine.expectOnly(t)
	kept(t, r, "auction-db-1/statistics.txt")
}

func TestAFullTileOnDockerInLab(t *testing.T) {
	engine, binary := dockerLab(t), build(t)
	r, took := run(t, binary, 0, append(sets("platform="+engine.platform, "workload.stack=full", "load.tiles=1", "timing.measure=10s"), "tiles")...)
	engine.expectOnly(t)
	if said := command(t, binary, 4, "plan", "mail", "--set", "workload.stack=full"); !strings.Contains(said, "container") {
		t.Error("plan does not say where Postfix can run")
	}
	t.Logf("RESULT %d nodes passed in %v, with an app score of %.2f", len(r.Summary.Setup.Nodes), took, r.Summary.Metrics[0].Value)
	for _, name := range []string{"auction-broker-1/rabbitmq.conf", "store-db-1/postgres.log", "social-web-1/nginx.conf", "mail-1/postfix-main.cf"} {
		kept(t, r, name)
	}
}
