package driver

import (
	"context"
	"sync"
)

// Spreader is a Population whose users take several servers in turn. A rate's arrivals then take them in turn too.
type Spreader interface {
	// Survey finds the servers, before the users connect.
	Survey(ctx context.Context)
	// Lanes is the number of servers. A driver's nth user is in lane n modulo that.
	Lanes() int
}

// pool is the users who take a rate's arrivals.
type pool struct {
	lanes []lane
	// Only the dispatcher uses next, the index of the next arrival's lane, and inboxes, those of all started users.
	next    int
	inboxes []chan arrival

	// mu guards the lanes' idle users.
	mu sync.Mutex
	// freed tells a waiting dispatcher to look at those again.
	freed chan struct{}
}

// lane is the users of one server.
type lane struct {
	index int
	// fresh holds those who have not started. Only the dispatcher uses it.
	fresh []User
	// idle is a stack, so that a light load keeps to a few connections.
	idle []chan arrival
}

func (s *Step) newPool() *pool {
	lanes := 1
	if s.spreader != nil {
		lanes = s.spreader.Lanes()
	}
	p := &pool{lanes: make([]lane, max(1, min(lanes, len(s.users)))), freed: make(chan struct{}, 1)}
	for i, user := range s.users {
		lane := &p.lanes[i%len(p.lanes)]
		lane.index = i % len(p.lanes)
		lane.fresh = append(lane.fresh, user)
	}
	return p
}

func (p *pool) nextLane() *lane {
	lane := &p.lanes[p.next]
	p.next = (p.next + 1) % len(p.lanes)
	return lane
}

func (p *pool) push(lane *lane, inbox chan arrival) {
	p.mu.Lock()
	lane.idle = append(lane.idle, inbox)
	first := len(lane.idle) == 1
	p.mu.Unlock()
	if first {
		select {
		case p.freed <- struct{}{}:
		default:
		}
	}
}

// pop returns nil if none of the lane's users is idle.
func (p *pool) pop(lane *lane) (inbox chan arrival) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(lane.idle) - 1; last >= 0 {
		inbox, lane.idle = lane.idle[last], lane.idle[:last]
	}
	return inbox
}

// close ends the users that were started.
func (p *pool) close() {
	for _, inbox := range p.inboxes {
		close(inbox)
	}
}
