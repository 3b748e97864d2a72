package topology

import (
	"math/rand/v2"
	"testing"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/workload"
)

func TestEveryGroupOfUsersFallsToOneDriver(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		instances, drivers := make([]Instance, 1+r.IntN(30)), 1+r.IntN(12)
		var total int
		for i := range instances {
			users := 1 + r.IntN(1+r.IntN(5000))
			instances[i].Needs, total = workload.Needs{Drivers: node.Needs{Descriptors: users}, Groups: users}, total+users
		}
		all, shares := AssignDrivers(instances, drivers), 0
		for _, w := range all {
			if shares += len(w.Shares); w.Needs.Descriptors > 2*total/drivers+2*len(instances) {
				t.Fatalf("one of %d drivers has %d of %d connections", drivers, w.Needs.Descriptors, total)
			}
		}
		if shares > len(instances)+drivers {
			t.Fatalf("%d instances on %d drivers make %d shares", len(instances), drivers, shares)
		}
		for i, in := range instances {
			for _, group := range []int{0, r.IntN(in.Needs.Groups), in.Needs.Groups - 1} {
				owners := 0
				for _, w := range all {
					if share, ok := w.Shares[i]; ok && share.Owns(group) {
						owners++
					}
				}
				if owners != 1 {
					t.Fatalf("a group has %d drivers", owners)
				}
			}
		}
	}
}

func TestDriversAreAddedToKeepWithinTheirMachinesLimits(t *testing.T) {
	roomFor500 := (501 + AgentNeeds.Descriptors) * 10 / 9
	for name, c := range map[string]struct {
		limits  DriverLimits
		peak    bool
		drivers int
	}{
		"large":                   {limits: DriverLimits{CPUs: 512, Descriptors: 1 << 20, Ports: 60_000}, drivers: 2},
		"few CPUs":                {limits: DriverLimits{CPUs: 4, Descriptors: 1 << 20, Ports: 60_000}, drivers: 5},
		"memory only at the peak": {limits: DriverLimits{CPUs: 4, Descriptors: 1 << 20, Ports: 60_000}, peak: true, drivers: 2},
		"few descriptors":         {limits: DriverLimits{CPUs: 512, Descriptors: roomFor500, Ports: 60_000}, drivers: 20},
		"few ports":               {limits: DriverLimits{CPUs: 512, Descriptors: 1 << 20, Ports: 500}, drivers: 40},
	} {
		needs := workload.Needs{Drivers: node.Needs{Descriptors: 10_000, Memory: 10 * heapPerCPU}, Groups: 10_000, Peak: c.peak}
		if got := DriversFor([]Instance{{Needs: needs}}, c.limits, 2); got != c.drivers {
			t.Errorf("%s: %d drivers", name, got)
		}
	}
}

func TestEveryDriverNeedsRoomForTheWholeOfTheData(t *testing.T) {
	memory := func(data node.Bytes) node.Bytes {
		in := Instance{
			Agent: agent.Instance{Settings: make([]byte, data)}, Needs: workload.Needs{Drivers: node.Needs{Descriptors: 2}, Groups: 2},
		}
		return Topology{Instances: []Instance{in}, Drivers: 2}.Demands()[1].Needs.Memory
	}
	if more := memory(node.MiB) - memory(0); more != settingsCopies*node.MiB {
		t.Errorf("1 MiB of data adds %v to the second driver", more)
	}
}
