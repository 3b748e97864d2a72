//go:build accept && linux

package accept

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// endings interrupts one run and kills another, beside look-alikes that must stay.
func endings(t *testing.T, p place, settings []string, lookAlikes ...string) {
	binary, study := build(t), sets(slices.Concat([]string{"platform=" + p.platform, "load.users=30"}, settings, []string{"timing={measure: 10m}"})...)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		r := start(t, []string{binary}, study...)
		t.Setenv("TMPDIR", r.scratch) // where "clean" finds the local driver's folder
		r.awaitSeconds(2)
		if said := command(t, binary, 0, append([]string{"clean"}, study...)...); !strings.Contains(said, "Nothing to remove") {
			t.Error("clean touched a live run")
		}
		sent := time.Now()
		if err := r.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if signal == syscall.SIGINT {
			r.end(130)
		} else {
			r.end(-1)
			time.Sleep(time.Second) // for the hosts to see the connections end
			command(t, binary, 0, append([]string{"clean"}, study...)...)
		}
		p.expectOnly(t, lookAlikes...)
		t.Logf("RESULT all was gone %v after: %v", time.Since(sent).Round(100*time.Millisecond), signal)
	}
}

const lookAlike = "tilemark-abcdefghij-auction-1"

func TestLabNothingRemainsOnDocker(t *testing.T) {
	p := dockerLab(t)
	for _, kind := range []string{"volume", "network"} {
		tool(t, dockerClient, kind, "create", lookAlike)
		defer tool(t, dockerClient, kind, "rm", lookAlike)
	}
	tool(t, dockerClient, "create", "--name", lookAlike, lab(t, "LAB_DOCKER_IMAGE"))
	defer tool(t, dockerClient, "rm", lookAlike)
	endings(t, p, nil, lookAlike, lookAlike, lookAlike)

	// One of our volumes that another's container uses cannot be removed.
	tool(t, dockerClient, "volume", "create", "--label", "io.tilemark.run=dead", "tilemark-dead")
	defer tool(t, dockerClient, "volume", "rm", "tilemark-dead")
	tool(t, dockerClient, "create", "--name", "user", "--volume", "tilemark-dead:/data", lab(t, "LAB_DOCKER_IMAGE"))
	defer tool(t, dockerClient, "rm", "user")
	if said := command(t, build(t), 4, "clean", "--set", "platform="+p.platform); !strings.Contains(said, "could not remove volume tilemark-dead") {
		t.Error("clean did not name the volume")
	}
}

func TestLabNothingRemainsOverSSH(t *testing.T) {
	folder := filepath.Join(lab(t, "LAB_SSH_DIR"), "a", "tmp", "tilemark-abcdefghij")
	if err := errors.Join(os.Mkdir(folder, 0o700), os.Chown(folder, 64123, 64123)); err != nil { // the lab's user
		t.Fatal(err)
	}
	defer os.Remove(folder)
	endings(t, sshLab(t), nil, filepath.Base(folder))
}

func TestNothingRemainsOnLibvirtInLab(t *testing.T) {
	virsh, definition := []string{"virsh", "-c", libvirtHosts(t)[0]}, filepath.Join(t.TempDir(), "domain.xml")
	text := "<domain type='qemu'><name>" + lookAlike + "</name><memory>1024</memory><os><type>hvm</type></os></domain>"
	if err := os.WriteFile(definition, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	tool(t, append(virsh, "define "+definition+"; vol-create-as shared "+lookAlike+" 1M")...)
	defer tool(t, append(virsh, "undefine "+lookAlike+"; vol-delete --pool shared "+lookAlike)...)
	endings(t, libvirtLab(t), emulatedAuction, lookAlike, lookAlike)
}

// cutOff has a lab's link drop every packet, from within the second of two steps.
func cutOff(t *testing.T, p place, link string, settings ...string) {
	binary, study := build(t), sets(slices.Concat([]string{"platform=" + p.platform, "timing={ramp: 0s, warmup: 0s, measure: 8s}"}, settings)...)
	r := start(t, []string{binary}, study...)
	r.awaitRecords(2, 2)
	tool(t, "tc", "qdisc", "add", "dev", link, "root", "pfifo", "limit", "0")
	cut := time.Now()
	mend := sync.OnceFunc(func() { tool(t, "tc", "qdisc", "del", "dev", link, "root") })
	defer mend()
	result, _ := r.end(4)
	steps, took := result.Summary.Steps, time.Since(cut).Round(time.Second)
	if t.Logf("RESULT exit 4 %v after the cut: %q", took, steps[len(steps)-1].Reasons); took > 3*time.Minute || steps[0].Verdict != record.Pass {
		t.Error("that is too late, or the first step is lost")
	}
	mend()
	// A host keeps a run for a lease's term.
	_ = platform.Poll(t.Context(), 5*time.Second, func() (bool, error) {
		command(t, binary, 0, append([]string{"clean"}, study...)...)
		return len(p.traces()) == 0 || time.Since(cut) > 5*time.Minute, nil
	})
	p.expectOnly(t)
}

func TestSSHHostCutOffInLab(t *testing.T) { cutOff(t, sshLab(t), "lab-ssh-a", "load.users=[30, 31]") }

// Migrations are under way at the cut.
func TestLibvirtHostsCutOffInLab(t *testing.T) {
	cutOff(t, libvirtLab(t), "lab-libvirt", "workload={kind: tile, size: tiny}", "load.tiles=[0.2, 0.2]", "relax=8")
}

// The engine itself still answers, on its socket.
func TestContainersCutOffInLab(t *testing.T) {
	route := tool(t, "ip", "route", "get", lab(t, "LAB_DOCKER_IP"))
	cutOff(t, dockerLab(t), route[slices.Index(route, "dev")+1], "load.users=[30, 31]")
}
