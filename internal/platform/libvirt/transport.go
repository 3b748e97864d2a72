package libvirt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/digitalocean/go-libvirt/socket/dialers"
)

// dialTimeout is how long a machine may take to accept a connection.
const dialTimeout = 10 * time.Second

// systemSockets is the folder of the system daemons' sockets.
const systemSockets = "/var/run/libvirt"

// stream is a byte stream to a daemon.
type stream struct {
	net.Conn
	// address is the host's end of it. It is not valid for a daemon on this machine.
	address netip.Addr
	// relay is the program that carries it, or nil.
	relay *relay
}

// dial opens a stream, which breaks once the machine at its other end has been silent for so long.
func (e endpoint) dial(ctx context.Context, silence time.Duration) (stream, error) {
	switch e.transport {
	case overUnix:
		return e.dialUnix(ctx, e.socketFolder())
	case overSSH:
		return e.dialSSH(ctx)
	case overTLS:
		return e.dialTLS(silence)
	default:
		dialer := net.Dialer{Timeout: dialTimeout}
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(e.host, cmp.Or(e.port, "16509")))
		if err != nil {
			return stream{}, err
		}
		return watchTCP(conn, conn.(*net.TCPConn), silence)
	}
}

// ownDaemon reports whether a local daemon is the user's own. Root has none but the system's.
func (e endpoint) ownDaemon() bool { return e.session && os.Geteuid() != 0 }

func (e endpoint) socketFolder() string {
	if !e.ownDaemon() {
		return systemSockets
	}
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache), "libvirt")
}

// dialUnix passes over a socket that a daemon has left behind, as it does one that is not there.
func (e endpoint) dialUnix(ctx context.Context, folder string) (s stream, err error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, socket := range e.sockets() {
		if e.parameters.Get("socket") == "" {
			socket = filepath.Join(folder, socket)
		}
		s.Conn, err = dialer.DialContext(ctx, "unix", socket)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
			return s, err
		}
	}
	// A user's daemon is started on demand, and libvirt's own relay knows how.
	helper, missing := exec.LookPath("virt-ssh-helper")
	if !e.ownDaemon() || e.parameters.Get("socket") != "" || missing != nil {
		return s, err
	}
	return startRelay(helper, e.name)
}

func (e endpoint) dialTLS(silence time.Duration) (stream, error) {
	options := []dialers.TLSOption{dialers.UseTLSPort(cmp.Or(e.port, "16514"))}
	if e.parameters.Get("pkipath") != "" {
		options = append(options, dialers.UsePKIPath(e.parameters.Get("pkipath")))
	}
	if cmp.Or(e.parameters.Get("no_verify"), "0") != "0" {
		options = append(options, dialers.WithInsecureNoVerify())
	}
	conn, err := dialers.NewTLS(e.host, options...).Dial()
	if err != nil {
		return stream{}, err
	}
	return watchTCP(conn, conn.(*tls.Conn).NetConn().(*net.TCPConn), silence)
}

// watchTCP has the kernel end a connection whose other machine is gone. A daemon that is merely busy is not affected.
func watchTCP(conn net.Conn, tcp *net.TCPConn, silence time.Duration) (stream, error) {
	const probes = 3
	interval := silence / (probes + 1)
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: probes}
	err := errors.Join(tcp.SetKeepAliveConfig(keepAlive), limitRetransmission(tcp, silence))
	if err != nil {
		return stream{}, errors.Join(err, conn.Close())
	}
	return stream{Conn: conn, address: tcp.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()}, nil
}
