package testbed

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strconv"

	"tilemark/internal/driver"
	"tilemark/internal/host/machine"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/topology"
)

// controllerLimits returns what this machine offers to drivers.
func controllerLimits() *topology.DriverLimits {
	return &topology.DriverLimits{CPUs: runtime.NumCPU(), Descriptors: driver.Descriptors(), Ports: driver.Ports()}
}

// learnDriverLimits asks the other machines on which drivers are plain processes, unless it has already.
// A machine that cannot be asked is reported by its platform's check.
func (t *Testbed) learnDriverLimits(ctx context.Context) {
	if t.facts.Drivers != nil || t.Drivers.Place != plan.OnHosts {
		return
	}
	holder := t.platform
	if split, ok := holder.(platform.Split); ok {
		holder = split.Drivers
	}
	t.facts.Drivers = leastLimits(ctx, holder)
}

// leastLimits returns the least of each limit among a platform's hosts, or nil if they cannot all be asked.
func leastLimits(ctx context.Context, p platform.Platform) *topology.DriverLimits {
	machineOf := p.Capabilities().Machine
	if machineOf == nil {
		return nil
	}
	hosts, err := p.Describe(ctx)
	if err != nil {
		return nil
	}
	all, err := platform.Gather(hosts, func(host record.Host) ([]topology.DriverLimits, error) {
		limits, err := limitsOf(ctx, machineOf(host), host.CPUs)
		return []topology.DriverLimits{limits}, err
	})
	if err != nil || len(all) == 0 {
		return nil
	}
	least := all[0]
	for _, limits := range all {
		least.CPUs = min(least.CPUs, limits.CPUs)
		least.Descriptors = min(least.Descriptors, limits.Descriptors)
		least.Ports = min(least.Ports, limits.Ports)
	}
	return &least
}

const limitsFile, portsFile = "/proc/self/limits", "/proc/sys/net/ipv4/ip_local_port_range"

var hardFileLimit = regexp.MustCompile(`Max open files +\S+ +(\d+)`)

// limitsOf gives the usual limit for any that a host does not state.
func limitsOf(ctx context.Context, m machine.Machine, cpus int) (topology.DriverLimits, error) {
	limits := plan.UsualDriverLimits
	limits.CPUs = cpus
	if m == nil {
		return limits, errors.New("its system cannot be reached")
	}
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	files, err := m.Files(ctx, limitsFile, portsFile)
	if match := hardFileLimit.FindStringSubmatch(files[limitsFile]); match != nil {
		limits.Descriptors, _ = strconv.Atoi(match[1]) // it is all digits
	}
	var low, high int
	if n, _ := fmt.Sscan(files[portsFile], &low, &high); n == 2 {
		limits.Ports = high - low + 1
	}
	return limits, err
}
