//go:build accept && linux

package accept

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// lab returns one of the variables that test/lab/with sets.
func lab(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; run this under test/lab/with", name)
	}
	return value
}

// tool returns the words that a program prints.
func tool(t *testing.T, command ...string) []string {
	t.Helper()
	output, err := exec.Command(command[0], command[1:]...).Output()
	if err != nil {
		t.Fatalf("%q: %#v", command, err)
	}
	return strings.Fields(string(output))
}

// place is a lab, as a study names it and as its own tools see it.
type place struct {
	// platform is the study's section.
	platform string
	// traces returns whatever has "tilemark" in its name.
	traces func() []string
}

func named(words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool {
		return !strings.Contains(word, "tilemark") || word == "localhost/tilemark-appliance" // which an engine keeps
	})
}

func dockerLab(t *testing.T) place {
	lab(t, "LAB_DOCKER_IP") // so that DOCKER_HOST is the lab's
	return place{"{kind: docker}", func() []string {
		return named(slices.Concat(
			tool(t, dockerClient, "ps", "--all", "--format", "{{.Names}}"), tool(t, dockerClient, "volume", "ls", "--quiet"),
			tool(t, dockerClient, "network", "ls", "--format", "{{.Name}}"), tool(t, dockerClient, "images", "--format", "{{.Repository}}")))
	}}
}

// dockerClient is the one that the lab has unpacked.
const dockerClient = "/var/cache/lab-docker/usr/bin/docker"

func sshHosts(t *testing.T, hosts string) string {
	return fmt.Sprintf("{kind: ssh, hosts: [%s], ssh_config: %s}", hosts, lab(t, "LAB_SSH_CONFIG"))
}

func sshLab(t *testing.T) place {
	return place{sshHosts(t, "lab-a, lab-b"), func() []string {
		files, _ := filepath.Glob(lab(t, "LAB_SSH_DIR") + "/*/tmp/*")
		logs, _ := filepath.Glob("/proc/[0-9]*/fd/2")
		for _, fd := range logs {
			if log, _ := os.Readlink(fd); sshNodeLog.MatchString(log) {
				files = append(files, log)
			}
		}
		return named(files)
	}}
}

var sshNodeLog = regexp.MustCompile(`/tilemark-\w+on[0-9a-f]{6}/`)

func libvirtHosts(t *testing.T) []string {
	return []string{lab(t, "LAB_LIBVIRT_A"), lab(t, "LAB_LIBVIRT_B")}
}

func libvirtLab(t *testing.T) place {
	hosts := libvirtHosts(t)
	section := fmt.Sprintf("{kind: libvirt, emulate: true, hosts: [%s], datastores: [shared, local]}", strings.Join(hosts, ", "))
	return place{section, func() []string {
		shared := lab(t, "LAB_LIBVIRT_SHARED")
		found, _ := filepath.Glob(shared + "/*")
		local, _ := filepath.Glob(shared + "/../?/var/lib/libvirt/images/*")
		for _, host := range hosts {
			found = append(found, tool(t, "virsh", "-c", host, "list", "--all", "--name")...)
		}
		return named(append(found, local...))
	}}
}

func (p place) expectOnly(t *testing.T, want ...string) {
	t.Helper()
	var left []string
	// An ssh host tidies up by itself once its connection has ended.
	for range 50 {
		if left = p.traces(); len(left) == len(want) {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	for i := range left {
		left[i] = filepath.Base(left[i])
	}
	if slices.Sort(left); !slices.Equal(left, slices.Sorted(slices.Values(want))) {
		t.Errorf("the lab holds %v, and should hold %v", left, want)
	}
}

// sets returns the flags for some KEY=VALUE.
func sets(settings ...string) (flags []string) {
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	return flags
}

// command runs one that is not "run", and returns what it printed.
func command(t *testing.T, binary string, code int, args ...string) string {
	t.Helper()
	cmd := exec.Command(binary, args...)
	output, _ := cmd.CombinedOutput()
	if t.Logf("%s", output); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%q exited with %d, want %d", args, cmd.ProcessState.ExitCode(), code)
	}
	return string(output)
}
