//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// managerTimeout is how long systemd may take over one request.
const managerTimeout = time.Minute

var (
	errNoManager      = errors.New("systemd runs no manager for this user")
	errForeignManager = errors.New("systemd runs outside of this container")
)

// manager is a systemd that can give this user a cgroup: the system's for root, and otherwise the user's own.
type manager interface {
	// startScope starts a transient scope, and returns once its processes are in it.
	startScope(unit string, properties []systemd.Property) error
	// attach moves a process into a cgroup below a unit's, from one that this user may not write to.
	attach(unit, subgroup string, pid int) error
	// withholds reports whether a cgroup is that of one of its units, and not delegated.
	withholds(dir string) bool
	// stopCommand is the words of a command that stops a unit without waiting.
	stopCommand(unit string) []string
}

// socketManager is reached at its own socket, as systemctl reaches it. That needs no session bus and no
// environment variable, both of which su and sudo leave out, and it never leads to a prompt from polkit.
type socketManager struct {
	// runtime is /run for the system's manager, and /run/user/UID for a user's.
	runtime string
	user    bool
}

// findManager returns nil if systemd has not booted the machine whose /run is given.
func findManager(run string, uid int) manager {
	if _, err := os.Stat(filepath.Join(run, "systemd", "system")); err != nil {
		return nil
	}
	if uid == 0 {
		return socketManager{runtime: run}
	}
	return socketManager{runtime: filepath.Join(run, "user", strconv.Itoa(uid)), user: true}
}

func (m socketManager) startScope(unit string, properties []systemd.Property) error {
	return m.ask(func(ctx context.Context, conn *systemd.Conn) error {
		ended := make(chan string, 1)
		if _, err := conn.StartTransientUnitContext(ctx, unit, "fail", properties, ended); err != nil {
			return err
		}
		select {
		case result := <-ended:
			if result != "done" {
				return fmt.Errorf("the job that starts %s ended as %q", unit, result)
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (m socketManager) attach(unit, subgroup string, pid int) error {
	return m.ask(func(ctx context.Context, conn *systemd.Conn) error {
		return conn.AttachProcessesToUnit(ctx, unit, subgroup, []uint32{uint32(pid)})
	})
}

func (m socketManager) withholds(dir string) bool {
	unit := filepath.Base(dir)
	kind, isUnit := map[string]string{".service": "Service", ".scope": "Scope"}[filepath.Ext(unit)]
	if !isUnit {
		return false
	}
	var properties map[string]any
	err := m.ask(func(ctx context.Context, conn *systemd.Conn) (err error) {
		properties, err = conn.GetUnitTypePropertiesContext(ctx, unit, kind)
		return err
	})
	// A manager answers for another's unit too, with no cgroup.
	group, _ := properties["ControlGroup"].(string)
	delegated, _ := properties["Delegate"].(bool)
	return err == nil && group != "" && strings.HasSuffix(dir, group) && !delegated
}

func (m socketManager) stopCommand(unit string) []string {
	if m.user {
		return []string{"env", "XDG_RUNTIME_DIR=" + m.runtime, "systemctl", "--user", "--no-block", "stop", unit}
	}
	return []string{"systemctl", "--no-block", "stop", unit}
}

// ask connects anew for each request, since an upgrade of systemd during a run would end a lasting connection.
func (m socketManager) ask(request func(context.Context, *systemd.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), managerTimeout)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return m.dial(ctx) })
	if err != nil {
		return err
	}
	defer conn.Close()
	return request(ctx, conn)
}

// dial returns a connection that is closed when ctx ends.
func (m socketManager) dial(ctx context.Context) (*dbus.Conn, error) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(m.runtime, "systemd", "private")})
	if m.user && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED)) {
		return nil, errNoManager
	}
	if err != nil {
		return nil, err
	}
	if err := checkSameNamespace(socket); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	conn, err := dbus.NewConn(socket, dbus.WithContext(ctx))
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return nil, err
	}
	return conn, awaitAnswer(ctx, conn)
}

// checkSameNamespace refuses a manager to which our process ids would mean other processes.
func checkSameNamespace(socket *net.UnixConn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(controlErr, err); err != nil {
		return err
	}
	if peer.Pid == 0 {
		return errForeignManager
	}
	return nil
}

// awaitAnswer pings until systemd answers. If it reads a first message together with
// the end of the authentication, it leaves that message unanswered until another arrives.
func awaitAnswer(ctx context.Context, conn *dbus.Conn) error {
	object := conn.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1")
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		ping := object.GoWithContext(ctx, "org.freedesktop.DBus.Peer.Ping", 0, nil)
		select {
		case <-ping.Done:
			return ping.Err
		case <-time.After(pause):
		}
	}
}
