package telemetry

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/record"
)

// cgroupOf returns the source of a process's throttling and, if its cgroup is its own, of its pressures.
func cgroupOf(f *files, pid int) func(*reading) {
	text := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(f.root, name)) // what is not there is not counted
		return string(content)
	}
	parent, _ := field(afterName([]byte(text(fmt.Sprintf("proc/%d/stat", pid)))), 1)
	var throttling string
	pressureFiles := map[record.Counter]string{}
	for line := range strings.Lines(text(fmt.Sprintf("proc/%d/cgroup", pid))) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || parts[1] != "" && !slices.Contains(strings.Split(parts[1], ","), "cpu") {
			continue
		}
		// A container may have its own cgroup mounted as the top one.
		mount := path.Join("sys/fs/cgroup", parts[1])
		dir := path.Join(mount, parts[2])
		if text(dir+"/cgroup.procs") == "" {
			dir = mount
		}
		if strings.Contains(text(dir+"/cpu.stat"), "nr_throttled") {
			throttling = dir + "/cpu.stat"
		}
		members := strings.Fields(text(dir + "/cgroup.procs"))
		belowRootV2 := parts[1] == "" && text(dir+"/cgroup.type") != ""
		if belowRootV2 && (parent == 0 || !slices.Contains(members, strconv.Itoa(int(parent)))) {
			for counter, resource := range pressures {
				pressureFiles[counter] = dir + "/" + resource + ".pressure"
			}
		}
	}
	return func(r *reading) {
		for counter, name := range pressureFiles {
			r.total(counter, f.read(name), "total=", 1e-6)
		}
		if throttling != "" {
			stat := f.read(throttling)
			periods, _ := keyed(stat, "nr_periods ")
			throttled, _ := keyed(stat, "nr_throttled ")
			r.shares[record.Throttled] = [2]float64{throttled, periods}
		}
	}
}
