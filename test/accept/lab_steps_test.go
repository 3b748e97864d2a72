//go:build accept && linux

package accept

import (
	"errors"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

const briefTiming = "timing={ramp: 0s, warmup: 1s, measure: 4s}"

// emulatedAuction is light enough for an emulated guest.
var emulatedAuction = []string{"load.users=10", "relax=20", "timing={ramp: 2s, warmup: 3s, measure: 10s}"}

func expectLabels(t *testing.T, s record.Summary, labels ...record.Label) {
	t.Helper()
	for _, label := range labels {
		if !slices.Contains(s.Labels, label) {
			t.Errorf("%s is not among the labels %v", label, s.Labels)
		}
	}
}

func TestLabAStepOnEachPlatform(t *testing.T) {
	binary, containers, machines, guests := build(t), dockerLab(t), sshLab(t), libvirtLab(t)
	for _, c := range []struct {
		name     string
		place    place
		settings []string
		held     string
	}{
		{"bridge", containers, nil, "on a bridge"},
		{"host", containers, []string{"platform.network=host", "platform.pin=true"}, "pinned to CPU"},
		{"published", containers, []string{"platform.addresses=" + lab(t, "LAB_DOCKER_IP")}, "published ports"},
		{"drivers-in-containers", containers, []string{"drivers.kind=platform", "nodes.driver.cpus=1"}, "container"},
		{"ssh", machines, []string{"nodes.auction.host=lab-b"}, "pinned to"},
		{"libvirt", guests, emulatedAuction, "emulated guest"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, _ := run(t, binary, 0, sets(append([]string{"platform=" + c.place.platform, "load.users=60", briefTiming}, c.settings...)...)...)
			c.place.expectOnly(t)
			setup := r.Summary.Setup
			if !strings.Contains(setup.Nodes[0].Held, c.held) || c.name == "ssh" && setup.Nodes[0].Host != "lab-b" {
				t.Errorf("the node is %+v", setup.Nodes[0])
			}
			if c.name != "libvirt" {
				expectLabels(t, r.Summary, record.DriverSharedMachine)
			} else if expectLabels(t, r.Summary, record.Emulated, record.ChangedLimits); setup.Packages["qemu-guest-agent"] == "" {
				t.Errorf("the packages are %v", setup.Packages)
			}
		})
	}
}

func TestLabRefusals(t *testing.T) {
	binary := build(t)
	config, err := os.ReadFile(lab(t, "LAB_SSH_CONFIG"))
	careless := filepath.Join(t.TempDir(), "config")
	if err := errors.Join(err, os.WriteFile(careless, append([]byte("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"), config...), 0o600)); err != nil {
		t.Fatal(err)
	}
	for want, settings := range map[string][]string{
		"Host key verification failed": {"platform=" + sshLab(t).platform, "platform.ssh_config=" + careless},
		"set platform.emulate":         {"platform=" + libvirtLab(t).platform, "platform.emulate=false"},
		`did you mean "auction"`:       {"platform=" + libvirtLab(t).platform, "platform.devices.auctoin=<sound model='ac97'/>"},
		"no storage pool":              {"platform=" + libvirtLab(t).platform, "platform.datastores=absent"},
		"No engine answers":            {"platform={kind: docker, hosts: unix://" + t.TempDir() + "/absent}"},
		"has only":                     {"platform=" + dockerLab(t).platform, "nodes.auction.cpus=4000"},
	} {
		if said := command(t, binary, 4, append([]string{"doctor"}, sets(settings...)...)...); !strings.Contains(said, want) {
			t.Errorf("doctor did not say %q", want)
		}
	}
}

// Host lab-b's monotonic clock is 30 s ahead of lab-a's.
func TestLabTwoDriversCountAsOne(t *testing.T) {
	binary := build(t)
	listener, err := net.Listen("tcp", lab(t, "LAB_SSH_CLIENT_IP")+":0")
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	first := map[string]time.Time{}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if host, _, _ := net.SplitHostPort(r.RemoteAddr); first[host].IsZero() {
			first[host] = time.Now()
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	defer server.Close()
	for _, hosts := range []string{"lab-a", "lab-a, lab-b"} {
		clear(first)
		r, _ := run(t, binary, 0, append(sets("workload.url=http://"+listener.Addr().String(), "load={rate: 200}", briefTiming, "drivers="+sshHosts(t, hosts)), "http")...)
		op := r.Summary.Steps[0].Operations[0]
		mu.Lock()
		starts := slices.SortedFunc(maps.Values(first), time.Time.Compare)
		mu.Unlock()
		apart := starts[len(starts)-1].Sub(starts[0])
		if t.Logf("RESULT from %s: %d due and %d ok, starting %v apart", hosts, op.Due, op.OK, apart); op.Due != 800 || op.OK != 800 {
			t.Error("that is not 800")
		}
		if len(starts) != 1+strings.Count(hosts, ",") || apart > 500*time.Millisecond {
			t.Errorf("the load came from %v", first)
		}
	}
	sshLab(t).expectOnly(t)
}

func TestContainerInAGuestInLab(t *testing.T) {
	guests := libvirtLab(t)
	r, took := run(t, build(t), 0, sets(append(emulatedAuction, "platform={kind: docker, inside: "+guests.platform+"}")...)...)
	guests.expectOnly(t)
	expectLabels(t, r.Summary, record.Emulated)
	t.Logf("RESULT passed after %v: %s", took, r.Summary.Setup.Nodes[0].Held)
}

func TestTileOnDockerInLab(t *testing.T) {
	running := start(t, []string{build(t)}, append(sets("platform="+dockerLab(t).platform, "load.tiles=1"), "tiles")...)
	r, _ := running.end(0)
	ready := r.Summary.Steps[0].Started.Sub(running.began).Round(100 * time.Millisecond)
	if t.Logf("RESULT ready in %v, with an app score of %.2f", ready, r.Summary.Metrics[0].Value); ready > time.Minute {
		t.Error("that is over a minute")
	}
}

func TestHalfTheCPUOnDockerInLab(t *testing.T) {
	binary := build(t)
	var maxima []float64
	for _, cpus := range []string{"0.5", "0.25"} {
		r, _ := run(t, binary, 0, sets("platform="+dockerLab(t).platform, "nodes.auction.cpus="+cpus)...)
		maxima = append(maxima, r.Summary.Metrics[0].Value)
	}
	if t.Logf("RESULT the maxima at 0.5 and 0.25 CPUs: %v", maxima); maxima[1] > 0.75*maxima[0] {
		t.Error("the limit makes too little difference")
	}
}

// No guest boots in the 5 s of its window, which must therefore go on.
func TestFullScoreInLab(t *testing.T) {
	guests := libvirtLab(t)
	r, took := run(t, build(t), 0, append(sets("platform="+guests.platform, "workload.size=tiny", "load.tiles=0.2", "relax=100", "timing.measure=5s"), "tiles")...)
	guests.expectOnly(t)
	expectLabels(t, r.Summary, record.Emulated, record.ChangedLimits)
	step := r.Summary.Steps[0]
	for _, op := range step.Infra {
		t.Logf("RESULT %s of %s: %.1f s, down for %v, late: %v", op.Kind, op.Node, op.Seconds, op.Downtime, op.Late)
	}
	for _, op := range step.Operations {
		if op.Failed > 0 {
			t.Errorf("%s lost operations: %+v", op.Instance, op.Failures)
		}
	}
	scores, _ := phrase.Scores(step)
	if _, full := step.Metric(record.Score); !full {
		t.Error("there is no full score")
	}
	t.Logf("RESULT %s, from a window of %.0f s; the run took %v", scores, step.Seconds, took)
}

func TestARefusedMigrationIsNotThePlatformsFailureInLab(t *testing.T) {
	guests, binary := libvirtLab(t), build(t)
	study := append(sets("platform="+guests.platform, "platform.unsafe_migration=false", "workload.size=tiny", "load.tiles=0.2", "relax=100", "timing.measure=5s"), "tiles")
	if said := command(t, binary, 4, append([]string{"doctor"}, study...)...); !strings.Contains(said, "unsafe_migration") || !strings.Contains(said, "clone of standby-1-clone took") {
		t.Error("doctor did not try the operations")
	}
	if r, _ := run(t, binary, 4, study...); r.Summary.Steps[0].Verdict != record.Invalid {
		t.Error("the step is not invalid")
	}
	guests.expectOnly(t)
}
