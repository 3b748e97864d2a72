package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tilemark/internal/platform"
)

// loginTimeout bounds a login to a machine that has accepted the connection.
const loginTimeout = time.Minute

// greeting starts the last line that the host prints before libvirt's protocol begins.
const greeting = "tilemark-libvirt"

// relayScript runs on the host. Its arguments are the proxy mode, the daemon's URI, netcat, the sockets' folder
// (empty for the user's own) and the sockets. It has no single quote or newline, so any login shell passes it on.
const relayScript = `echo; echo ` + greeting + ` $SSH_CONNECTION; export LC_ALL=C; ` +
	`if [ "$1" = auto ] && command -v virt-ssh-helper >/dev/null || [ "$1" = native ]; ` +
	`then exec virt-ssh-helper "$2"; fi; ` +
	`nc=$3; folder=${4:-${XDG_RUNTIME_DIR:-$HOME/.cache}/libvirt}; shift 4; ` +
	`for s; do case $s in /*) ;; *) s=$folder/$s;; esac; [ -S "$s" ] && break; done; ` +
	`[ -S "$s" ] || { echo "cannot connect to $s: No such file or directory" >&2; exit 1; }; ` +
	`[ -w "$s" ] || { echo "cannot connect to $s: Permission denied" >&2; exit 1; }; ` +
	`command -v "$nc" >/dev/null || { echo "the host lacks netcat ($nc)" >&2; exit 1; }; ` +
	`case $("$nc" -h 2>&1) in *"-q secs"*) exec "$nc" -q0 -U "$s";; esac; exec "$nc" -U "$s"`

func (e endpoint) relayCommand() string {
	proxy, folder := cmp.Or(e.parameters.Get("proxy"), "auto"), systemSockets
	if e.needsNetcat() {
		proxy = "netcat"
	}
	if e.session {
		folder = ""
	}
	words := []string{"sh", "-c", relayScript, "sh", proxy, e.name, cmp.Or(e.parameters.Get("netcat"), "nc"), folder}
	return platform.Command(append(words, e.sockets()...)...)
}

// ssh returns the words of a command that logs in to the host.
func (e endpoint) ssh(options ...string) []string {
	program := cmp.Or(e.parameters.Get("command"), "ssh")
	return slices.Concat([]string{program}, options, e.sshOptions(), []string{"--", e.host})
}

// sshOptions are those that the URI gives.
func (e endpoint) sshOptions() (options []string) {
	if e.transport != overSSH {
		return nil
	}
	if e.user != "" {
		options = append(options, "-l", e.user)
	}
	if e.port != "" {
		options = append(options, "-p", e.port)
	}
	if e.parameters.Get("keyfile") != "" {
		options = append(options, "-i", e.parameters.Get("keyfile"))
	}
	if e.parameters.Get("known_hosts") != "" {
		options = append(options, "-o", "UserKnownHostsFile="+strconv.Quote(e.parameters.Get("known_hosts")))
	}
	return options
}

// sshConfig returns the user's configuration for the host, as ssh resolves it.
func (e endpoint) sshConfig(ctx context.Context) (map[string]string, error) {
	words := e.ssh("-G")
	output, err := exec.CommandContext(ctx, words[0], words[1:]...).Output()
	failed, ok := errors.AsType[*exec.ExitError](err)
	if ok {
		return nil, fmt.Errorf("%s cannot read its configuration: %s", words[0], bytes.TrimSpace(failed.Stderr))
	}
	config := map[string]string{}
	for line := range strings.Lines(string(output)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		config[key] = value
	}
	return config, err
}

// unattended returns the words of a login that never prompts, always checks the host's key, and notices a dead host.
func (e endpoint) unattended(config map[string]string) []string {
	const probes = 4
	strict := "yes"
	if config["stricthostkeychecking"] == "accept-new" || e.parameters.Get("known_hosts_verify") == "auto" {
		strict = "accept-new"
	}
	options := []string{
		"BatchMode=yes", "StrictHostKeyChecking=" + strict, "ClearAllForwardings=yes", "RemoteCommand=none",
		// It may use a master that the user has started. As one itself, it would take others down when it ends.
		"ControlMaster=no",
		fmt.Sprint("ServerAliveInterval=", platform.CallTimeout.Seconds()/probes),
		fmt.Sprint("ServerAliveCountMax=", probes-1),
	}
	if config["connecttimeout"] == "none" {
		options = append(options, fmt.Sprint("ConnectTimeout=", dialTimeout.Seconds()))
	}
	flags := []string{"-T", "-a", "-x"}
	for _, option := range options {
		flags = append(flags, "-o", option)
	}
	return e.ssh(flags...)
}

// maxLogins is how many logins go through one sshd at a time. By default it starts to drop them at 10 (MaxStartups).
const maxLogins = 4

// logins holds a semaphore for each sshd that is the first on the way to a host.
var logins = struct {
	sync.Mutex
	bySSHD map[string]chan struct{}
}{bySSHD: map[string]chan struct{}{}}

// queueForLogin waits for a turn to log in. Hosts behind one jump host share theirs.
func queueForLogin(ctx context.Context, config map[string]string) (done func(), err error) {
	firstJump, _, _ := strings.Cut(config["proxyjump"], ",")
	sshd := cmp.Or(firstJump, config["proxycommand"], config["hostname"]+" "+config["port"])
	logins.Lock()
	if logins.bySSHD[sshd] == nil {
		logins.bySSHD[sshd] = make(chan struct{}, maxLogins)
	}
	turns := logins.bySSHD[sshd]
	logins.Unlock()
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (e endpoint) dialSSH(ctx context.Context) (stream, error) {
	config, err := e.sshConfig(ctx)
	if err != nil {
		return stream{}, err
	}
	done, err := queueForLogin(ctx, config)
	if err != nil {
		return stream{}, err
	}
	defer done()
	words := e.unattended(config)
	s, err := startRelay(words[0], append(words[1:], e.relayCommand())...)
	if err != nil {
		return stream{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("the ssh login took over %v", loginTimeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { s.Close() })
	s.address, err = readGreeting(s)
	if !stop() {
		return stream{}, context.Cause(ctx)
	}
	if err != nil {
		s.Close()
		return stream{}, errors.New(cmp.Or(s.relay.messages(), "ssh ended without a message"))
	}
	return s, nil
}

// readGreeting skips whatever login scripts print, and returns the address at which the host's sshd was reached.
// It reads a byte at a time, so as to take nothing of the daemon's.
func readGreeting(r io.Reader) (netip.Addr, error) {
	var line []byte
	for next := make([]byte, 1); ; {
		_, err := io.ReadFull(r, next)
		if err != nil {
			return netip.Addr{}, err
		}
		if next[0] != '\n' {
			line = append(line, next[0])
			continue
		}
		connection, greeted := strings.CutPrefix(string(line), greeting)
		if !greeted {
			line = line[:0]
			continue
		}
		var client, clientPort, server string
		_, _ = fmt.Sscan(connection, &client, &clientPort, &server) // not every server says
		address, _ := netip.ParseAddr(server)
		return address.Unmap(), nil
	}
}
