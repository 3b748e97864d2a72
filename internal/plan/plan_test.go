package plan_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"tilemark/internal/action/change"
	"tilemark/internal/action/lanes"
	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/micro"
	"tilemark/internal/workload/store"
	"tilemark/internal/workload/tile"
)

func compile(p *fake.Platform, text string) (*plan.Experiment, error) {
	return plan.Compile(study.Source{Name: "s.yaml", Text: []byte("platform: fake\n" + text)}, study.Options{}, plan.Kinds{
		Workloads: []workload.Kind{auction.Kind(), store.Kind(), tile.Kind(), micro.Kind()},
		Platforms: []platform.Kind{p.Kind()},
		Actions:   []plan.ActionKind{change.Elastic(), change.Failover(), lanes.Kind()},
	})
}

func arm(t *testing.T, text string) *plan.Arm {
	t.Helper()
	experiment, err := compile(&fake.Platform{Virtual: true}, text)
	if err != nil {
		t.Fatal(err)
	}
	return experiment.Arms[0]
}

var modes = []string{
	"workload: auction\nload: {find: users, curve: [100%, 50%]}\npower: {meters: [{kind: vsphere}]}",
	"workload: store\nload: {users: 8}\nscale: {cpus: [1, 2]}",
	"workload: micro",
	"workload: tile\nload: {tiles: 4}",
	"workload: {kind: auction, stack: full}\nload: {users: 90}\nelastic: {cpu: {max_count: 3}}",
	"tenants: [{name: a, workload: store, load: {users: 3}}, {name: b, workload: auction, load: {users: 30}}]",
}

func TestPlanningContactsNothingAndGivesTheSameStepsEachTime(t *testing.T) {
	for _, text := range modes {
		p := &fake.Platform{Virtual: true}
		experiment, err := compile(p, text)
		if err != nil {
			t.Fatal(err)
		}
		a := experiment.Arms[0]
		stage := a.Schedule.Ahead(schedule.History{})[0]
		first, second := a.Step(stage, plan.Facts{Hosts: 4}), a.Step(stage, plan.Facts{Hosts: 4})
		if first.Work == nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%s\ngave %+v, and then %+v", text, first, second)
		}
		a.Rehearsal(plan.Facts{})
		if experiment.Estimate(experiment.Arms) == 0 || len(a.Describe()) == 0 || len(p.Log()) > 0 {
			t.Errorf("%s\nhas no estimate or description, or made the calls %v", text, p.Log())
		}
	}
}

func TestLanesAskForRoomForTheirClonesAndMoves(t *testing.T) {
	a := arm(t, "workload: tile\nload: {tiles: 4}")
	topology := a.Topology(a.HighestCertain, plan.Facts{Hosts: 4})
	var moving []string
	for _, demand := range append(topology.Demands(), topology.Transient...) {
		if demand.Moves != nil || demand.Spare {
			moving = append(moving, fmt.Sprint(demand.Spec.Name, demand.Moves))
		}
	}
	const want = "auction-1[live-migration] social-1[shared-nothing-migration] mail-1[storage-migration] " +
		"auction-2[live-migration] social-2[shared-nothing-migration] mail-2[storage-migration] standby-1-clone[] standby-2-clone[]"
	if got := strings.ReplaceAll(strings.Join(moving, " "), " [", "["); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDriversInGuestsAreSizedByTheirOwnCPUs(t *testing.T) {
	drivers := func(cpus node.CPUs) int {
		a := arm(t, fmt.Sprintf("workload: auction\nload: {users: 10000}\ndrivers: {kind: platform}\nnodes: {driver: {cpus: %g}}", float64(cpus)))
		return a.Topology(a.HighestCertain, plan.Facts{}).Drivers
	}
	if small, large := drivers(1), drivers(10); small != 2 || large != 1 {
		t.Errorf("%d drivers of one CPU, and %d of ten", small, large)
	}
}

func TestTheWarmUpWaitsForABMC(t *testing.T) {
	const bmc = "{kind: redfish, url: bmc.example}"
	for _, c := range []struct {
		meter, more string
		want        time.Duration
	}{
		{bmc, "", 20 * time.Second},
		{"{kind: ipmi}", "profile: standard", 20 * time.Second},
		{bmc, "timing: {measure: 1m}", 20 * time.Second},
		{bmc, "timing: {warmup: 2s}", 2 * time.Second},
		{"{kind: rapl}", "", 3 * time.Second},
	} {
		a := arm(t, "workload: store\nload: {users: 1}\npower: {meters: ["+c.meter+"]}\n"+c.more)
		if got := a.Step(schedule.Stage{Purpose: record.Fixed, Level: a.First}, plan.Facts{}).Timing.Warmup; got != c.want {
			t.Errorf("%+v has a warm-up of %v", c, got)
		}
	}
}

func TestActionsThatCannotWorkAreRefused(t *testing.T) {
	const tiles = "workload: {kind: tile, stack: full}\nload: {tiles: 2}\ntiming: {measure: 60s}\nnodes: {auction-app: {count: 2}}\n"
	for text, want := range map[string]string{
		tiles + "failover: {node: auction-app-2}":              `there is no node "auction-app-2"`,
		tiles + "failover: {node: auction-app-1, evict: true}": "only the servers of a lone workload",
		tiles + "elastic: {cpu: {max_count: 3}}":               "cannot go with tiles or scale",
		"workload: {kind: auction, stack: full}\nload: {find: users}\nnodes: {auction-app: {count: 2}}\n" +
			"failover: {node: auction-app-1}": "which is 10s, and must be under 0s; raise timing.measure",
	} {
		if _, err := compile(&fake.Platform{Virtual: true}, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}
