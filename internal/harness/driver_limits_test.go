package harness

import (
	"context"
	"fmt"
	"testing"

	"tilemark/internal/machine"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// remoteHosts is two equal machines that can be asked for their files.
type remoteHosts struct {
	platform.Platform
	limits driverLimits
}

type remoteFiles struct {
	machine.Machine
	limits driverLimits
}

func (r remoteHosts) Describe(context.Context) ([]record.Host, error) {
	return []record.Host{{CPUs: r.limits.cpus}, {CPUs: r.limits.cpus}}, nil
}

func (r remoteHosts) Machine(record.Host) machine.Machine { return remoteFiles{limits: r.limits} }

func (r remoteFiles) Files(context.Context, ...string) (map[string]string, error) {
	return map[string]string{
		limitsFile: fmt.Sprintf("Max processes  7  7\nMax open files  1024  %d  files\n", r.limits.descriptors),
		portsFile:  fmt.Sprintf("1001\t%d\n", 1000+r.limits.ports),
	}, nil
}

func TestRemoteDriversAreSizedByTheirOwnMachines(t *testing.T) {
	needs := workload.Needs{Drivers: node.Needs{Descriptors: 10_000, Memory: 10 * heapPerCPU}, Groups: 10_000}
	roomFor500 := (501 + agentNeeds.Descriptors) * 10 / 9
	for name, c := range map[string]struct {
		limits  driverLimits
		drivers int
	}{
		"large":           {driverLimits{cpus: 512, descriptors: 1 << 20, ports: 60_000}, 2},
		"few CPUs":        {driverLimits{cpus: 4, descriptors: 1 << 20, ports: 60_000}, 5},
		"few descriptors": {driverLimits{cpus: 512, descriptors: roomFor500, ports: 60_000}, 20},
		"few ports":       {driverLimits{cpus: 512, descriptors: 1 << 20, ports: 500}, 40},
	} {
		p := &Plan{Platform: platform.Split{Drivers: remoteHosts{limits: c.limits}}}
		p.Study.Drivers = study.Drivers{Kind: "ssh", Count: 2, Hosts: []string{"a", "b"}}
		p.askDriverHosts(t.Context())
		got := p.drivers([]instance{{needs: needs}})
		if got != c.drivers || p.driverLimits() != c.limits || p.driverMachines(got) != 2 {
			t.Errorf("%s: %d drivers on %d machines with %+v", name, got, p.driverMachines(got), p.driverLimits())
		}
	}

	guests := &Plan{driver: node.Spec{CPUs: 10}}
	guests.Study.Drivers.Kind, guests.Study.Platform.Kind = "platform", "libvirt"
	if got := guests.drivers([]instance{{needs: needs}}); got != 2 || guests.driverMachines(got) != 2 {
		t.Errorf("guests of 10 CPUs: %d drivers", got)
	}
}
