package testbed

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"tilemark/internal/host/machine"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
	"tilemark/internal/workload/http"
)

// ownService returns the testbed of a study that drives a URL. Its drivers' hosts are remoteHosts.
func ownService(t *testing.T, url, more string) *Testbed {
	t.Helper()
	text := fmt.Sprintf("platform: fake\nworkload: {kind: http, url: %q}\nload: {users: 1}\n%s", url, more)
	experiment, err := plan.Compile(study.Source{Name: "s.yaml", Text: []byte(text)}, study.Options{}, plan.Kinds{
		Workloads: []workload.Kind{http.Kind()},
		Platforms: []platform.Kind{new(fake.Platform).Kind()},
		Drivers:   map[string]func(study.Drivers) platform.Platform{"ssh": func(study.Drivers) platform.Platform { return remoteHosts{} }},
	})
	if err != nil {
		t.Fatal(err)
	}
	return New(experiment.Arms[0])
}

func TestThisMachinesWattsDoNotPassForAnothers(t *testing.T) {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	const here, elsewhere = "http://127.0.0.1:1/", "http://192.0.2.1/"
	for _, c := range []struct{ meter, host, url, key string }{
		{"{kind: rapl}", name, here, ""},
		{"{kind: ipmi}", name, here, ""},
		{"{kind: rapl}", name, elsewhere, `"host: localhost"`},
		{"{kind: ipmi}", name, elsewhere, `"host: localhost"`},
		{"{kind: rapl, host: localhost}", name, elsewhere, ""},
		{"{kind: ipmi, host: web}", name, elsewhere, `"url"`},
		{"{kind: ipmi}", "another-" + name, here, `"url"`},
		{"{kind: ipmi, url: bmc.example}", "another-" + name, elsewhere, ""},
	} {
		_, _, err := ownService(t, c.url, "power: {meters: ["+c.meter+"]}").placeMeters([]record.Host{{Name: c.host}})
		if (err == nil) != (c.key == "") || err != nil && !strings.Contains(err.Error(), c.key) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

// remoteHosts is two machines that can be asked for their files. Each is the lesser in something.
type remoteHosts struct{ platform.Platform }

type remoteFiles struct {
	machine.Machine
	cpus int
}

func (remoteHosts) Describe(context.Context) ([]record.Host, error) {
	return []record.Host{{CPUs: 4}, {CPUs: 8}}, nil
}

func (remoteHosts) Capabilities() platform.Capabilities {
	return platform.Capabilities{Machine: func(host record.Host) machine.Machine { return remoteFiles{cpus: host.CPUs} }}
}

func (r remoteFiles) Files(context.Context, ...string) (map[string]string, error) {
	return map[string]string{
		limitsFile: fmt.Sprintf("Max processes  7  7\nMax open files  1024  %d  files\n", 80_000/r.cpus),
		portsFile:  fmt.Sprintf("1001\t%d\n", 1000+100*r.cpus),
	}, nil
}

func TestRemoteDriversAreSizedByTheLeastOfTheirOwnMachines(t *testing.T) {
	bed := ownService(t, "http://192.0.2.1/", "drivers: {kind: ssh, hosts: [a, b]}")
	bed.learnDriverLimits(t.Context())
	got := bed.Facts().Drivers
	if got == nil || *got != (topology.DriverLimits{CPUs: 4, Descriptors: 10_000, Ports: 400}) {
		t.Fatalf("their limits are %+v", got)
	}
	if ports := bed.Drivers.Ports(5, bed.Facts()); ports != 800 {
		t.Errorf("five drivers on two machines have %d ports", ports)
	}
}

// "tilemark plan" shows the drivers of a variant with a "before" command, whose platform it does not check.
func TestLocalDriversAreSizedByThisMachineBeforeAnyCheck(t *testing.T) {
	got := ownService(t, "http://192.0.2.1/", "").Facts().Drivers
	if got == nil || *got != *controllerLimits() {
		t.Errorf("their limits are %+v", got)
	}
}
