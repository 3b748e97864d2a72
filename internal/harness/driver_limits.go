package harness

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strconv"

	"tilemark/internal/driver"
	"tilemark/internal/machine"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// driverLimits is what the least of the machines that hold drivers offers.
type driverLimits struct {
	cpus, descriptors int
	// ports is the source ports of one machine.
	ports int
}

// usualLimits are those of a new Linux guest or container, which cannot be asked before it exists.
// Its platform checks its descriptors.
var usualLimits = driverLimits{cpus: 1, descriptors: 1 << 20, ports: 60999 - 32768 + 1}

// driversRunHere reports whether the drivers are processes on this machine.
func (p *Plan) driversRunHere() bool {
	kind := p.Study.Drivers.Kind
	return kind != "ssh" && (kind != "platform" || p.Study.Platform.Kind == "local")
}

// driverLimits returns those of this machine only if the drivers run here.
func (p *Plan) driverLimits() driverLimits {
	switch {
	case p.driversRunHere():
		return driverLimits{cpus: runtime.NumCPU(), descriptors: driver.Descriptors(), ports: driver.Ports()}
	case p.driverHosts != nil:
		return *p.driverHosts
	}
	limits := usualLimits
	limits.cpus = max(1, int(p.driver.CPUs))
	return limits
}

// driverMachines returns how many ranges of source ports so many drivers have.
func (p *Plan) driverMachines(drivers int) int {
	switch {
	case p.driversRunHere():
		return 1
	case p.Study.Drivers.Kind == "ssh":
		return min(drivers, len(p.Study.Drivers.Hosts))
	case p.driverHosts != nil:
		return 1 // where the platform will place them is not known
	}
	return drivers
}

// askDriverHosts learns the limits of the hosts on which drivers are plain processes, if those are not this machine.
// A host that cannot be asked is reported by its platform's check.
func (p *Plan) askDriverHosts(ctx context.Context) {
	holder := p.Platform
	if split, ok := holder.(platform.Split); ok {
		holder = split.Drivers
	}
	reaching, ok := holder.(platform.Reaching)
	overSSH := p.Study.Drivers.Kind == "ssh" || p.Study.Platform.Kind == "ssh"
	if !ok || !overSSH || p.driverHosts != nil || p.driversRunHere() || p.batch() != nil {
		return
	}
	hosts, err := holder.Describe(ctx)
	if err != nil {
		return
	}
	all, err := platform.Gather(hosts, func(host record.Host) ([]driverLimits, error) {
		limits, err := limitsOf(ctx, reaching.Machine(host), host.CPUs)
		return []driverLimits{limits}, err
	})
	if err != nil || len(all) == 0 {
		return
	}
	least := all[0]
	for _, limits := range all {
		least.cpus = min(least.cpus, limits.cpus)
		least.descriptors = min(least.descriptors, limits.descriptors)
		least.ports = min(least.ports, limits.ports)
	}
	p.driverHosts = &least
}

const limitsFile, portsFile = "/proc/self/limits", "/proc/sys/net/ipv4/ip_local_port_range"

var hardFileLimit = regexp.MustCompile(`Max open files +\S+ +(\d+)`)

// limitsOf gives the usual limit for any that a host does not state.
func limitsOf(ctx context.Context, m machine.Machine, cpus int) (driverLimits, error) {
	limits := usualLimits
	limits.cpus = cpus
	if m == nil {
		return limits, errors.New("its system cannot be reached")
	}
	ctx, cancel := context.WithTimeout(ctx, platform.Silence)
	defer cancel()
	files, err := m.Files(ctx, limitsFile, portsFile)
	if match := hardFileLimit.FindStringSubmatch(files[limitsFile]); match != nil {
		limits.descriptors, _ = strconv.Atoi(match[1]) // it is all digits
	}
	var low, high int
	if n, _ := fmt.Sscan(files[portsFile], &low, &high); n == 2 {
		limits.ports = high - low + 1
	}
	return limits, err
}
