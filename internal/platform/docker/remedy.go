package docker

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"tilemark/internal/platform"
)

var errNoLimits = errors.New("a container with limits did not find them in its cgroup")

// missingController matches what runtimes say when they cannot set a limit.
var missingController = regexp.MustCompile(`controller .*not available|cpu\.max|memory\.max`)

// explain turns the error of an engine that cannot be used into a finding with its remedy.
func (e *engine) explain(err error) platform.Finding {
	message := fmt.Sprintf("The engine cannot be used: %v.", strings.TrimSuffix(err.Error(), "."))
	if e.unusable != nil {
		return platform.Block(platform.System, message, "Name the engine under platform.hosts.")
	}
	if missingController.MatchString(err.Error()) {
		return e.withoutLimits(err)
	}
	if socket, local := e.socket(); local {
		// The client's errors do not keep their causes.
		conn, refusal := net.DialTimeout("unix", socket, time.Second)
		if refusal != nil {
			return explainSocket(socket, refusal, installed)
		}
		conn.Close()
	}
	const remedy = "Name another engine under platform.hosts, or make sure that this works:"
	return platform.Block(platform.System, message, remedy).
		WithCommands(platform.Command("docker", "--host", e.client.DaemonHost(), "info"))
}

// socket returns the path of the engine's, if it is reached through one.
func (e *engine) socket() (path string, ok bool) {
	return strings.CutPrefix(e.client.DaemonHost(), "unix://")
}

// installed also looks where an ordinary user's PATH may not.
func installed(program string) bool {
	_, onPath := exec.LookPath(program)
	_, inSbin := os.Stat(filepath.Join("/usr/sbin", program))
	return onPath == nil || inSbin == nil
}

// explainSocket gives the commands that get an engine to answer at a socket of this machine.
func explainSocket(socket string, refusal error, has func(program string) bool) platform.Finding {
	const (
		join    = `sudo usermod --append --groups docker "$USER"`
		relogin = "newgrp docker"
		docker  = "sudo systemctl enable --now docker"
		podman  = "systemctl --user enable --now podman.socket"
		export  = `export DOCKER_HOST="unix://$XDG_RUNTIME_DIR/podman/podman.sock"`
		address = "With Podman as an ordinary user, also set platform.addresses to 127.0.0.1."
	)
	usual := "unix://"+socket == client.DefaultDockerHost || socket == "/run/docker.sock"
	if errors.Is(refusal, fs.ErrPermission) {
		message := fmt.Sprintf("You may not use the engine's socket, %s.", socket)
		if !usual {
			return platform.Block(platform.System, message, "Run tilemark as its owner, or as a member of its group.")
		}
		return platform.Block(platform.System, message, "Join the group docker, which is as powerful as root.").
			WithCommands(join, relogin)
	}
	message := fmt.Sprintf("No engine answers at %s.", socket)
	blocker := func(remedy string) platform.Finding { return platform.Block(platform.System, message, remedy) }
	switch {
	case socket == "/run/podman/podman.sock":
		return blocker("Start Podman's service.").WithCommands("sudo systemctl enable --now podman.socket")
	case strings.HasSuffix(socket, "/podman/podman.sock"):
		return blocker("Start Podman's service.").WithCommands(podman)
	case !usual:
		return blocker("Start it, or correct platform.hosts or DOCKER_HOST.")
	case has("dockerd"):
		return blocker("Start Docker.").WithCommands(docker)
	case has("podman"):
		return blocker("Start Podman's service. "+address).WithCommands(podman, export)
	case has("apt-get"):
		return blocker("Install Docker.").WithCommands("sudo apt-get install docker.io", join, relogin)
	case has("dnf"):
		return blocker("Install Podman. "+address).WithCommands("sudo dnf install podman", podman, export)
	default:
		return blocker("Install Docker or Podman, or name an engine under platform.hosts.")
	}
}

// withoutLimits is the finding for an engine that does not hold containers to their limits.
func (e *engine) withoutLimits(cause error) platform.Finding {
	const folder = "/etc/systemd/system/user@.service.d"
	message := fmt.Sprintf("The engine cannot hold containers to their CPUs and memory: %v.", cause)
	finding := platform.Block(platform.System, message,
		"A rootless engine needs cgroup v2, with the cpu, cpuset and memory controllers delegated to its user.")
	if _, local := e.socket(); !local {
		return finding
	}
	finding.Remedy += " Log out and in again after this:"
	return finding.WithCommands(
		"sudo mkdir -p "+folder,
		`printf '[Service]\nDelegate=cpu cpuset io memory pids\n' | sudo tee `+folder+"/delegate.conf",
		"sudo systemctl daemon-reload",
	)
}
