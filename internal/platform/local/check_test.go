//go:build linux

package local

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func wantFinding(t *testing.T, findings []platform.Finding, topic platform.Topic, severity platform.Severity, parts ...string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f platform.Finding) bool {
		return f.Topic == topic && f.Severity == severity &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(f.String(), part) })
	}) {
		t.Errorf("no %s on %s with %q among %q", severity, topic, parts, findings)
	}
}

func TestCheck(t *testing.T) {
	s := newBareSite(t)
	p := s.open()
	p.processors = func() (processors, error) { return machine(4, 4, 0), nil }
	reserved := node.Spec{Name: "r", Role: "db", CPUs: 3, Reserve: true}
	small := node.Spec{Name: "a", Role: "app", Memory: node.GiB, Disk: node.MiB}
	needing := func(spec node.Spec, needs node.Needs) []node.Demand { return []node.Demand{{Spec: spec, Needs: needs}} }
	specs := func(specs ...node.Spec) (demands []node.Demand) {
		for _, spec := range specs {
			demands = append(demands, node.Demand{Spec: spec, Needs: node.Needs{Memory: 3 * node.GiB}})
		}
		return demands
	}
	for _, test := range []struct {
		demands  []node.Demand
		topic    platform.Topic
		severity platform.Severity
		want     string
	}{
		{nil, platform.System, platform.OK, "runs Linux"},
		{nil, platform.CPU, platform.OK, "gives tilemark 4 CPUs. Nodes are held to whole CPUs by pinning"},
		{specs(driver("d")), platform.CPU, platform.OK, "drivers may use every CPU"},
		{specs(reserved, driver("d")), platform.CPU, platform.OK, "3 CPUs to themselves"},
		{specs(app("a", 4), driver("d")), platform.CPU, platform.OK, "lower priority"},
		{specs(reserved, app("a", 1), driver("d")), platform.CPU, platform.Blocker, "apart takes 5 CPUs"},
		{specs(app("a", 5)), platform.CPU, platform.Blocker, "Node a asks for 5 CPUs, and this machine gives tilemark only 4 CPUs."},
		{specs(app("a", 0.001)), platform.CPU, platform.Blocker, "at least 0.01"},
		{specs(app("a", 1), app("b", 1)), platform.Memory, platform.OK, "needs 6.0 GiB of memory, and 8.0 GiB"},
		{specs(app("a", 1), app("b", 1), app("c", 1)), platform.Memory, platform.Blocker, "needs 9.0 GiB"},
		{needing(small, node.Needs{Memory: 2 * node.GiB}), platform.Memory, platform.Blocker, "Raise nodes.app.memory"},
		{needing(small, node.Needs{Disk: 2 * node.MiB}), platform.Disk, platform.Blocker, "Raise nodes.app.disk"},
		{needing(small, node.Needs{Disk: node.MiB}), platform.Disk, platform.OK, "needs 1.0 MiB in " + s.datastore},
		{needing(small, node.Needs{Descriptors: descriptorLimit()}), platform.Descriptors, platform.OK, "may open"},
		{needing(small, node.Needs{Descriptors: descriptorLimit() + 1}), platform.Descriptors, platform.Blocker, "ulimit -Hn"},
		{specs(node.Spec{Name: "a", Datastore: "other"}), topicDatastore, platform.Blocker, `"other" is not listed`},
	} {
		wantFinding(t, p.Check(t.Context(), "", test.demands), test.topic, test.severity, test.want)
	}
	if left, err := os.ReadDir(s.datastore); err != nil || len(left) > 0 {
		t.Errorf("Check left %v (%v)", left, err)
	}
}

func manyDemands() []node.Demand {
	demands := make([]node.Demand, 2500)
	for i := range demands {
		demands[i] = node.Demand{
			Spec:  node.Spec{Name: node.Name(fmt.Sprint("n", i)), Role: "app", CPUs: 0.5, Memory: node.MiB, Disk: node.MiB},
			Needs: node.Needs{Descriptors: 1 << 30, Memory: node.GiB, Disk: 1 << 40},
		}
	}
	return demands
}

func TestManyLikeNodesGiveFewFindings(t *testing.T) {
	if findings := newBareSite(t).open().Check(t.Context(), "", manyDemands()); len(findings) > 12 {
		t.Errorf("%d findings", len(findings))
	}
}

func BenchmarkCheck(b *testing.B) {
	p, demands := New(Settings{}), manyDemands()
	for b.Loop() {
		p.Check(b.Context(), "", demands)
	}
}

func TestControllerNeedsDescriptorsToo(t *testing.T) {
	wantFinding(t, checkDescriptors(1023, make([]node.Demand, 200)), platform.Descriptors, platform.Blocker, "The controller needs 1,264")
}

func TestMemoryUnderOurCgroupsLimit(t *testing.T) {
	s, tree := newV2Site(t, "run.scope")
	must(t, tree.set(filepath.Join(tree.root, "run.scope", "memory.max"), "1073741824"))
	findings := s.open().Check(t.Context(), "", []node.Demand{{Spec: app("a", 1), Needs: node.Needs{Memory: 2 * node.GiB}}})
	wantFinding(t, findings, platform.Memory, platform.Blocker, "1.0 GiB more than is available under the limit")
}

func TestWhatARunHoldsCountsForIt(t *testing.T) {
	s := newBareSite(t)
	p := s.open()
	run := s.lease(p)
	created, hello := s.create(p, run, app("a", 1))

	demands := []node.Demand{{Spec: app("a", 1), Needs: node.Needs{Memory: 8*node.GiB + 64*node.KiB}}}
	wantFinding(t, p.Check(t.Context(), "", demands), platform.Memory, platform.Blocker)
	wantFinding(t, p.Check(t.Context(), run, demands), platform.Memory, platform.OK)

	fill(t, hello.Identity.Data, 8, 1<<20)
	held := diskHeld(t.Context(), created.folder, 1<<60)
	v := volume{datastores: []string{s.datastore}, size: 100 * node.GiB, free: 3 * node.GiB}
	for need, want := range map[node.Bytes]platform.Severity{node.GiB + held: platform.OK, node.GiB + held + node.MiB: platform.Blocker} {
		v.need = need
		if got := v.check(t.Context(), []*process{created}); got.Severity != want {
			t.Errorf("with %v held, a need of %v gives %v", held, need, got)
		}
	}
	v.need = node.GiB + 1
	if got := v.check(t.Context(), nil); got.Severity != platform.Blocker {
		t.Errorf("a need that eats into the margin gives %v", got)
	}
}

func TestDatastoresOnOneDiskShareItsSpace(t *testing.T) {
	s, second := newBareSite(t), canonical(t.TempDir())
	disk, err := examine(second)
	must(t, err)
	needs := node.Needs{Disk: disk.free / 4 * 3}
	findings := s.open(second).Check(t.Context(), "", []node.Demand{{Needs: needs}, {Spec: node.Spec{Datastore: second}, Needs: needs}})
	wantFinding(t, findings, platform.Disk, platform.Blocker, s.datastore+" and "+second)
}

func TestUnfitDatastores(t *testing.T) {
	s := newBareSite(t)
	check := func(datastore string) []platform.Finding {
		s.datastore = datastore
		return s.open().Check(t.Context(), "", []node.Demand{{Spec: node.Spec{Name: "app-1", Role: "app"}}})
	}
	wantFinding(t, check(filepath.Join(t.TempDir(), "absent")), topicDatastore, platform.Blocker, "no such file", "platform.datastores")
	if readOnly := t.TempDir(); os.Geteuid() != 0 {
		must(t, os.Chmod(readOnly, 0o500))
		wantFinding(t, check(readOnly), topicDatastore, platform.Blocker, "permission denied")
	}
	if strings.Contains(readText("/proc/self/mounts"), " /dev/shm tmpfs rw") {
		wantFinding(t, check("/dev/shm"), topicDatastore, platform.Warning, "flushes cost nothing")
	}
}

func TestOtherRuns(t *testing.T) {
	s := newBareSite(t)
	p := s.open()
	run := s.lease(p)
	s.deadRun("dead")
	if findings := p.checkRuns(run); len(findings) != 1 || findings[0].Severity != platform.OK {
		t.Errorf("a run that is alone finds %q", findings)
	}
	wantFinding(t, p.checkRuns(""), platform.Leftovers, platform.Warning, "(dead)", "`tilemark clean`")
	s.datastore = t.TempDir()
	wantFinding(t, s.open().checkRuns("second"), topicRuns, platform.Warning, "Another run is live", string(run))
}

func TestDescribeHost(t *testing.T) {
	s := newBareSite(t)
	writeFile(t, filepath.Join(s.proc, "cpuinfo"), "processor\t: 0\nmodel\t\t: 85\nmodel name\t: Example CPU @ 2.00GHz\n")
	hosts, err := s.open().Describe(t.Context())
	must(t, err)
	if h := hosts[0]; h.CPUModel != "Example CPU @ 2.00GHz" || h.Memory != 16<<30 || h.CPUs < 1 || !strings.HasPrefix(h.Kernel, "Linux ") {
		t.Errorf("Describe = %+v", h)
	}
}
