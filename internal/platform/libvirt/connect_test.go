package libvirt

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
)

func mustParseURI(t *testing.T, uri string) endpoint {
	t.Helper()
	e, err := parseURI(uri)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestURIs(t *testing.T) {
	for uri, want := range map[string]string{
		"qemu:///system":                            "unix    qemu:///system [virtqemud-sock libvirt-sock]",
		"qemu:///session?mode=legacy":               "unix    qemu:///session [libvirt-sock]",
		"qemu+unix:///system?socket=/a+b;mode=auto": "unix    qemu:///system [/a+b]",
		"qemu://a/system?mode=direct":               "tls  a  qemu:///system [virtqemud-sock]",
		"qemu+libssh://me@[::1]:2/?name=x:///y":     "ssh me ::1 2 x:///y [virtqemud-sock libvirt-sock]",
	} {
		e := mustParseURI(t, uri)
		got := fmt.Sprintf("%s %s %s %s %s %v", e.transport, e.user, e.host, e.port, e.name, e.sockets())
		if got != want {
			t.Errorf("%s is %q, want %q", uri, got, want)
		}
	}
	for uri, want := range map[string]string{
		"a":                                          "must be a libvirt URI",
		"qemu+ext:///system":                         "must be a libvirt URI",
		"qemu://system":                              "/system or /session",
		"qemu+unix://a/system":                       "use qemu+ssh",
		"qemu+tcp://a:70000/system":                  "port",
		"qemu+ssh://-V/system":                       "host name",
		"qemu+ssh://a$(b)/system":                    "host name",
		"qemu+ssh://-V@a/system":                     "host name",
		"qemu+ssh://me:hunter2@a/system":             "password",
		"qemu+ssh://a/system?proxy=socks":            "auto, native, netcat",
		"qemu+ssh://a/system?proxy=native&socket=/s": "leave one out",
	} {
		_, err := parseURI(uri)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", uri, err, want)
		}
	}
}

func listenUnix(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestTheModularDaemonComesFirstUnlessItsSocketIsStale(t *testing.T) {
	folder := t.TempDir()
	listenUnix(t, folder+"/libvirt-sock")
	modular := listenUnix(t, folder+"/virtqemud-sock")
	modular.SetUnlinkOnClose(false)
	for _, want := range []string{"virtqemud-sock", "libvirt-sock"} {
		s, err := mustParseURI(t, "qemu:///system").dialUnix(t.Context(), folder)
		if err != nil || filepath.Base(s.RemoteAddr().String()) != want {
			t.Fatalf("it did not reach %s: %v", want, err)
		}
		s.Close()
		modular.Close()
	}
}

func TestADaemonThatIsStartingIsGivenTime(t *testing.T) {
	for wait, want := range map[time.Duration]error{100 * time.Second: nil, time.Hour: errNeverAnswered} {
		synctest.Test(t, func(t *testing.T) {
			d := newFakeDaemon()
			d.on(procAuthList, func() fakeAnswer {
				time.Sleep(wait)
				return fakeAnswer{result: xdrWords(0)}
			})
			h := d.host("qemu:///system")
			if err := h.reach(t.Context()); !errors.Is(err, want) {
				t.Errorf("after a start of %v: %v", wait, err)
			}
			h.disconnect()
			time.Sleep(wait)
		})
	}
}

func TestOnlyADaemonThatWasThereIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDaemon()
		h := d.host("qemu:///system")
		c := &cluster{hosts: []*host{h}}
		defer h.disconnect()
		timed := func() (time.Duration, error) {
			time.Sleep(time.Hour)
			began := time.Now()
			err := h.reach(t.Context())
			return time.Since(began), err
		}
		d.setDown(true)
		if took, err := timed(); took > 0 || !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("a host that was never up took %v to give %v", took, err)
		}
		d.setDown(false)
		if _, err := timed(); err != nil || c.LostSince(time.Now()) {
			t.Fatalf("a host that is up gave %v, or counts as lost", err)
		}

		crashFor := func(outage time.Duration) {
			d.on(procHostname, func() fakeAnswer {
				d.on(procHostname, nil)
				d.setDown(true)
				time.AfterFunc(outage, func() { d.setDown(false) })
				return fakeAnswer{hangUp: true}
			})
		}
		crashFor(time.Minute)
		if took, err := timed(); err != nil || !c.LostSince(time.Now().Add(-took)) {
			t.Errorf("a restart gave %v, or was not noted", err)
		}
		crashFor(time.Hour)
		took, err := timed()
		if !errors.Is(err, node.ErrUnreachable) || took < node.Outage || took > node.Outage+time.Second {
			t.Errorf("a lasting outage took %v to give %v", took, err)
		}
	})
}

func TestAStorageDaemonThatWasRestartedIsReachedAgain(t *testing.T) {
	d := newFakeDaemon()
	d.on(procOpen, func() fakeAnswer {
		d.on(procOpen, func() fakeAnswer {
			d.on(procHostname, nil)
			return fakeAnswer{}
		})
		d.always(procHostname, fails(rpc.ErrInternalError, "internal error: client socket is closed"))
		return fakeAnswer{}
	})
	h := d.host("qemu:///system")
	defer h.disconnect()
	if err := h.reach(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestLongCallsReuseTheirConnections(t *testing.T) {
	d := newFakeDaemon()
	h := d.host("qemu:///system")
	defer h.disconnect()
	for range 20 {
		if err := h.doLong(t.Context(), func(*rpc.Libvirt) error { return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if d.dials != 1 {
		t.Errorf("they made %d connections", d.dials)
	}
}

// fakeSSH puts programs on the PATH: an ssh that runs its command here, and relays that print their arguments.
// The ssh notes its own in the folder's file "ssh.args", and refuses a tenth login at a time, as sshd may.
func fakeSSH(t *testing.T) (folder string) {
	folder = t.TempDir()
	const relay = `printf '%s\n' "${0##*/} $*"; exec sleep 60`
	for name, script := range map[string]string{
		"virt-ssh-helper": relay,
		"nc":              `[ "$1" = -h ] && exit; ` + relay,
		"ssh": `cd "${0%/*}"
			[ "$1" = -G ] && { printf 'hostname %s\nconnecttimeout none\nstricthostkeychecking false\n' "$PWD"; exit; }
			printf '%s\n' "$@" >ssh.args
			: >login.$$; sleep 0.2; crowd=$(ls login.* | wc -l); rm login.$$
			[ $crowd -lt 10 ] || { echo 'Connection reset by peer' >&2; exit 255; }
			for command; do :; done
			printf 'Welcome, without a newline'
			SSH_CONNECTION='192.0.2.1 999 192.0.2.7 22' exec sh -c "exec $command"`,
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	return folder
}

func TestSSHStartsTheRelayThatTheURIAsksFor(t *testing.T) {
	folder := fakeSSH(t)
	listenUnix(t, folder+"/it's $(a) b")
	for query, want := range map[string]string{
		"":                                       "virt-ssh-helper qemu:///system\n",
		"&socket=" + folder + "/it's%20$(a)%20b": "nc -U " + folder + "/it's $(a) b\n",
	} {
		s, err := mustParseURI(t, "qemu+ssh://me@a:2/system?no_verify=1&keyfile=/k"+query).dialSSH(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, len(want))
		if _, err := io.ReadFull(s, got); string(got) != want || s.address.String() != "192.0.2.7" {
			t.Errorf("at %v it started %q (%v), want %q", s.address, got, err, want)
		}
		s.Close()
		select {
		case <-s.relay.exited:
		case <-time.After(30 * time.Second):
			t.Error("ssh outlives its connection")
		}
	}
	args, _ := os.ReadFile(folder + "/ssh.args")
	wanted := []string{"BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=10", "-l me -p 2 -i /k -- a sh"}
	for _, want := range wanted {
		if !strings.Contains(strings.ReplaceAll(string(args), "\n", " "), want) {
			t.Errorf("ssh was not given %s", want)
		}
	}
}

func TestManyLoginsTakeTurns(t *testing.T) {
	fakeSSH(t)
	e := mustParseURI(t, "qemu+ssh://a/system")
	var dialling sync.WaitGroup
	for range 32 {
		dialling.Go(func() {
			s, err := e.dialSSH(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			s.Close()
		})
	}
	dialling.Wait()
}

func TestRemediesForConnections(t *testing.T) {
	const local, remote = "qemu:///system", "qemu+ssh://a:2/system"
	debian := installation{user: "me", installer: "apt-get", monolithic: true}
	rhel := installation{user: "me", installer: "dnf", monolithic: true, modular: true}
	absent := errors.New("dial unix /var/run/libvirt/libvirt-sock: connect: no such file or directory")
	denied := errors.New("dial unix /var/run/libvirt/libvirt-sock: connect: permission denied")
	polkit := *fails(rpc.ErrAuthUnavailable, "authentication unavailable: no polkit agent available").err
	storage := *fails(rpc.ErrSystemError,
		"Failed to connect socket to '/var/run/libvirt/virtstoraged-sock': No such file or directory").err
	for _, c := range []struct {
		uri   string
		found installation
		err   error
		want  string
	}{
		{local, debian, absent, "sudo systemctl enable --now libvirtd.socket"},
		{local, rhel, absent, "sudo systemctl enable --now virtqemud.socket virtstoraged.socket virtnetworkd.socket"},
		{local, installation{user: "me", installer: "dnf"}, absent, "sudo dnf install -y libvirt qemu-kvm"},
		{local + "?socket=/s", debian, absent, "Correct the socket"},
		{local, debian, denied, "sudo usermod -aG libvirt me"},
		{local, installation{member: true}, denied, "Log in again"},
		{remote, debian, polkit, "ssh -t -p 2 -- a 'sudo usermod -aG libvirt me'"},
		{remote, rhel, storage, "'sudo systemctl enable --now virtstoraged.socket'"},
		{remote, debian, errors.New("Host key verification failed"), "ssh -o StrictHostKeyChecking=ask -p 2 -- a true"},
		{remote, debian, errors.New("me@a: Permission denied (publickey)"), "ssh-copy-id -p 2 a"},
		{remote, debian, errors.New("ssh: connect to host a port 2: Connection refused"), "Start sshd"},
		{remote, debian, errors.New("ssh: connect to host a port 2: Connection timed out"), "the host is up"},
		{remote, debian, errors.New("the host lacks netcat (nc)"), "'sudo apt-get install -y netcat-openbsd'"},
		{"qemu+tcp://a/system", installation{}, errors.New("dial tcp a: connect: connection refused"), "qemu+ssh://"},
	} {
		remedy, commands := mustParseURI(t, c.uri).remedy(c.err, func() installation { return c.found })
		if !strings.Contains(remedy+"\n"+strings.Join(commands, "\n"), c.want) {
			t.Errorf("%s, %v: %s %q, want %q", c.uri, c.err, remedy, commands, c.want)
		}
	}
}
