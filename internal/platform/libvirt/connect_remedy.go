package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
)

// command returns a line for the controller's shell that runs a program on the host's machine.
func (h *host) command(words ...string) string {
	e, _ := parseURI(h.uri) // the study's check has seen to it
	return e.command(words...)
}

func (e endpoint) command(words ...string) string {
	if e.host == "" {
		return platform.Command(words...)
	}
	// sudo needs a terminal to ask for a password.
	return platform.Command(append(e.ssh("-t"), platform.Command(words...))...)
}

// unreachable turns the error of a call into a finding, with the remedy if the connection is at fault.
func (h *host) unreachable(err error) platform.Finding {
	e, _ := parseURI(h.uri) // the study's check has seen to it
	remedy, commands := e.remedy(err, e.survey)
	if remedy == "" {
		remedy, commands = "Make sure that this works:", []string{platform.Command("virsh", "-c", h.uri, "pool-list")}
	}
	message := fmt.Sprintf("A host cannot be used: %v.", err)
	return platform.Block(platform.System, message, remedy).WithCommands(commands...)
}

// What ssh, the relays and the daemons say.
var (
	changedKey   = regexp.MustCompile(`Offending \S+ key in (.+?):\d+ .*[Hh]ost key for (\S+) has changed`)
	unknownKey   = regexp.MustCompile(`Host key verification failed`)
	loginDenied  = regexp.MustCompile(`Permission denied \(|Too many authentication failures`)
	unknownName  = regexp.MustCompile(`Could not resolve hostname|no such host`)
	noSSHD       = regexp.MustCompile(`connect to host \S+ port \d+: Connection refused`)
	noRoute      = regexp.MustCompile(`(?i)timed out|i/o timeout|no route to host|network is unreachable`)
	socketDenied = regexp.MustCompile(`(?i)(connect|dial unix).*: permission denied`)
	noDriver     = regexp.MustCompile(`connect socket to '\S*/(virt\w+d)-sock'`)
	noDaemon     = regexp.MustCompile(`(?i)(connect to|dial unix|nc:|ncat:).*(no such file|connection refused)`)
	noRelay      = regexp.MustCompile(`lacks netcat|virt-ssh-helper: not found`)
	noQEMUDriver = regexp.MustCompile(`no connection driver available`)
	noListener   = regexp.MustCompile(`dial tcp .*connection refused`)
	noTLSFiles   = regexp.MustCompile(`tls client cert|tls CA cert|x509:|server verification`)
)

// remedy returns nothing for an error that it does not know.
func (e endpoint) remedy(err error, survey func() installation) (remedy string, commands []string) {
	said := err.Error()
	if e.transport == overSSH {
		remedy, commands = e.loginRemedy(err)
	}
	const useSSH = "Name the host as qemu+ssh://NAME/system in platform.hosts, which needs no more than your ssh key."
	switch {
	case remedy != "":
		return remedy, commands
	case unknownName.MatchString(said):
		return "Correct the name in platform.hosts, or give the host's address there.", nil
	case errors.Is(err, errNeverAnswered):
		return "See what the daemon is waiting for:",
			[]string{e.command("sudo", "journalctl", "-n", "30", "-u", "libvirtd", "-u", "virtqemud")}
	case noRoute.MatchString(said):
		return "Make sure that the host is up, and that no firewall stands between it and this machine.", nil
	case noListener.MatchString(said):
		return "libvirt listens on the network only where it has been set up to. " + useSSH, nil
	case noTLSFiles.MatchString(said):
		return "Put cacert.pem, clientcert.pem and clientkey.pem in ~/.pki/libvirt, or in the URI's pkipath. " +
			"A URI with a host name and no transport means TLS: for ssh, start it with qemu+ssh.", nil
	case is(err, rpc.ErrAuthFailed, rpc.ErrAuthUnavailable, rpc.ErrAuthCancelled) && e.networked():
		return "The daemon wants a SASL login, which tilemark does not have. " + useSSH, nil
	case is(err, rpc.ErrAuthFailed, rpc.ErrAuthUnavailable, rpc.ErrAuthCancelled) || socketDenied.MatchString(said):
		return e.joinGroup(survey())
	default:
		return e.daemonRemedy(err, survey)
	}
}

func (e endpoint) networked() bool { return e.transport == overTCP || e.transport == overTLS }

func (e endpoint) loginRemedy(err error) (remedy string, commands []string) {
	said := err.Error()
	trust := platform.Command(append(e.ssh("-o", "StrictHostKeyChecking=ask"), "true")...)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		var local endpoint
		return "Install ssh on this machine:", []string{local.command(local.survey().install(sshClient)...)}
	case changedKey.MatchString(said):
		old := changedKey.FindStringSubmatch(said)
		forget := platform.Command("ssh-keygen", "-f", old[1], "-R", old[2])
		return "Find out why the host's key has changed. Only if it is the same host, replace the old key:",
			[]string{forget, trust}
	case unknownKey.MatchString(said):
		return "Log in once, and accept the host's key if its fingerprint is right:", []string{trust}
	case loginDenied.MatchString(said):
		return "No password is asked for. Give the host your key, and if that has a passphrase, load it with ssh-add:",
			[]string{platform.Command(e.copyID()...)}
	case noSSHD.MatchString(said):
		return "Start sshd on the host, or give its port in platform.hosts, as in qemu+ssh://NAME:2222/system.", nil
	default:
		return "", nil
	}
}

func (e endpoint) copyID() []string {
	words, login := []string{"ssh-copy-id"}, e.host
	if e.parameters.Get("keyfile") != "" {
		words = append(words, "-i", e.parameters.Get("keyfile"))
	}
	if e.port != "" {
		words = append(words, "-p", e.port)
	}
	if e.user != "" {
		login = e.user + "@" + e.host
	}
	return append(words, login)
}

func (e endpoint) joinGroup(found installation) (remedy string, commands []string) {
	if found.member && e.host == "" {
		return "You are in the group libvirt, but this login is older. Log in again, or run `newgrp libvirt`.", nil
	}
	remedy = "Join the group libvirt:"
	if e.host == "" {
		remedy = "Join the group libvirt, and then log in again:"
	}
	return remedy, []string{e.command("sudo", "usermod", "-aG", "libvirt", cmp.Or(found.user, e.user, "USER"))}
}

func (e endpoint) daemonRemedy(err error, survey func() installation) (remedy string, commands []string) {
	said := err.Error()
	_, answered := errors.AsType[rpc.Error](err)
	driver := noDriver.FindStringSubmatch(said)
	switch {
	case answered && driver != nil:
		return fmt.Sprintf("Start libvirt's daemon %s:", driver[1]),
			[]string{e.command("sudo", "systemctl", "enable", "--now", driver[1]+".socket")}
	case noDaemon.MatchString(said) && e.parameters.Get("socket") != "":
		return "Correct the socket in platform.hosts, or leave it out to have the daemon looked for.", nil
	case !noDaemon.MatchString(said) && !noRelay.MatchString(said) && !noQEMUDriver.MatchString(said):
		return "", nil
	}
	found := survey()
	install := e.command(found.install(libvirtAndQEMU)...)
	switch {
	case noQEMUDriver.MatchString(said):
		restart := e.command("sudo", "systemctl", "try-restart", "libvirtd.service")
		return "Install libvirt's driver for QEMU:", []string{install, restart}
	case e.session:
		return "Install libvirt and QEMU:", []string{install}
	case !found.monolithic && !found.modular:
		_, join := e.joinGroup(found)
		if found.user == "root" {
			join = nil
		}
		return "Install libvirt and QEMU, start the daemon, join its group, and then log in again:",
			slices.Concat([]string{install, e.command(found.start()...)}, join)
	case noRelay.MatchString(said):
		return "Install netcat on the host:", []string{e.command(found.install(netcat)...)}
	default:
		return "Start libvirt's daemon:", []string{e.command(found.start()...)}
	}
}

// installation is what a remedy needs to know of a machine.
type installation struct {
	user string
	// member is true if the system's files have the user in the group libvirt.
	member bool
	// installer is the package manager.
	installer string
	// monolithic is true if systemd knows libvirtd, and modular if it knows virtqemud.
	monolithic, modular bool
}

// surveyScript prints a fact on each line. Like relayScript, it suits any login shell.
const surveyScript = `echo; echo user=$(id -un); for g in $(id -nG "$(id -un)"); do echo group-$g=yes; done; ` +
	`for p in pacman zypper dnf apt-get; do command -v $p >/dev/null && echo installer=$p; done; ` +
	`for d in libvirtd virtqemud; do for f in /usr/lib /lib; ` +
	`do [ -e $f/systemd/system/$d.socket ] && echo $d=yes; done; done`

// survey looks at the host's machine, if that can be done without the daemon.
func (e endpoint) survey() installation {
	ctx, cancel := context.WithTimeout(context.Background(), platform.CallTimeout)
	defer cancel()
	words := []string{"sh", "-c", surveyScript}
	if e.networked() {
		return installation{}
	}
	if e.transport == overSSH {
		config, _ := e.sshConfig(ctx) // without it, the login fails too
		words = append(e.unattended(config), platform.Command(words...))
	}
	output, _ := exec.CommandContext(ctx, words[0], words[1:]...).Output() // what it printed is all there is to know
	facts := map[string]string{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		facts[name] = value
	}
	return installation{
		user: facts["user"], member: facts["group-libvirt"] != "", installer: facts["installer"],
		monolithic: facts["libvirtd"] != "", modular: facts["virtqemud"] != "",
	}
}

// software is something that a remedy installs.
type software int

const (
	sshClient software = iota
	netcat
	libvirtAndQEMU
)

// installers gives, for each package manager, its words for installing and the packages that hold each software.
var installers = map[string]struct {
	verb     string
	packages map[software]string
}{
	"apt-get": {"install -y", map[software]string{
		sshClient: "openssh-client", netcat: "netcat-openbsd",
		libvirtAndQEMU: "libvirt-daemon-system libvirt-clients qemu-system-x86 qemu-utils dnsmasq-base",
	}},
	"dnf": {"install -y", map[software]string{
		sshClient: "openssh-clients", netcat: "nmap-ncat", libvirtAndQEMU: "libvirt qemu-kvm",
	}},
	"zypper": {"install -y", map[software]string{
		sshClient: "openssh-clients", netcat: "netcat-openbsd", libvirtAndQEMU: "libvirt qemu-x86 qemu-tools",
	}},
	"pacman": {"-S --needed", map[software]string{
		sshClient: "openssh", netcat: "openbsd-netcat", libvirtAndQEMU: "libvirt qemu-base dnsmasq",
	}},
}

func (i installation) install(wanted software) []string {
	name := cmp.Or(i.installer, "apt-get")
	return strings.Fields(fmt.Sprintf("sudo %s %s %s", name, installers[name].verb, installers[name].packages[wanted]))
}

// start prefers libvirtd where the distribution does, which is where it has no other, and on Debian and its kin.
func (i installation) start() []string {
	words := []string{"sudo", "systemctl", "enable", "--now"}
	debian := cmp.Or(i.installer, "apt-get") == "apt-get"
	if i.monolithic && !i.modular || debian && (i.monolithic || !i.modular) {
		return append(words, "libvirtd.socket")
	}
	return append(words, "virtqemud.socket", "virtstoraged.socket", "virtnetworkd.socket", "virtnodedevd.socket")
}
