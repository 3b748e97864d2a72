package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// transport is the way to a daemon.
type transport string

const (
	overUnix transport = "unix"
	overSSH  transport = "ssh"
	overTCP  transport = "tcp"
	overTLS  transport = "tls"
)

var transports = map[string]transport{
	"qemu+unix": overUnix, "qemu+tcp": overTCP, "qemu+tls": overTLS,
	"qemu+ssh": overSSH, "qemu+libssh": overSSH, "qemu+libssh2": overSSH,
}

// endpoint is a libvirt URI, parsed.
type endpoint struct {
	transport        transport
	user, host, port string
	// name is the URI that the daemon is asked to open, and session is true if the daemon is the user's own.
	name    string
	session bool
	// parameters are the URI's, such as "socket" and "keyfile".
	parameters url.Values
}

// sshWord matches the user and host names that mean nothing special to ssh, or to a shell that runs its ProxyCommand.
var sshWord = regexp.MustCompile(`^([\pL\d_:][\pL\d_.:@%+-]*)?$`)

// parameterValues holds the values of those parameters that have only a few.
var parameterValues = map[string][]string{
	"mode":  {"auto", "direct", "legacy"},
	"proxy": {"auto", "native", "netcat"},
}

func parseURI(text string) (endpoint, error) {
	u, err := url.Parse(text)
	if err != nil || u.Opaque != "" || u.Scheme != "qemu" && transports[u.Scheme] == "" {
		return endpoint{}, fmt.Errorf("the host %q must be a libvirt URI, such as qemu:///system or "+
			"qemu+ssh://NAME/system", text)
	}
	e, err := endpointOf(u)
	if err != nil {
		return endpoint{}, fmt.Errorf("the host %q %w", u.Redacted(), err)
	}
	return e, nil
}

// endpointOf returns errors that complete a sentence about the URI.
func endpointOf(u *url.URL) (endpoint, error) {
	// libvirt takes either separator.
	parameters, err := url.ParseQuery(strings.NewReplacer(";", "&", "+", "%2B").Replace(u.RawQuery))
	if err != nil {
		return endpoint{}, fmt.Errorf("has parameters that cannot be read: %w", err)
	}
	e := endpoint{
		transport: transports[u.Scheme], user: u.User.Username(), host: u.Hostname(), port: u.Port(),
		name: cmp.Or(parameters.Get("name"), "qemu://"+u.Path), session: u.Path == "/session", parameters: parameters,
	}
	switch {
	case e.transport == "" && e.host == "":
		e.transport = overUnix
	case e.transport == "":
		e.transport = overTLS
	case e.transport != overUnix:
		e.host = cmp.Or(e.host, "localhost")
	}
	_, hasPassword := u.User.Password()
	if hasPassword {
		return e, errors.New("holds a password, which results would show; log in with a key, and leave it out")
	}
	if u.Path != "/system" && !e.session && !parameters.Has("name") {
		return e, errors.New("must have the path /system or /session")
	}
	return e, e.check()
}

func (e endpoint) check() error {
	for name, values := range parameterValues {
		value := e.parameters.Get(name)
		if value != "" && !slices.Contains(values, value) {
			return fmt.Errorf("has %s=%s, which must be one of %s", name, value, strings.Join(values, ", "))
		}
	}
	port, err := strconv.ParseUint(cmp.Or(e.port, "1"), 10, 16)
	switch {
	case err != nil || port == 0:
		return errors.New("must have a port from 1 to 65535")
	case e.transport == overUnix && e.host != "":
		return errors.New("names a machine, and a socket is only on this one; use qemu+ssh")
	case e.transport == overSSH && (!sshWord.MatchString(e.host) || !sshWord.MatchString(e.user)):
		return errors.New("must have a plain user and host name, each starting with a letter or a digit")
	case e.parameters.Get("proxy") == "native" && e.needsNetcat():
		return errors.New("has proxy=native, which takes no socket or netcat; leave one out")
	}
	return nil
}

// needsNetcat reports whether the URI has parameters that virt-ssh-helper would ignore.
func (e endpoint) needsNetcat() bool {
	return e.parameters.Get("socket") != "" || e.parameters.Get("netcat") != ""
}

// sockets lists those at which the daemon may listen, in the order in which to look for them.
// A name that is not absolute is in the daemons' folder.
func (e endpoint) sockets() []string {
	const modular, monolithic = "virtqemud-sock", "libvirt-sock"
	switch {
	case e.parameters.Get("socket") != "":
		return []string{e.parameters.Get("socket")}
	case e.parameters.Get("mode") == "direct":
		return []string{modular}
	case e.parameters.Get("mode") == "legacy":
		return []string{monolithic}
	default:
		return []string{modular, monolithic}
	}
}
