package vsphere_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vmware/govmomi/object"

	"tilemark/internal/platform/vsphere/vspheretest"
)

func TestCountersAreConvertedAndGivenOnce(t *testing.T) {
	r := newRig(t, nil)
	r.Count(map[string]int64{
		"cpu.ready.summation": 250, "cpu.utilization.average": 2500, "datastore.totalReadLatency.average": 3,
		"datastore.totalWriteLatency.average": 7, "datastore.numberWriteAveraged.average": 90,
	})
	r.create(small)
	o := r.Capabilities().Observer.Observe(r.run, time.Now().Add(-3*time.Second))
	var all []string
	for range 2 {
		news, err := o.Counters(t.Context())
		r.Must(err)
		for _, c := range news {
			if all = append(all, fmt.Sprintf("%s %s %v %v at %.0f", c.Kind, c.Name, c.Values, c.Coarse, c.Ended)); c.Ended < 0 || c.Ended > 60 || c.Seconds != 1 {
				t.Errorf("%+v is at the wrong time", c)
			}
		}
	}
	expectText(t, all, "vm web-1 map[cpu_ready:0.25] true", "host DC0_C0_H1 map[all_cpus:16 cpus:4]",
		"datastore LocalDS_1 on DC0_C0_H0 map[disk_write_ms:7 disk_writes_per_second:90]")
	if slices.Sort(all); len(slices.Compact(slices.Clone(all))) != len(all) {
		t.Errorf("some came twice: %q", all)
	}
	if power, err := r.Capabilities().Meter.HostPower(t.Context(), vspheretest.Hosts[0], time.Now().Add(-time.Minute)); err != nil || len(power) > 0 {
		t.Errorf("power that was not collected is %v, %v", power, err)
	}
}

func TestTheSimulatorsOwnPerformanceManager(t *testing.T) {
	r := newRig(t, nil)
	r.create(small)
	since := time.Now().Add(-70 * time.Second)
	news, err := r.Capabilities().Observer.Observe(r.run, since).Counters(t.Context())
	r.Must(err)
	expectText(t, news, "vm web-1", " 20 map[cpu_ready:")
}

func TestPowerIsAbsentOnceAnUnmeteredHostIsInService(t *testing.T) {
	r := newRig(t, nil)
	r.Count(map[string]int64{"power.power.average": 300})
	resting := object.NewHostSystem(r.Admin.Client, r.Find("HostSystem", vspheretest.Hosts[1]))
	r.Do(resting.EnterMaintenanceMode(t.Context(), 0, false, nil))
	metered, since := r.Capabilities().Meter, time.Now().Add(-5*time.Second)
	if power, err := metered.HostPower(t.Context(), vspheretest.Hosts[0], since); len(power) < 4 || power[0].Watts != 300 {
		t.Errorf("the power is %v, %v", power, err)
	}
	r.Do(resting.ExitMaintenanceMode(t.Context(), 0))
	_, err := metered.HostPower(t.Context(), vspheretest.Hosts[0], since)
	expectText(t, err, "DC0_C0_H1 has come into service")
}

func TestOnlyDRSsMovesOfOurVMsInTheStepAreRecorded(t *testing.T) {
	r := newRig(t, nil)
	created := r.create(small)
	r.MoveAsDRS(r.nameOf(small))
	o := r.Capabilities().Observer.Observe(r.run, time.Now().Add(100*time.Millisecond))
	time.Sleep(200 * time.Millisecond) // the step begins in between, by more than the clocks' offset can be out
	r.MoveAsDRS(vspheretest.Bystander)
	_, err := created.Capabilities().Mover.Move(t.Context(), "live-migration")
	r.Must(err)
	from, to := r.MoveAsDRS(r.nameOf(small))
	moves, err := o.Moves(t.Context())
	if err != nil || len(moves) != 1 || moves[0].Node != "web-1" || moves[0].From.Host != from || moves[0].To.Host != to || moves[0].Ended <= 0 {
		t.Errorf("the moves are %+v, %v", moves, err)
	}
	if _, err := o.Counters(t.Context()); err != nil || created.Describe().Host != to {
		t.Errorf("the node is taken to be on %s: %v", created.Describe().Host, err)
	}
}
