package placement

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"k8s.io/utils/cpuset"
)

func sysfs(files map[string]string) fstest.MapFS {
	sys := fstest.MapFS{"devices/system/cpu/online": {Data: []byte("0-3\n")}}
	for name, text := range files {
		sys[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return sys
}

func perCPU(file string, values ...int) map[string]string {
	files := map[string]string{}
	for cpu, value := range values {
		files[cpuFile(cpu, file)] = fmt.Sprint(value)
	}
	return files
}

func TestCoresAndNUMANodesAreRead(t *testing.T) {
	const siblings = "topology/thread_siblings_list"
	got := Read(sysfs(map[string]string{
		cpuFile(0, siblings): "0,2", cpuFile(1, siblings): "1,3", cpuFile(2, siblings): "0,2",
		"devices/system/node/node0/cpulist": "0,2", "devices/system/node/node12/cpulist": "1,3",
		"devices/system/node/node13/cpulist": "", // memory alone
	}), cpuset.New(1, 2, 3))
	if want := (Topology{{CPU: 1, Core: 1, NUMA: 12}, {CPU: 2, Core: 0}, {CPU: 3, Core: 3, NUMA: 12}}); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestKindsOfCoreAreRead(t *testing.T) {
	const clock = "cpufreq/cpuinfo_max_freq"
	for name, test := range map[string]struct {
		files map[string]string
		want  []Class
	}{
		"nothing is said": {nil, []Class{0, 0, 0, 0}},
		"Intel": {
			map[string]string{"devices/cpu_core/cpus": "0-1", "devices/cpu_atom/cpus": "2", "devices/cpu_lowpower/cpus": "3"},
			[]Class{1, 1, 2, 3},
		},
		"Arm, the slow cores first": {perCPU("cpu_capacity", 446, 446, 1024, 1024), []Class{2, 2, 1, 1}},
		"equal capacities":          {perCPU("cpu_capacity", 1024, 1024, 1024, 1024), []Class{0, 0, 0, 0}},
		"AMD's compact cores":       {perCPU(clock, 5100000, 3300000, 5100000, 3300000), []Class{1, 2, 1, 2}},
		"favoured cores":            {perCPU(clock, 5300000, 5100000, 4900000, 5100000), []Class{0, 0, 0, 0}},
		"a clock is missing":        {perCPU(clock, 5100000, 3300000), []Class{0, 0, 0, 0}},
	} {
		var got []Class
		for _, thread := range Read(sysfs(test.files), cpuset.New(0, 1, 2, 3)) {
			got = append(got, thread.Class)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAProcessThatIsConfinedToSlowCoresKnowsIt(t *testing.T) {
	got := Read(sysfs(perCPU("cpu_capacity", 446, 446, 1024, 1024)), cpuset.New(0))
	if got[0].Class != Efficiency {
		t.Errorf("got %+v", got)
	}
}
