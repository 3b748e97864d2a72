package telemetry

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// inode identifies a socket. That of a connection which has been closed is 0.
type inode uint64

// port is a TCP port.
type port uint64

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

// tcpSocket is a listener, or one end of a connection.
type tcpSocket struct {
	own, peer port
	listens   bool
	// within is true if the peer is in the same network namespace.
	within bool
}

// socketTable holds the sockets of one network namespace.
type socketTable struct {
	tcp       map[inode]tcpSocket
	listening map[port]bool
	// closed counts, for each port, the connections within the namespace that were closed in the last minute.
	closed map[port]int
	// accepted holds the serving ends of connections to named Unix sockets.
	accepted map[inode]bool
}

// readSockets returns those of a process's network namespace. A table that cannot be read has none.
func (f *files) readSockets(p *process) *socketTable {
	const tcpListen, unixConnected = 0x0a, 0x03
	table := &socketTable{
		tcp: map[inode]tcpSocket{}, listening: map[port]bool{}, closed: map[port]int{}, accepted: map[inode]bool{},
	}
	proc, err := procfs.NewFS(filepath.Join(f.root, p.dir()))
	if err != nil {
		return table
	}
	// Netlink, the successor of these calls, cannot read another namespace without privileges.
	v4, _ := proc.NetTCP()  //nolint:staticcheck // see above
	v6, _ := proc.NetTCP6() //nolint:staticcheck // see above
	for _, line := range append(v4, v6...) {
		s := tcpSocket{own: port(line.LocalPort), peer: port(line.RemPort), listens: line.St == tcpListen}
		s.within = line.RemAddr.IsLoopback() || !s.listens && line.RemAddr.Equal(line.LocalAddr)
		table.listening[s.own] = table.listening[s.own] || s.listens
		if line.Inode != 0 {
			table.tcp[inode(line.Inode)] = s
		} else if s.within {
			table.closed[s.own]++
			table.closed[s.peer]++
		}
	}
	if named, err := proc.NetUNIX(); err == nil {
		for _, s := range named.Rows {
			table.accepted[inode(s.Inode)] = s.Path != "" && s.State == unixConnected
		}
	}
	return table
}
