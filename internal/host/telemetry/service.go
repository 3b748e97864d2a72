package telemetry

import "slices"

// tracer finds the processes of the user's own service, by following connections from the run.
// Where it cannot follow them, it takes a process for a part of the service.
type tracer struct {
	files *files
	table processTable
	self  *process
	// networks holds the sockets of each network namespace that has been asked about.
	networks map[string]*socketTable
	// reached is nil until it is needed, since finding it reads every process's descriptors.
	reached map[*process]bool
}

func (t *tracer) socketsAround(p *process) *socketTable {
	network := t.files.networkOf(p)
	if t.networks[network] == nil {
		t.networks[network] = t.files.readSockets(p)
	}
	return t.networks[network]
}

// mayServe reports whether a process may take part in the service.
func (t *tracer) mayServe(p *process) bool {
	sockets, hidden := t.files.socketsOf(p)
	if len(sockets) == 0 {
		return hidden
	}
	around := t.socketsAround(p)
	inContainer := around != t.socketsAround(t.self)
	var hasTCP bool
	for _, id := range sockets {
		s, isTCP := around.tcp[id]
		hasTCP = hasTCP || isTCP
		// The other end of a Unix socket cannot be seen, nor that of a connection from or in a container.
		if around.accepted[id] || isTCP && !s.listens && (inContainer || !s.within && around.listening[s.own]) {
			return true
		}
	}
	if hasTCP && t.reached == nil {
		t.reached = t.follow()
	}
	return t.reached[p]
}

// follow returns the servers that the run is connected to, those that they are connected to, and so on.
// The other clients of all but the first servers are among them too, as the workers of a queue are.
func (t *tracer) follow() map[*process]bool {
	sockets := t.socketsAround(t.self)
	calls, servers, clients := map[*process][]port{}, map[port][]*process{}, map[port][]*process{}
	seen := map[inode]bool{}
	for _, p := range t.table {
		if p.kernel {
			continue
		}
		held, _ := t.files.socketsOf(p)
		for _, id := range held {
			seen[id] = true
			switch s := sockets.tcp[id]; {
			case sockets.listening[s.own]:
				servers[s.own] = addOnce(servers[s.own], p)
			case s.within:
				calls[p] = addOnce(calls[p], s.peer)
				clients[s.peer] = addOnce(clients[s.peer], p)
			}
		}
	}

	reached, followed := map[*process]bool{}, map[port]bool{}
	var queue []*process
	reach := func(to port, withClients bool) {
		if followed[to] || !sockets.listening[to] {
			return
		}
		followed[to] = true
		queue = append(queue, servers[to]...)
		if withClients {
			queue = append(queue, clients[to]...)
		}
	}
	for p, ports := range calls {
		for _, to := range ports {
			if p.owner == ofRun {
				reach(to, false)
			}
		}
	}
	for _, to := range sockets.calledUnseen(seen) {
		reach(to, true)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !reached[p] && p.owner != ofRun {
			reached[p] = true
			for _, to := range calls[p] {
				reach(to, true)
			}
		}
	}
	return reached
}

// calledUnseen returns the ports whose callers cannot be known: those of connections
// that no process is seen to hold, and those that many short connections have had.
func (s *socketTable) calledUnseen(seen map[inode]bool) (ports []port) {
	const many = 5
	for id, socket := range s.tcp {
		if !seen[id] && socket.within && !s.listening[socket.own] {
			ports = append(ports, socket.peer)
		}
	}
	for to, count := range s.closed {
		if count >= many {
			ports = append(ports, to)
		}
	}
	return ports
}

func addOnce[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}
