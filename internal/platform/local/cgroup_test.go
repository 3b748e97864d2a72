//go:build linux

package local

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/platformtest"
)

func TestLocate(t *testing.T) {
	const (
		v1 = "30 25 0:26 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n31 25 0:27 / /cg/cpu,cpuacct rw shared:4 - cgroup cgroup rw,cpu,cpuacct\n"
		v2 = "32 25 0:28 / /cg/unified rw - cgroup2 cgroup2 rw\n"
	)
	for name, test := range map[string]struct {
		memberships, mounts string
		want                hierarchy
	}{
		"v2":     {"0::/a/b.scope", v2, hierarchy{dir: "/cg/unified/a/b.scope", mount: "/cg/unified", version: 2}},
		"hybrid": {"3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/b", v1 + v2, hierarchy{dir: "/cg/cpu,cpuacct/a", mount: "/cg/cpu,cpuacct", version: 1}},
		"container": {
			"2:cpu:/docker/1f", "31 25 0:27 /docker/1f /cg/cpu ro - cgroup cgroup rw,cpu",
			hierarchy{dir: "/cg/cpu", mount: "/cg/cpu", version: 1},
		},
		"another subtree is mounted": {"2:cpu:/a", "31 25 0:27 /b /cg/cpu rw - cgroup cgroup rw,cpu", hierarchy{}},
		"outside the namespace":      {"0::/../a", v2, hierarchy{}},
		"v1 is not mounted":          {"2:cpu:/a\n0::/b", v2, hierarchy{}},
		"nothing":                    {"", "", hierarchy{}},
	} {
		if got := locate("cpu", test.memberships, test.mounts); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestAncestorsLimits(t *testing.T) {
	for version, files := range map[int]map[string]string{
		1: {
			"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000", "memory.limit_in_bytes": "9223372036854771712",
			"a/cpu.cfs_quota_us": "75000", "a/cpu.cfs_period_us": "50000", "a/b/cpu.cfs_quota_us": "-1", "a/b/cpu.cfs_period_us": "100000",
			"a/memory.limit_in_bytes": "1000", "a/memory.usage_in_bytes": "900",
			"a/memory.stat": "inactive_file 1\ntotal_active_file 100\ntotal_inactive_file 200",
		},
		2: {
			"a/cpu.max": "150000 100000", "a/b/cpu.max": "400000 100000", "a/b/memory.max": "max",
			"a/memory.max": "1000", "a/memory.current": "900", "a/memory.stat": "active_file 100\ninactive_file 200",
		},
	} {
		root := t.TempDir()
		for file, content := range files {
			writeFile(t, filepath.Join(root, file), content)
		}
		h := hierarchy{dir: filepath.Join(root, "a", "b"), mount: root, version: version}
		if room, limited := h.memoryRoom(); h.quota() != 1.5 || room != 400 || !limited {
			t.Errorf("v%d: quota %v and room %d, want 1.5 CPUs and 400", version, h.quota(), room)
		}
	}
}

func TestConformanceOnV2(t *testing.T) {
	for name, own := range map[string]string{"Root": "", "Delegated": "run.scope"} {
		t.Run(name, func(t *testing.T) {
			platformtest.Run(t, func(t *testing.T) platformtest.Site {
				s, tree := newV2Site(t, own)
				site := s.conformance()
				site.Abandon = func(controller platform.Platform, run node.RunID) {
					abandon(controller, run)
					// A dead controller is in no cgroup, and whoever cleans up is in another.
					must(t, tree.set(filepath.Join(tree.root, "cgroup.procs"), strconv.Itoa(os.Getpid())))
				}
				return site
			})
		})
	}
}

func wantFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for file, want := range files {
		if got := readText(filepath.Join(dir, file)); got != want {
			t.Errorf("%s holds %q, want %q", file, got, want)
		}
	}
}

func TestV2CgroupOfOurOwnIsUsedAndRestored(t *testing.T) {
	s, tree := newV2Site(t, "run.scope")
	p, own, self := s.open(), filepath.Join(tree.root, "run.scope"), strconv.Itoa(os.Getpid())
	spec := node.Spec{Name: "a", Role: "app", CPUs: 0.25, Memory: node.GiB}
	wantFinding(t, p.Check(t.Context(), "", []node.Demand{{Spec: spec}}), platform.CPU, platform.OK, "cgroup v2 quota")
	if left := children(own); len(left) > 0 {
		t.Errorf("Check left %v", left)
	}

	run := s.lease(p, spec, app("unbounded", 0))
	created, hello := s.create(p, run, spec)
	group := folderPrefix + string(run)
	wantFiles(t, own, map[string]string{
		"cgroup.procs": "", group + ".controller/cgroup.procs": self, group + "/cpu.weight": "10",
		group + "/node-a/cgroup.procs": strconv.Itoa(hello.PID), group + "/node-a/cpu.max": "25000 100000",
		group + "/node-a/memory.max": "1073741824", group + "/node-a/memory.swap.max": "0",
	})
	if got := created.Describe(); !strings.HasPrefix(got.Held, "cgroup v2 quota, on CPU") || got.Memory != 1<<30 {
		t.Errorf("Describe = %+v", got)
	}

	must(t, put(created.cgroups.memory.dir, "memory.events", "oom 1\noom_kill 1"))
	must(t, platform.DestroyRun(t.Context(), p, run))
	if created.exit != "was killed by SIGKILL (out of memory)" {
		t.Errorf("the node %s", created.exit)
	}
	wantFiles(t, own, map[string]string{"cgroup.procs": self, "cgroup.subtree_control": ""})
	s.wantGone(run)
}

func TestV2CgroupSharedWithOthersIsLeftAlone(t *testing.T) {
	s, tree := newV2Site(t, "session.scope", os.Getppid())
	p, own := s.open(), filepath.Join(tree.root, "session.scope")
	members := readText(filepath.Join(own, "cgroup.procs"))
	findings := p.Check(t.Context(), "", []node.Demand{{Spec: node.Spec{Name: "a", Role: "app", CPUs: 0.5, Memory: node.GiB}}})
	wantFinding(t, findings, platform.CPU, platform.Blocker, "only whole CPUs", "nodes.app.cpus", "no systemd here")
	wantFinding(t, findings, platform.Memory, platform.Warning, "not enforced")
	wantError(t, p.Lease(t.Context(), "fraction", []node.Spec{app("a", 0.5)}), "only whole CPUs")
	s.wantGone("fraction")

	created, _ := s.create(p, s.lease(p), node.Spec{Name: "a", Role: "app", CPUs: 1, Memory: node.GiB})
	if got := created.Describe(); !strings.HasPrefix(got.Held, "pinned to CPU") || !strings.HasSuffix(got.Held, "memory not enforced") || got.Memory != 0 {
		t.Errorf("Describe = %+v", got)
	}
	wantFiles(t, own, map[string]string{"cgroup.procs": members, "cgroup.subtree_control": ""})
	if made := children(own); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

// realV1 returns a platform that can write this machine's v1 cgroups.
func realV1(t *testing.T) (*site, *Platform) {
	s := newSite(t)
	p := s.open()
	if groups := p.cgroups(); groups.cpu.version != 1 || groups.memory.version != 1 {
		t.Skip("this user has no writable cgroup v1 here")
	}
	return s, p
}

func TestV1HoldsTheNode(t *testing.T) {
	s, p := realV1(t)
	spec := node.Spec{Name: "tasks", Role: "app", CPUs: 0.5, Memory: 128 * node.MiB}
	run := s.lease(p, spec)
	created, hello := s.create(p, run, spec)

	theirs := ownCgroups("/proc")
	memberships, mounts := readText("/proc/"+strconv.Itoa(hello.PID)+"/cgroup"), readText("/proc/self/mountinfo")
	cpu, memory := locate("cpu", memberships, mounts), locate("memory", memberships, mounts)
	if below := filepath.Join(folderPrefix+string(run), "node-tasks"); cpu.dir != filepath.Join(theirs.cpu.dir, below) ||
		memory.dir != filepath.Join(theirs.memory.dir, below) {
		t.Fatalf("the agent is in %s and %s", cpu.dir, memory.dir)
	}
	wantFiles(t, cpu.dir, map[string]string{"cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000", "../cpu.shares": "1024"})
	wantFiles(t, memory.dir, map[string]string{"memory.limit_in_bytes": "134217728"})

	_, err := ask(t.Context(), created, "swell")
	must(t, err)
	<-created.ended
	if state, err := created.Inspect(t.Context()); err != nil || state.Exit != "was killed by SIGKILL (out of memory)" {
		t.Errorf("after taking twice its memory, Inspect = %q, %v", state.Exit, err)
	}
}

func TestV1NodesThatShareCPUsWeighLessThanDrivers(t *testing.T) {
	s, p := realV1(t)
	run := s.lease(p, app("a", 1))
	first, _ := s.create(p, run, app("a", 1))
	s.create(p, run, app("unbounded", 0))
	_, hello := s.create(p, run, driver("driver"))
	wantFiles(t, first.cgroups.cpu.dir, map[string]string{"../cpu.shares": "102"})
	if cpus, _ := p.processors(); len(cpus.topology) > 1 {
		wantFiles(t, first.cgroups.cpu.dir, map[string]string{"cpu.cfs_quota_us": "100000"})
	}
	if got := readText("/proc/" + strconv.Itoa(hello.PID) + "/cgroup"); got != readText("/proc/self/cgroup") {
		t.Errorf("the driver is not in our own cgroups:\n%s", got)
	}
}

func TestCgroupTakesAServiceThatLeftTheGroup(t *testing.T) {
	s, p := realV1(t)
	run := s.lease(p)
	_, hello := s.create(p, run, app("daemon", 1))
	if !slices.ContainsFunc(s.list(p), func(r platform.Resource) bool { return r.Kind == kindCgroup }) {
		t.Error("no cgroup is listed")
	}
	must(t, platform.DestroyRun(t.Context(), p, run))
	must(t, processGroup(hello.Service).awaitEnd(t.Context()))
	s.wantGone(run)
}
