//go:build linux

package local

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tilemark/internal/platform"
)

const delegationFile = "/etc/systemd/system/user@.service.d/tilemark.conf"

// situation is what decides how nodes could get a cgroup on a machine.
type situation struct {
	// own is our cgroup for the controller, whether or not it can be written.
	own        hierarchy
	controller string
	// offered is false if the kernel, or a container's engine, leaves the controller out.
	offered             bool
	readOnly, container bool
	systemd             bool
	// scopeErr is why systemd gave no scope. It is nil if that only lacked the controller.
	scopeErr error
	// install is the words of a command that installs what a user's manager needs, if that is missing.
	install []string
	uid     int
	user    string
	// overSSH is true on a host of the ssh platform, where no shell of the user's starts us.
	overSSH bool
	// arguments are those with which tilemark was started, its name first.
	arguments []string
}

// remedy is a sentence or two, and the commands that carry them out.
type remedy struct {
	text     string
	commands []string
}

// withCgroupRemedy adds to a finding what would give nodes a cgroup with a controller, "cpu" or "memory".
// The remedy is in whole sentences, which follow any that the finding has.
func (p *Platform) withCgroupRemedy(f platform.Finding, controller string) platform.Finding {
	r := p.situation(controller).remedy()
	f.Remedy = strings.TrimSpace(f.Remedy + " " + r.text)
	return f.WithCommands(r.commands...)
}

func (p *Platform) situation(controller string) situation {
	own := ownCgroups(p.proc)
	s := situation{
		own: own.cpu, controller: controller, systemd: p.manager != nil, scopeErr: p.cgroups().scopeErr,
		install: missingForUserManager(), uid: p.uid, user: strconv.Itoa(p.uid), overSSH: p.overSSH, arguments: os.Args,
	}
	if controller == "memory" {
		s.own = own.memory
	}
	if account, err := user.LookupId(s.user); err == nil {
		s.user = account.Username
	}
	s.offered = s.own.version == 1 || lists(filepath.Join(s.own.mount, "cgroup.controllers"), controller)
	s.readOnly = errors.Is(unix.Access(s.own.dir, unix.W_OK), unix.EROFS)
	// The machine's top cgroup is the only one without a type.
	s.container = readText(filepath.Join(s.own.mount, "cgroup.type")) != ""
	return s
}

// missingForUserManager returns a command that installs pam_systemd, without which a user's manager does not start.
func missingForUserManager() []string {
	for _, folder := range []string{"/lib*", "/lib/*", "/usr/lib*", "/usr/lib/*"} {
		if found, _ := filepath.Glob(folder + "/security/pam_systemd.so"); len(found) > 0 {
			return nil
		}
	}
	for _, command := range [][]string{
		{"apt-get", "install", "-y", "libpam-systemd"}, {"dnf", "install", "-y", "systemd-pam"},
	} {
		if unix.Access("/usr/bin/"+command[0], unix.X_OK) == nil {
			return command
		}
	}
	return nil
}

func (s situation) remedy() remedy {
	switch {
	case !s.own.exists():
		return remedy{
			text:     "No cgroup file system is mounted for the " + s.controller + " controller. Mount one.",
			commands: []string{s.asRoot("mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")},
		}
	case s.readOnly:
		return remedy{text: "The cgroups here are read-only, as in most containers. Run tilemark on the container's " +
			"host, or as the entry point of a container that has `--privileged --cgroupns=private`. " +
			"For a systemd service, set ProtectControlGroups=no."}
	case !s.offered && s.container:
		return remedy{text: "This container was not given the " + s.controller + " controller. " +
			"Run tilemark on its host, or start the container as root."}
	case !s.offered:
		return remedy{text: fmt.Sprintf("The kernel does not offer the %[1]s controller. "+
			"Boot it with `cgroup_enable=%[1]s`, and without `cgroup_disable`.", s.controller)}
	case s.own.version == 1:
		return s.remedyForV1()
	case s.systemd:
		return s.remedyForSystemd()
	}
	return s.remedyWithoutSystemd()
}

func (s situation) remedyForV1() remedy {
	const cause = "This machine has cgroup v1, which only root can hand out. "
	if s.overSSH {
		return remedy{text: cause + "Log in as root, or boot it with `systemd.unified_cgroup_hierarchy=1`."}
	}
	dir := filepath.Join(s.own.dir, "tilemark")
	return remedy{
		text: cause + "Give this shell a " + s.controller + " cgroup of its own.",
		commands: []string{
			s.asRoot("mkdir", "-p", dir),
			s.asRoot("chown", "-R", s.user, dir),
			"echo $$ | " + s.asRoot("tee", filepath.Join(dir, "cgroup.procs")),
		},
	}
}

func (s situation) remedyForSystemd() remedy {
	_, mismatched := errors.AsType[limitMismatch](s.scopeErr)
	switch {
	case errors.Is(s.scopeErr, errNoManager):
		r := remedy{text: "systemd gives cgroups through a manager for each user, and runs none for " + s.user +
			", as after su or in a system service. Have it keep one running."}
		if s.install != nil {
			r.commands = append(r.commands, s.asRoot(s.install...))
		}
		r.commands = append(r.commands,
			s.asRoot("loginctl", "enable-linger", s.user),
			s.asRoot("systemctl", "start", userManagerUnit(s.uid)))
		return r
	case mismatched:
		return remedy{text: fmt.Sprintf("No cgroup was taken from systemd: %v. "+
			"Lift that limit, or start tilemark as the only process of a unit that has Delegate=yes.", s.scopeErr)}
	case s.scopeErr != nil:
		return remedy{text: fmt.Sprintf("systemd gave no cgroup: %s. "+
			"Start tilemark as the only process of a unit that has Delegate=yes.",
			strings.TrimSuffix(s.scopeErr.Error(), "."))}
	case s.uid == 0:
		return remedy{text: fmt.Sprintf("systemd does not pass on the %s controller. "+
			"Remove DisableControllers from the slices that hold tilemark.", s.controller)}
	}
	return remedy{
		text: fmt.Sprintf("systemd does not delegate the %s controller to users here. Have it do so.", s.controller),
		commands: []string{
			s.asRoot("mkdir", "-p", filepath.Dir(delegationFile)),
			`printf "[Service]\nDelegate=cpu memory pids\n" | ` + s.asRoot("tee", delegationFile),
			s.asRoot("systemctl", "daemon-reload"),
			// A user's manager looks for its controllers only as it starts.
			fmt.Sprintf("env XDG_RUNTIME_DIR=/run/user/%d systemctl --user daemon-reexec", s.uid),
		},
	}
}

func (s situation) remedyWithoutSystemd() remedy {
	const cause = "There is no systemd here to give tilemark a cgroup of its own. "
	switch {
	case s.container:
		return remedy{text: cause + "Run it as root, and as the container's entry point with no other process."}
	case s.overSSH:
		return remedy{text: cause + "Log in as root, with sshd in the top cgroup, " +
			"and with `+cpu +memory` written to that one's cgroup.subtree_control."}
	}
	dir := filepath.Join(s.own.mount, "tilemark")
	enter := "echo $$ | " + s.asRoot("tee", filepath.Join(dir, "cgroup.procs")) + ` && exec "$@"`
	return remedy{
		text: cause + "Make one, and start each tilemark command in it as the last line does.",
		commands: []string{
			"echo +cpu +memory | " + s.asRoot("tee", filepath.Join(s.own.mount, "cgroup.subtree_control")),
			s.asRoot("mkdir", "-p", dir),
			s.asRoot("chown", "-R", s.user, dir),
			platform.Command(slices.Concat([]string{"sh", "-c", enter, "sh"}, s.arguments)...),
		},
	}
}

func (s situation) asRoot(words ...string) string {
	if s.uid == 0 {
		return platform.Command(words...)
	}
	return "sudo " + platform.Command(words...)
}
