//go:build linux

package local

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"k8s.io/utils/cpuset"
)

// unlimited is how systemd writes no limit.
const unlimited = math.MaxUint64

// amountLimit is a limit whose control file holds a number, with the name of systemd's property for it.
type amountLimit struct{ file, property string }

var (
	memoryLimits = []amountLimit{
		{"memory.max", "MemoryMax"}, {"memory.high", "MemoryHigh"}, {"memory.swap.max", "MemorySwapMax"},
	}
	tasksLimit = amountLimit{"pids.max", "TasksMax"}
	// fixedLimits are those that a scope is not given, since they need controllers that it does not ask for.
	fixedLimits = []string{"io.max", "cpuset.mems"}
)

// limitMismatch is a limit that would not be the same for nodes in a scope as it is for tilemark.
type limitMismatch struct{ file string }

func (e limitMismatch) Error() string {
	return fmt.Sprintf("in a scope of their own, nodes would not have the %s that tilemark has", e.file)
}

// tightest returns the lowest number in a control file of our cgroup and its ancestors.
func (h hierarchy) tightest(file string) uint64 {
	var lowest uint64 = unlimited
	for _, dir := range h.lineage() {
		if amount, ok := readNumber(filepath.Join(dir, file)); ok {
			lowest = min(lowest, uint64(amount))
		}
	}
	return lowest
}

// limitProperties gives a scope the limits that a cgroup is under. Nodes keep to its CPUs by their affinity.
func limitProperties(h hierarchy) []systemd.Property {
	// Without this, a scope would get systemd's default, which a login does not have.
	properties := []systemd.Property{property(tasksLimit.property, h.tightest(tasksLimit.file))}
	for _, limit := range memoryLimits {
		if amount := h.tightest(limit.file); amount != unlimited {
			properties = append(properties, property(limit.property, amount))
		}
	}
	if quota := h.quota(); quota > 0 {
		properties = append(properties, property("CPUQuotaPerSecUSec", uint64(math.Round(float64(quota)*1e6))))
	}
	return properties
}

func property[Value string | []string | int32 | uint64](name string, value Value) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

// checkSameLimits reads back what a scope is really under: systemd ignores a limit whose controller it lacks.
// A tighter one is refused too, as the run's CPUs and memory are planned by those of our own cgroup.
func checkSameLimits(own, scope hierarchy, allowed []int) error {
	const rounding = 0.001
	if math.Abs(float64(own.quota()-scope.quota())) > rounding {
		return limitMismatch{"cpu.max"}
	}
	for _, limit := range memoryLimits {
		if own.tightest(limit.file) != scope.tightest(limit.file) {
			return limitMismatch{limit.file}
		}
	}
	if scope.tightest(tasksLimit.file) > own.tightest(tasksLimit.file) {
		return limitMismatch{tasksLimit.file}
	}
	for _, dir := range slices.Concat(own.lineage(), scope.lineage()) {
		if slices.Contains(own.lineage(), dir) && slices.Contains(scope.lineage(), dir) {
			continue
		}
		for _, file := range fixedLimits {
			if readText(filepath.Join(dir, file)) != "" {
				return limitMismatch{file}
			}
		}
		cpus, _ := cpuset.Parse(readText(filepath.Join(dir, "cpuset.cpus"))) // the kernel wrote it
		if !cpus.IsEmpty() && !cpuset.New(allowed...).IsSubsetOf(cpus) {
			return limitMismatch{"cpuset.cpus"}
		}
	}
	return nil
}
