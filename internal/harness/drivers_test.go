package harness

import (
	"encoding/json"
	"math/rand/v2"
	"runtime"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/workload"
)

func TestEveryGroupOfUsersFallsToOneDriver(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		instances, drivers := make([]instance, 1+r.IntN(30)), 1+r.IntN(12)
		var total int
		for i := range instances {
			users := 1 + r.IntN(1+r.IntN(5000))
			instances[i].needs, total = workload.Needs{Drivers: node.Needs{Descriptors: users}, Groups: users}, total+users
		}
		all, shares := deal(instances, drivers), 0
		for _, w := range all {
			if shares += len(w.shares); w.needs.Descriptors > 2*total/drivers+2*len(instances) {
				t.Fatalf("one of %d drivers has %d of %d connections", drivers, w.needs.Descriptors, total)
			}
		}
		if shares > len(instances)+drivers {
			t.Fatalf("%d instances on %d drivers make %d shares", len(instances), drivers, shares)
		}
		for i, in := range instances {
			for _, group := range []int{0, r.IntN(in.needs.Groups), in.needs.Groups - 1} {
				owners := 0
				for _, w := range all {
					if share, ok := w.shares[i]; ok && share.Owns(group) {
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

func TestDriversAreAddedToKeepTheirHeapsSmall(t *testing.T) {
	heap := heapPerCPU * node.Bytes(max(1, runtime.NumCPU()/2))
	for _, peak := range []bool{false, true} {
		needs := workload.Needs{Drivers: node.Needs{Descriptors: 12, Memory: heap * 5 / 2}, Groups: 12, Peak: peak}
		if got, want := (&Plan{}).drivers([]instance{{needs: needs}}), map[bool]int{false: 3, true: 1}[peak]; got != want {
			t.Errorf("%+v has %d drivers, want %d", needs, got, want)
		}
	}
}

func TestEveryDriverNeedsRoomForTheWholeOfTheData(t *testing.T) {
	memory := func(data node.Bytes) node.Bytes {
		p := &Plan{}
		p.Study.Drivers.Count = 2
		u := &unit{settings: map[string]json.RawMessage{"": make([]byte, data)}}
		p.units = []*unit{u}
		needs := workload.Needs{Drivers: node.Needs{Descriptors: 2}, Groups: 2}
		return p.demands([]instance{{unit: u, needs: needs}})[1].Needs.Memory
	}
	if more := memory(node.MiB) - memory(0); more != settingsCopies*node.MiB {
		t.Errorf("1 MiB of data adds %v to the second driver", more)
	}
}
