package docker

import (
	"testing"
	"testing/fstest"
)

func TestTheKeeperFindsItsLimitsInEitherVersionOfCgroups(t *testing.T) {
	const quota, memory = "90000 100000\n", "268435456\n"
	for name, c := range map[string]struct {
		own   string
		files map[string]string
		want  limits
	}{
		"v2":              {"0::/\n", map[string]string{"cpu.max": quota, "memory.max": memory}, limitsHeld},
		"v2, in the host": {"0::/a/b\n", map[string]string{"a/b/cpu.max": quota, "a/b/memory.max": memory}, limitsHeld},
		"v2, no cpu":      {"0::/\n", map[string]string{"memory.max": memory}, limitsIgnored},
		"v2, no ceiling":  {"0::/\n", map[string]string{"cpu.max": quota, "memory.max": "max\n"}, limitsIgnored},
		"v1": {"3:cpu:/docker/a\n", map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "90000\n", "memory/memory.limit_in_bytes": memory,
		}, limitsHeld},
		"v1, no quota": {"3:cpu:/\n", map[string]string{
			"cpu/cpu.cfs_quota_us": "-1\n", "memory/memory.limit_in_bytes": memory,
		}, limitsIgnored},
		"none": {"", nil, limitsHidden},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.own)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readLimits(root); got != c.want {
			t.Errorf("%s: the limits are %s", name, got)
		}
	}
}
