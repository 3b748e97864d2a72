//go:build accept && linux

package accept

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
	"tilemark/internal/record"
)

// vcenter is a simulator, as the binary is told of it.
type vcenter struct {
	*vspheretest.VCenter
	place
}

// startVCenter gives the login through govc's variables, and clears the others.
func startVCenter(t *testing.T, guest vspheretest.Guest) vcenter {
	v := vspheretest.Start(t, guest)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GOVC_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("GOVC_URL", strings.Replace(v.URL, "://", "://"+vspheretest.User+":"+vspheretest.Password+"@", 1))
	t.Setenv("GOVC_TLS_CA_CERTS", v.CAFile)
	t.Setenv("GOVC_NETWORK", "VM Network")
	return vcenter{v, place{fmt.Sprintf("{kind: vsphere, datastores: [%s], image: %s}", strings.Join(vspheretest.Datastores, ", "), v.Image), v.Traces}}
}

func (v vcenter) study(settings ...string) []string {
	return sets(append([]string{"platform=" + v.platform}, settings...)...)
}

// vmOf returns the name of a node's VM.
func (v vcenter) vmOf(t *testing.T, node string) string {
	names := v.Traces()
	i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, "-"+node) })
	if i < 0 {
		t.Fatalf("%s is not among %v", node, names)
	}
	return names[i]
}

func (v vcenter) expectUntouched(t *testing.T) {
	t.Helper()
	if v.expectOnly(t); fmt.Sprint(v.Policies()) != "[dynamic dynamic]" || len(v.Sessions()) > 0 {
		t.Errorf("the power policies are %v, with %d sessions open", v.Policies(), len(v.Sessions()))
	}
}

func expectSaid(t *testing.T, said string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(said, want) {
			t.Errorf("%q is not in: %s", want, said)
		}
	}
	if strings.Contains(said, vspheretest.Password) {
		t.Error("the password is shown")
	}
}

const untried = "tried only on a simulator"

// driversToo keeps "clean" from looking at this machine, where other tests may be running.
const driversToo = "drivers.kind=platform"

var (
	briefAuction = []string{"load.users=20", "relax=20", "timing={ramp: 0s, warmup: 0s, measure: 1s}"}
	longAuction  = []string{"load.users=20", "relax=20", "timing={ramp: 0s, warmup: 0s, measure: 5min}", "platform.power_policy=low-power", driversToo}
)

// This needs none of the labs.
func TestLabVSphereSimulator(t *testing.T) {
	binary, agents := build(t, static), vspheretest.Processes(t)
	t.Run("Conformance", func(t *testing.T) {
		v, program := startVCenter(t, agents), payload.Static(binary)
		platformtest.Run(t, func(t *testing.T) platformtest.Site {
			s := site(t, v.place)
			s.Open = func(before func() error) platform.Platform { return vsphere.New(v.Settings(), nil, program, before) }
			s.Abandon = func(_ platform.Platform, run node.RunID) { v.Lapse(run) }
			return s
		})
	})
	for _, c := range []struct {
		name  string
		check func(*testing.T, string, vcenter)
	}{{"FullScore", fullScoreOnVSphere}, {"Faults", faultsOnVSphere}, {"CleanAfterAKill", cleanOnVSphere}} {
		t.Run(c.name, func(t *testing.T) { c.check(t, binary, startVCenter(t, agents)) })
	}
}

// In the middle of the step the login expires, and DRS moves a node.
func fullScoreOnVSphere(t *testing.T, binary string, v vcenter) {
	v.Count(map[string]int64{
		"power.power.average": 300, "cpu.ready.summation": 50, "datastore.totalWriteLatency.average": 4, "datastore.numberWriteAveraged.average": 100,
	})
	running := start(t, []string{binary}, append(v.study("workload.size=tiny", "load.tiles=1", "relax=100", "timing={ramp: 0s, warmup: 1s, measure: 5s}",
		"platform.power_policy=high-performance", "power={idle: 0s, meters: [{kind: vsphere, every: 1s}]}"), "tiles")...)
	running.awaitSeconds(1)
	v.Expire()
	from, to := v.MoveAsDRS(v.vmOf(t, "store-1"))
	expectSaid(t, fmt.Sprint(v.Policies()), "[static static]")
	r, took := running.end(0)
	v.expectUntouched(t)
	expectLabels(t, r.Summary, record.Simulated)

	step := r.Summary.Steps[0]
	score, full := step.Metric(record.Score)
	watts, _ := step.Power.Of(record.CoversServer)
	perKilowatt := slices.IndexFunc(step.Metrics, func(m record.Metric) bool { return m.Name == record.Score+record.PerKilowatt })
	if t.Logf("RESULT a score of %.3f at %v W; the run took %v", score.Value, watts, took); !full || watts != 600 || perKilowatt < 0 ||
		math.Abs(step.Metrics[perKilowatt].Value-score.Value/0.6) > 1e-9 {
		t.Errorf("the metrics are %+v, and power is %+v", step.Metrics, step.Power)
	}
	if m := step.Moves; len(m) != 1 || m[0].Node != "store-1" || m[0].From.Host != from || m[0].To.Host != to {
		t.Errorf("the moves are %+v", m)
	}
	var counted []string
	for _, c := range step.Counters {
		counted = append(counted, fmt.Sprint(c.Kind, " ", c.Name, " ", c.Values))
	}
	expectSaid(t, strings.Join(counted, "\n"), "vm auction-1 map[cpu_ready:0.05]", "datastore LocalDS_0 on DC0_C0_H1 map[disk_write_ms:4 disk_writes_per_second:100]")
	expectSaid(t, command(t, binary, 0, "report", r.Dir), untried, "simulated", "moved by the platform")
	for _, format := range []string{"html", "json", "csv", "junit", "benchfmt"} {
		if report := strings.Join(tool(t, binary, "report", r.Dir, "--format", format), " "); !strings.Contains(report, "simulated") || format == "csv" && !strings.HasSuffix(report, ",true") {
			t.Errorf("the report in %s lacks the label", format)
		}
	}
	expectSaid(t, command(t, binary, 3, "verify", r.Dir), "The platform or its disk was a simulator.")
	v.Must(filepath.WalkDir(r.Dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		expectSaid(t, string(content))
		return err
	}))
}

func faultsOnVSphere(t *testing.T, binary string, v vcenter) {
	fails := func(want string) {
		t.Helper()
		expectSaid(t, command(t, binary, 4, append(v.study(briefAuction...), "run", "--out", outFolder(t))...), want)
		v.expectUntouched(t)
	}
	expectSaid(t, command(t, binary, 0, append(v.study(briefAuction...), "doctor")...), untried, "labelled simulated")

	expectSaid(t, command(t, binary, 4, append(v.study(), "plan", "auction-full")...), "need a folder in common")

	// A datastore that fills under a migration says nothing of the platform's capacity.
	v.FailTasks("RelocateVM_Task", &types.NoDiskSpace{Datastore: "LocalDS_1"})
	tile := v.study("workload.size=tiny", "load.tiles=0.2", "relax=100", "timing={ramp: 0s, warmup: 0s, measure: 1s}")
	expectSaid(t, command(t, binary, 4, append(tile, "run", "tiles", "--out", outFolder(t))...), "the datastore LocalDS_1 is full")
	v.On("RelocateVM_Task", nil)

	v.FailTasks("PowerOnVM_Task", &types.InsufficientMemoryResourcesFault{})
	fails("creating node auction-1: powering it on: vSphere reports InsufficientMemoryResourcesFault")
	v.On("PowerOnVM_Task", nil)

	v.FailTasks("CloneVM_Task", &types.NoDiskSpace{Datastore: "LocalDS_0"})
	fails("the datastore LocalDS_0 is full")
	v.SetFree("LocalDS_0", node.GiB)
	fails("of the datastore LocalDS_0, which has only 1.0 GiB free")
	v.SetFree("LocalDS_0", 1024*node.GiB)

	v.On("CloneVM_Task", func(*simulator.Method) types.BaseMethodFault {
		v.On("Login", func(*simulator.Method) types.BaseMethodFault { return &types.InvalidLogin{} })
		v.Expire()
		return &types.NotAuthenticated{}
	})
	expectSaid(t, command(t, binary, 4, append(v.study(briefAuction...), "run", "--out", outFolder(t))...),
		"the login to vCenter expired, and could not be renewed: vCenter refused the user", "tilemark clean")
	v.On("Login", nil)
	command(t, binary, 0, append(v.study(driversToo), "clean")...)
	v.expectUntouched(t)
}

func cleanOnVSphere(t *testing.T, binary string, v vcenter) {
	clean := append(v.study(driversToo), "clean")
	interrupted := start(t, []string{binary}, v.study(longAuction...)...)
	interrupted.awaitSeconds(1)
	expectSaid(t, command(t, binary, 0, clean...), "Nothing to remove.", "Left 1 live run alone.")
	v.Must(interrupted.Process.Signal(syscall.SIGINT))
	interrupted.end(130)
	v.expectUntouched(t)

	killed := start(t, []string{binary}, v.study(longAuction...)...)
	killed.awaitSeconds(1)
	v.Copy(v.vmOf(t, "auction-1"), "tilemark-kept")
	v.Must(killed.Process.Kill())
	_ = killed.Wait() // it was killed
	expectSaid(t, fmt.Sprint(v.Policies()), "[low low]")
	expectSaid(t, command(t, binary, 0, clean...), "Removed change of power policy", "-auction-1 (vm-", "Removed template", "Removed record VM")
	v.expectOnly(t, "tilemark-kept", "tilemark-kept on LocalDS_0")
	expectSaid(t, fmt.Sprint(v.Policies()), "[dynamic dynamic]")
	if v.VM(vspheretest.Bystander).Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn {
		t.Error("someone else's VM was powered off")
	}
}
