package telemetry

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// inode identifies a socket.
type inode uint64

// socketsOf returns a process's sockets beside its standard streams. hidden is true if it may not be looked into.
func (f *files) socketsOf(p *process) (sockets []inode, hidden bool) {
	dir := filepath.Join(f.root, p.dir(), "fd")
	descriptors, err := os.ReadDir(dir)
	for _, descriptor := range descriptors {
		target, err := os.Readlink(filepath.Join(dir, descriptor.Name()))
		if os.IsPermission(err) {
			return nil, true
		}
		number, _ := strconv.Atoi(descriptor.Name())
		id, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, "socket:["), "]"), 10, 64)
		if err == nil && number > 2 {
			sockets = append(sockets, inode(id))
		}
	}
	return sockets, os.IsPermission(err)
}

// networkOf names a process's network namespace.
func (f *files) networkOf(p *process) string {
	name, _ := os.Readlink(filepath.Join(f.root, p.dir(), "ns/net"))
	return name
}

// servingSockets returns those in a process's network namespace through which it could take part in a service on this host:
// TCP listeners, both ends of a connection within the namespace, and the serving end of a named Unix socket.
// In a container's namespace every connection counts, since its other end may be in the next container.
func (f *files) servingSockets(p *process, inContainer bool) map[inode]bool {
	const tcpListen, unixConnected = 0x0a, 0x03
	serving := map[inode]bool{}
	proc, err := procfs.NewFS(filepath.Join(f.root, p.dir()))
	if err != nil {
		return serving // it has ended
	}
	// A table that is missing has no sockets.
	v4, _ := proc.NetTCP()
	v6, _ := proc.NetTCP6()
	for _, s := range append(v4, v6...) {
		if inContainer || s.St == tcpListen || s.RemAddr.IsLoopback() || s.RemAddr.Equal(s.LocalAddr) {
			serving[inode(s.Inode)] = true
		}
	}
	if named, err := proc.NetUNIX(); err == nil {
		for _, s := range named.Rows {
			if s.Path != "" && s.State == unixConnected {
				serving[inode(s.Inode)] = true
			}
		}
	}
	return serving
}
