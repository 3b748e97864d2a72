//go:build accept && linux

package accept

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
)

// underWay returns the most VMs so far that have been between the calls of two methods.
func underWay(v *vspheretest.VCenter, first, last string) func() int {
	var mu sync.Mutex
	var now, most int
	for method, change := range map[string]int{first: 1, last: -1} {
		v.On(method, func(*simulator.Method) types.BaseMethodFault {
			mu.Lock()
			defer mu.Unlock()
			now += change
			most = max(most, now)
			return nil
		})
	}
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return most
	}
}

// callsForVMs asks for all at once, so that only the platform bounds them. It removes half at once too, and the rest as a run's end does.
func callsForVMs(t *testing.T, count int) (calls int) {
	v := vspheretest.Start(t, vspheretest.Echo)
	settings, run := v.Settings(), platformtest.NewRun()
	p := vsphere.New(settings, nil, payload.Static("vsphere_scale_test.go"), nil) // the guests run no program
	defer platform.Disconnect(p)
	specs := make([]node.Spec, count)
	for i := range specs {
		specs[i] = node.Spec{Name: node.Name(fmt.Sprint("standby-", i+1)), Role: "standby"}
	}
	making, removing := underWay(v, "CloneVM_Task", "PowerOnVM_Task"), underWay(v, "PowerOffVM_Task", "Destroy_Task")
	before, began := v.Calls(), time.Now()
	v.Must(p.Lease(t.Context(), run, specs))
	_, err := platform.Gather(specs, func(spec node.Spec) ([]platform.Node, error) {
		created, err := p.Create(t.Context(), spec, node.Identity{Run: run, Node: spec.Name})
		return []platform.Node{created}, err
	})
	v.Must(err)
	made := time.Now()
	if listed, err := p.List(t.Context()); err != nil || len(listed) != count+2 {
		t.Fatalf("%d are listed: %v", len(listed), err)
	}
	v.Must(platform.DestroyRun(t.Context(), p, run))
	for method, n := range v.Calls() {
		calls += n - before[method]
	}
	t.Logf("RESULT %d VMs: made in %.1f s and destroyed in %.1f s, at most %d and %d at once, with %d calls (%.1f each)",
		count, made.Sub(began).Seconds(), time.Since(made).Seconds(), making(), removing(), calls, float64(calls)/float64(count))
	if most := max(making(), removing()); most > settings.Concurrency || min(making(), removing()) < 2 {
		t.Errorf("the concurrency is %d", settings.Concurrency)
	}
	if left := v.Traces(); len(left) > 0 {
		t.Errorf("%d remain, such as %s", len(left), left[0])
	}
	return calls
}

func TestAThousandVMsOnVSphere(t *testing.T) {
	if hundred, thousand := callsForVMs(t, 100), callsForVMs(t, 1000); thousand > 12*hundred {
		t.Error("the calls grow faster than the VMs")
	}
}
