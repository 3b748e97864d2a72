//go:build accept && linux

package accept

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/action/lanes"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/libvirt"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/record"
)

// libvirtOverSSH has the controller log in as an ordinary user.
// The hosts have no keys, and do not know each other's names.
func libvirtOverSSH(t *testing.T) libvirt.Settings {
	s := libvirt.Defaults()
	s.Hosts = []string{lab(t, "LAB_LIBVIRT_SSH_A"), lab(t, "LAB_LIBVIRT_SSH_B")}
	s.Datastores, s.Emulate = []string{"shared", "local"}, true
	return s
}

// onLibvirtHost runs a script as root on the lab's host "a" or "b", or on its "switch", and returns what it printed.
func onLibvirtHost(t *testing.T, name, script string) []string {
	t.Helper()
	pid := tool(t, "cat", filepath.Join(lab(t, "LAB_LIBVIRT_DIR"), name, "pid"))[0]
	return tool(t, "nsenter", "--target", pid, "--net", "--mount", "--uts", "--pid", "sh", "-ec", script)
}

// changeLibvirtHost changes a host for the rest of a test.
func changeLibvirtHost(t *testing.T, name, change, undo string) {
	t.Helper()
	onLibvirtHost(t, name, change)
	t.Cleanup(func() { onLibvirtHost(t, name, undo) })
}

// killLibvirtd returns once the daemon has ended. The lab starts it again a second later.
const killLibvirtd = `p=$(cat /run/libvirtd.pid); kill -KILL $p; while [ -e /proc/$p ]; do sleep 0.05; done; `

const restartLibvirtd = killLibvirtd + `until virsh -c qemu:///system version >/dev/null 2>&1; do sleep 0.2; done`

func sshSessions(t *testing.T, host string) int {
	const columns = 4
	return len(onLibvirtHost(t, host, "ss -Htn state established sport = :22")) / columns
}

// Each guest's seed goes by a connection of its own. The guests' XML is faulty, so that none boots after that.
func TestLabManyCreationsOverSSHLeaveNoSessions(t *testing.T) {
	s, where, run := libvirtOverSSH(t), libvirtLab(t), platformtest.NewRun()
	s.Hosts, s.Image = s.Hosts[:1], filepath.Join(t.TempDir(), "empty.qcow2")
	s.Devices = map[string]string{"standby": "<sound model='none-such'/>"}
	tool(t, "qemu-img", "create", "-f", "qcow2", s.Image, "1M")
	p, guests, before := openLibvirtWith(s, nil, nil), site(t, where), sshSessions(t, "a")
	if err := p.Lease(t.Context(), run, nil); err != nil {
		t.Fatal(err)
	}
	var creating sync.WaitGroup
	for n := range 32 {
		creating.Go(func() {
			spec := guests.Node
			spec.Name = node.Name(fmt.Sprint("n", n))
			_, err := p.Capabilities().CreateEngine(t.Context(), spec, guests.Identity(run, spec.Name))
			if err == nil || !strings.Contains(err.Error(), "none-such") {
				t.Errorf("%s ended with %v", spec.Name, err)
			}
		})
	}
	creating.Wait()
	eventually(t, "only a few sessions are kept", func() bool { return sshSessions(t, "a") <= before+5 })
	if err := platform.DestroyRun(t.Context(), p, run); err != nil {
		t.Error(err)
	}
	platform.Disconnect(p)
	eventually(t, "no session is left", func() bool { return sshSessions(t, "a") <= before })
	where.expectOnly(t)
}

func TestLabWaysToLibvirt(t *testing.T) {
	uri := lab(t, "LAB_LIBVIRT_SSH_A")
	expect := func(uri, remedy string) {
		t.Helper()
		s := libvirtOverSSH(t)
		s.Hosts = []string{uri}
		p := openLibvirtWith(s, nil, nil)
		defer platform.Disconnect(p)
		if remedy == "" {
			if _, err := p.Describe(t.Context()); err != nil {
				t.Error(err)
			}
		} else if said := fmt.Sprint(p.Check(t.Context(), "", nil)); !strings.Contains(said, remedy) {
			t.Errorf("%s gave no %q: %s", uri, remedy, said)
		}
	}
	stranger := strings.Replace(uri, "//", "//guest@", 1)
	expect(uri+"&proxy=netcat", "")
	expect(stranger, "sudo usermod -aG libvirt guest")
	expect(stranger+"&proxy=netcat", "sudo usermod -aG libvirt guest")
	expect(strings.Replace(uri, "//", "//nobody@", 1), "ssh-copy-id nobody@lab-a")
	expect(uri+"&no_verify=1&known_hosts=/dev/null", "StrictHostKeyChecking=ask")

	otherKey := filepath.Join(t.TempDir(), "known_hosts")
	key := tool(t, "cat", lab(t, "LAB_LIBVIRT_DIR")+"/ssh/client_key.pub")
	if err := os.WriteFile(otherKey, []byte("* "+strings.Join(key, " ")), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(uri+"&known_hosts="+otherKey, "ssh-keygen -f "+otherKey+" -R 198.18.48.2")

	// The daemon's socket is taken away, and then given a modular daemon's name.
	changeLibvirtHost(t, "a", "cd /run/libvirt; ln libvirt-sock kept; rm libvirt-sock",
		"cd /run/libvirt; rm -f virtqemud-sock; mv kept libvirt-sock")
	expect(uri, "sudo systemctl enable --now libvirtd.socket")
	onLibvirtHost(t, "a", "cd /run/libvirt; ln kept virtqemud-sock")
	expect(uri, "")
	expect(uri+"&proxy=netcat", "")
}

// traveller is a guest that starts on the lab's host "a".
type traveller struct {
	platform platform.Platform
	guest    platform.Node
	domain   string
	// alone fails the test unless the guest answers, and only one host has it.
	alone func(*testing.T)
}

func newTraveller(t *testing.T, settings libvirt.Settings) traveller {
	where, run := libvirtLab(t), platformtest.NewRun()
	s, p := site(t, where), openLibvirtWith(settings, staticBuild(t), nil)
	t.Cleanup(func() {
		if err := platform.DestroyRun(context.Background(), p, run); err != nil {
			t.Error(err)
		}
		platform.Disconnect(p)
		where.expectOnly(t)
	})
	s.Node.Name = "a"
	identity := s.Identity(run, "a")
	if err := p.Lease(t.Context(), run, nil); err != nil {
		t.Fatal(err)
	}
	guest, err := p.Create(t.Context(), s.Node, identity)
	if err != nil {
		t.Fatal(err)
	}
	before := len(where.traces())
	return traveller{p, guest, "tilemark-" + string(run) + "-a", func(t *testing.T) {
		t.Helper()
		conn, err := guest.Dial(t.Context())
		if err == nil {
			err = s.Greet(conn, identity)
			conn.Close()
		}
		if err != nil || len(where.traces()) != before {
			t.Fatalf("afterwards: %v, with %v", err, where.traces())
		}
	}}
}

func (tr traveller) move(t *testing.T, kind record.InfraKind, deadline time.Duration) (record.InfraOperation, error) {
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	defer cancel()
	op, began := record.InfraOperation{Kind: kind}, time.Now()
	err := lanes.Migration(tr.guest.Capabilities().Mover)(ctx, &op)
	took := time.Since(began).Seconds()
	t.Logf("RESULT %s to %q after %.1f s, down for %v: %v", kind, op.To.Host, took, op.Downtime, err)
	return op, err
}

func (tr traveller) mustMove(t *testing.T) record.InfraOperation {
	t.Helper()
	op, err := tr.move(t, record.LiveMigration, 5*time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	tr.alone(t)
	return op
}

func (tr traveller) mustBeRefused(t *testing.T, kind record.InfraKind, deadline time.Duration, remedy string) {
	t.Helper()
	_, err := tr.move(t, kind, deadline)
	if !errors.Is(err, platform.ErrSetup) || !strings.Contains(err.Error(), remedy) {
		t.Errorf("that is no refusal with %q", remedy)
	}
}

// idleOn reports whether a host runs the guest, and has no job for it.
func (tr traveller) idleOn(t *testing.T, host string) bool {
	said := onLibvirtHost(t, host, "virsh domstate "+tr.domain+"; virsh domjobinfo "+tr.domain+" || true")
	return slices.Contains(said, "running") && slices.Contains(said, "None")
}

func TestMigrationsThatTheSetupForbidsInLab(t *testing.T) {
	const ports = " INPUT -p tcp --dport 49152:49215 -j "
	const conf, images = "/etc/libvirt/qemu.conf", "/var/lib/libvirt/images"
	shared := lab(t, "LAB_LIBVIRT_SHARED")
	tr := newTraveller(t, libvirtOverSSH(t))
	for _, c := range []struct {
		name, change, undo, remedy string
		kinds                      []record.InfraKind
	}{
		{"rejected ports", "iptables -A" + ports + "REJECT", "iptables -D" + ports + "REJECT", "49152-49215",
			[]record.InfraKind{record.LiveMigration, record.SharedNothingMigration}},
		{"dropped ports", "iptables -A" + ports + "DROP", "iptables -D" + ports + "DROP", "49152-49215",
			[]record.InfraKind{record.LiveMigration}},
		{"no network", "virsh -q net-destroy default", "virsh -q net-start default", "bridge or network",
			[]record.InfraKind{record.LiveMigration}},
		{"no bridge", "ip link set br0 down name br1; ip link set br1 up",
			"ip link set br1 down name br0; ip link set br0 up", "bridge or network", []record.InfraKind{record.LiveMigration}},
		{"no pool", "virsh -q pool-destroy local", "virsh -q pool-start local", "active pool",
			[]record.InfraKind{record.SharedNothingMigration}},
		{"no shared files", "mount -t tmpfs none " + shared, "umount " + shared,
			"the pool's files", []record.InfraKind{record.LiveMigration}},
		// The host's own choice of an address comes before ours.
		{"unknown migration_host", `echo 'migration_host = "b.invalid"' >>` + conf + "; " + restartLibvirtd,
			"sed -i /migration_host/d " + conf + "; " + restartLibvirtd, "IP address in platform.migration.addresses",
			[]record.InfraKind{record.LiveMigration}},
	} {
		t.Run(c.name, func(t *testing.T) {
			changeLibvirtHost(t, "b", c.change, c.undo)
			for _, kind := range c.kinds {
				tr.mustBeRefused(t, kind, 40*time.Second, c.remedy)
			}
		})
		eventually(t, "the source has given up", func() bool { return tr.idleOn(t, "a") })
		tr.alone(t)
	}
	t.Run("full pool", func(t *testing.T) {
		changeLibvirtHost(t, "b", "mount -t tmpfs -o size=8m none "+images, "umount "+images)
		_, err := tr.move(t, record.SharedNothingMigration, 2*time.Minute)
		if _, limit := errors.AsType[*platform.Limit](err); !limit {
			t.Error("that is no limit of the setup")
		}
	})
	tr.alone(t)
	tr.mustMove(t)
}

// shapeLink slows what the lab's switch sends to each host.
func shapeLink(t *testing.T, rate string) {
	for _, link := range []string{"to-a", "to-b"} {
		changeLibvirtHost(t, "switch", "tc qdisc add dev "+link+" root tbf rate "+rate+" burst 256k latency 20ms",
			"tc qdisc del dev "+link+" root")
	}
}

// interrupt does something while a migration's data is flowing.
func (tr traveller) interrupt(t *testing.T, kind record.InfraKind, do func(source, target string)) error {
	source, target := "a", "b"
	if tr.guest.Describe().Host == "lab-b" {
		source, target = target, source
	}
	ended := make(chan error, 1)
	go func() {
		_, err := tr.move(t, kind, 5*time.Minute)
		ended <- err
	}()
	eventually(t, "data flows", func() bool {
		return slices.Contains(onLibvirtHost(t, source, "virsh domjobinfo "+tr.domain+" || true"), "MiB")
	})
	time.Sleep(time.Second) // for the controller to see that too
	do(source, target)
	return <-ended
}

func TestMigrationsThatAreInterruptedInLab(t *testing.T) {
	tr := newTraveller(t, libvirtOverSSH(t))
	shapeLink(t, "100mbit")
	unseen := func(kind record.InfraKind, do func(source, target string)) {
		t.Helper()
		began := time.Now()
		err := tr.interrupt(t, kind, do)
		if !errors.Is(err, platform.ErrInconclusive) || errors.Is(err, platform.ErrSetup) {
			t.Error("that would not be done again")
		}
		if !tr.platform.Capabilities().Outages.LostSince(began) {
			t.Error("the loss was not noted")
		}
		tr.alone(t)
	}

	// A QEMU that is killed, as when its host runs out of memory, is the platform's miss.
	err := tr.interrupt(t, record.LiveMigration, func(_, target string) {
		onLibvirtHost(t, target, "kill -KILL $(cat /run/libvirt/qemu/"+tr.domain+".pid)")
	})
	if err == nil || errors.Is(err, platform.ErrSetup) || errors.Is(err, platform.ErrInconclusive) {
		t.Error("that is no miss")
	}
	tr.alone(t)

	unseen(record.LiveMigration, func(source, _ string) { onLibvirtHost(t, source, killLibvirtd) })
	unseen(record.LiveMigration, func(_, target string) { onLibvirtHost(t, target, killLibvirtd) })
	unseen(record.SharedNothingMigration, func(source, _ string) { onLibvirtHost(t, source, killLibvirtd) })

	// With the controller gone, as after kill -9, the hosts end the migration by themselves.
	unseen(record.LiveMigration, func(source, target string) {
		const logins = " INPUT -p tcp --syn --dport 22 -j REJECT"
		for _, host := range []string{source, target} {
			onLibvirtHost(t, host, "iptables -A"+logins)
			defer onLibvirtHost(t, host, "iptables -D"+logins)
		}
		for _, host := range []string{source, target} {
			onLibvirtHost(t, host, `kill -KILL $(ss -Htnp state established sport = :22 | grep -oP '(?<=pid=)\d+')`)
		}
		eventually(t, "only the source has the guest", func() bool {
			domains := onLibvirtHost(t, target, "virsh list --all --name")
			return tr.idleOn(t, source) && !slices.Contains(domains, tr.domain)
		})
	})

	// A connection over TCP notices the cut below too, although it has data in flight.
	direct := libvirtOverSSH(t)
	direct.Hosts = libvirtHosts(t)[:1]
	overTCP := openLibvirtWith(direct, nil, nil)
	defer platform.Disconnect(overTCP)
	if _, err := overTCP.Describe(t.Context()); err != nil {
		t.Fatal(err)
	}

	// The hosts finish copying while the controller is cut off, and the guest waits for it.
	err = tr.interrupt(t, record.LiveMigration, func(source, _ string) {
		began := time.Now()
		tool(t, "tc", "qdisc", "add", "dev", "lab-libvirt", "root", "pfifo", "limit", "0")
		defer tool(t, "tc", "qdisc", "del", "dev", "lab-libvirt", "root")
		go overTCP.List(t.Context()) //nolint:errcheck // it is there to send something
		eventually(t, "the guest is paused and the loss is noted", func() bool {
			paused := slices.Contains(onLibvirtHost(t, source, "virsh domstate "+tr.domain), "paused")
			noted := tr.platform.Capabilities().Outages.LostSince(began)
			return paused && noted && overTCP.Capabilities().Outages.LostSince(began)
		})
		time.Sleep(platform.CallTimeout) // until every connection has noticed
	})
	if !errors.Is(err, platform.ErrSetup) {
		t.Error("a step in which the guest stood still would count")
	}
	tr.alone(t)
	tr.mustMove(t)
}

// Host b's daemon is an hour ahead.
func TestDowntimeWithUnequalClocksInLab(t *testing.T) {
	tool(t, "../../scripts/install-packages", "libfaketime")
	library, _ := filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
	variables := "LD_PRELOAD=" + library[0] + " FAKETIME=+3600 FAKETIME_DONT_FAKE_MONOTONIC=1"
	changeLibvirtHost(t, "b", "echo "+variables+" >/run/lab/libvirtd.env; "+restartLibvirtd,
		": >/run/lab/libvirtd.env; "+restartLibvirtd)
	tr := newTraveller(t, libvirtOverSSH(t))
	op := tr.mustMove(t)
	t.Log(onLibvirtHost(t, "b", "virsh domjobinfo --completed "+tr.domain+" | grep -i downtime"))
	if op.Downtime == nil || *op.Downtime <= 0 || *op.Downtime > record.ToMillis(time.Minute) {
		t.Error("the downtime is missing, or holds the clocks' difference")
	}
	if tr.mustMove(t).Downtime != nil {
		t.Error("a host whose clock is that far behind cannot know the downtime")
	}
}

// The guest rewrites 24 MiB of its memory many times as fast as the link carries it.
func TestABusyGuestsMigrationEndsInLab(t *testing.T) {
	const scribble = `{"execute": "guest-exec", "arguments": {"path": "/bin/sh", "arg": ["-c", ` +
		`"mkdir /run/busy; mount -t tmpfs none /run/busy; cd /run/busy; head -c 24M /dev/urandom >a; ` +
		`while dd if=a of=b bs=1M conv=notrunc 2>/dev/null; do :; done"]}}`
	for _, convergence := range []libvirt.Convergence{"", libvirt.NoConvergence, libvirt.PostCopy} {
		t.Run("convergence="+string(convergence), func(t *testing.T) {
			s := libvirtOverSSH(t)
			s.Migration.Convergence = convergence
			if convergence == libvirt.PostCopy {
				s.Migration.Addresses, s.Migration.Bandwidth = []string{"198.18.48.2", "198.18.48.3"}, 20*node.MiB
			}
			tr := newTraveller(t, s)
			shapeLink(t, "100mbit")
			tool(t, "virsh", "-c", libvirtHosts(t)[0], "qemu-agent-command", tr.domain, scribble)
			if convergence != libvirt.NoConvergence {
				if tr.mustMove(t).Downtime == nil {
					t.Error("there is no downtime")
				}
				return
			}
			_, err := tr.move(t, record.LiveMigration, 2*time.Minute)
			if err == nil || errors.Is(err, platform.ErrSetup) || errors.Is(err, platform.ErrInconclusive) {
				t.Error("that is no miss")
			}
			tr.alone(t)
		})
	}
}
