//go:build accept && linux

package accept

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/action/lanes"
	"tilemark/internal/agent"
	"tilemark/internal/appliance"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/docker"
	"tilemark/internal/platform/libvirt"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/platform/ssh"
	"tilemark/internal/record"
)

// site returns what the labs' sites have in common. Their nodes are real agents.
func site(t *testing.T, p place) platformtest.Site {
	var mu sync.Mutex
	authorities := map[node.RunID]*agent.Authority{}
	authority := func(run node.RunID) *agent.Authority {
		mu.Lock()
		defer mu.Unlock()
		if authorities[run] == nil {
			authorities[run], _ = agent.NewAuthority(run)
		}
		return authorities[run]
	}
	return platformtest.Site{
		Node: node.Spec{Role: "standby", CPUs: 1, Memory: 256 * node.MiB},
		Traces: func(run node.RunID) []string {
			return slices.DeleteFunc(p.traces(), func(trace string) bool { return !strings.Contains(trace, string(run)) })
		},
		Identity: func(run node.RunID, name node.Name) node.Identity {
			identity, _ := authority(run).Identity(name)
			return identity
		},
		Greet: func(conn net.Conn, identity node.Identity) error {
			_, err := authority(identity.Run).Connect(identity.Node, func(context.Context) (net.Conn, error) { return conn, nil }).Sample(t.Context())
			return err
		},
	}
}

// static links the C library in, since doing without it would take compiling everything again.
const static = "-ldflags=-linkmode=external -extldflags=-static"

func staticBuild(t *testing.T) payload.Source { return payload.Static(build(t, static)) }

func TestLabDockerConformance(t *testing.T) {
	program := staticBuild(t)
	platformtest.Run(t, func(t *testing.T) platformtest.Site {
		s := site(t, dockerLab(t))
		s.Open = func(before func() error) platform.Platform {
			return docker.New(docker.Settings{Hosts: []string{lab(t, "DOCKER_HOST")}, Network: docker.Bridge}, program, before)
		}
		s.Abandon = func(_ platform.Platform, run node.RunID) {
			tool(t, dockerClient, "stop", "--time=0", "tilemark-"+string(run))
		}
		return s
	})
}

func TestLabSSHConformance(t *testing.T) {
	program := staticBuild(t)
	platformtest.Run(t, func(t *testing.T) platformtest.Site {
		s := site(t, sshLab(t))
		s.Open = func(before func() error) platform.Platform {
			return ssh.New(ssh.Settings{Hosts: []string{"lab-a", "lab-b"}, Config: lab(t, "LAB_SSH_CONFIG")}, "nodes", program, before)
		}
		// A host whose controller dies cleans up by itself, so what is left for "clean" is that of a host process that was killed.
		s.Abandon = func(_ platform.Platform, run node.RunID) { killHolders(t, run) }
		return s
	})
}

// killHolders kills the processes in the ssh lab that have a run's label open.
func killHolders(t *testing.T, run node.RunID) {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, fd := range descriptors {
		if file, _ := os.Readlink(fd); strings.Contains(file, string(run)) && strings.HasSuffix(file, "/label.json") {
			pid, _ := strconv.Atoi(strings.Split(fd, "/")[2])
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			_ = platform.Poll(t.Context(), 20*time.Millisecond, func() (bool, error) { return syscall.Kill(pid, 0) != nil, nil })
		}
	}
}

func openLibvirt(t *testing.T, program payload.Source, gate platform.FaultInjector) platform.Platform {
	return openLibvirtWith(libvirtOverSSH(t), program, gate)
}

func openLibvirtWith(s libvirt.Settings, program payload.Source, gate platform.FaultInjector) platform.Platform {
	return libvirt.New(s, func(node.Flavour) platform.Appliance {
		return appliance.Image{Flavour: node.Embedded, Format: appliance.Qcow2}
	}, program, gate)
}

func TestLibvirtConformanceInLab(t *testing.T) {
	program := staticBuild(t)
	platformtest.Run(t, func(t *testing.T) platformtest.Site {
		s := site(t, libvirtLab(t))
		s.Open = func(before func() error) platform.Platform { return openLibvirt(t, program, before) }
		// This is the lease as it would be after its term.
		s.Abandon = func(_ platform.Platform, run node.RunID) {
			for _, host := range libvirtHosts(t) {
				metadata := []string{"virsh", "-c", host, "metadata", "tilemark-" + string(run), "--uri", "urn:tilemark:run"}
				lapsed := regexp.MustCompile(`until="\d+"`).ReplaceAllString(strings.Join(tool(t, metadata...), " "), `until="1"`)
				tool(t, append(metadata, "--key", "tilemark", "--set", lapsed)...)
			}
		}
		return s
	})
}

func TestLabOneGuestsMigrations(t *testing.T) {
	where := libvirtLab(t)
	s, p, run := site(t, where), openLibvirt(t, staticBuild(t), nil), platformtest.NewRun()
	defer where.expectOnly(t)
	defer platform.DestroyRun(context.Background(), p, run) //nolint:errcheck // the lab is then looked at
	s.Node.Name = "a"
	identity := s.Identity(run, "a")
	if err := p.Lease(t.Context(), run, nil); err != nil {
		t.Fatal(err)
	}
	guest, err := p.Create(t.Context(), s.Node, identity)
	if err != nil {
		t.Fatal(err)
	}
	if lacks := p.Capabilities().UnsupportedOps(t.Context(), run); len(lacks) > 0 {
		t.Fatal(lacks)
	}
	before := len(where.traces())
	migrate := func(kind record.InfraKind, deadline time.Duration) record.InfraOperation {
		conn, err := guest.Dial(t.Context()) // it must outlast the migration
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		lane := lanes.Lane{Kind: kind, Do: lanes.Migration(guest.Capabilities().Mover)}
		lanes := lanes.Start(t.Context(), record.InfraPlan{Pause: time.Hour, Deadline: deadline}, []lanes.Lane{lane}, time.Now(), time.Now())
		<-lanes.Once()
		lanes.Close()
		op := lanes.Wait()[0]
		t.Logf("RESULT %s from %v to %v in %.1f s, down for %v %s", kind, op.From, op.To, op.Seconds, op.Downtime, op.Failure)
		if err := s.Greet(conn, identity); err != nil || len(where.traces()) != before {
			t.Errorf("afterwards: %v, with %v", err, where.traces())
		}
		return op
	}
	for _, kind := range []record.InfraKind{record.LiveMigration, record.StorageMigration, record.SharedNothingMigration} {
		if op := migrate(kind, 300*time.Millisecond); !strings.Contains(op.Failure, "deadline") {
			t.Errorf("%s met a deadline that it cannot", kind)
		}
		if op := migrate(kind, 2*time.Minute); op.Failure != "" || (op.Downtime == nil) != (kind == record.StorageMigration) {
			t.Errorf("%s failed, or lacks its downtime", kind)
		}
	}
}
