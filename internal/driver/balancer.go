package driver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Lookup returns the addresses of a host's name.
type Lookup func(ctx context.Context, host string) ([]netip.Addr, error)

// SystemLookup is the Lookup of this machine's resolver.
func SystemLookup(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

const (
	lookupTimeout = 5 * time.Second
	probeTimeout  = 2 * time.Second
	// A name is looked up again after lookupInterval, or after deadInterval while one of its addresses is dead.
	lookupInterval = time.Minute
	deadInterval   = 5 * time.Second
	// fallbackDelay is how long a connection is tried alone before the next address is tried too. It is curl's.
	fallbackDelay = 200 * time.Millisecond
)

// Balancer spreads connections over those of some names' addresses that accept them.
type Balancer struct {
	// servers holds each as HOST:PORT.
	servers []string
	dial    Dial
	lookup  Lookup

	mu sync.Mutex
	// live is in order, so that all drivers agree on it. The slices are replaced, and never changed.
	live, dead []netip.AddrPort
	// due is when the next connection starts a survey in the background.
	due time.Time
}

// NewBalancer returns a balancer for one or more of HOST:PORT. Without a lookup, it leaves a lone name to dial.
func NewBalancer(dial Dial, lookup Lookup, servers ...string) *Balancer {
	if _, err := netip.ParseAddrPort(servers[0]); err == nil && len(servers) == 1 {
		lookup = nil
	}
	return &Balancer{servers: servers, dial: dial, lookup: lookup}
}

// Lanes returns how many addresses take connections, and at least 1.
func (b *Balancer) Lanes() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(1, len(b.live))
}

// Survey looks the name up and, if it has several addresses, tries those that are not known to be live, so that
// no user waits for a dead one. If the lookup fails, the addresses that are known stay in use.
func (b *Balancer) Survey(ctx context.Context) {
	if b.lookup == nil {
		return
	}
	b.mu.Lock()
	known := b.live
	b.due = time.Now().Add(lookupInterval)
	b.mu.Unlock()
	all := b.resolve(ctx)
	if len(all) == 0 {
		return
	}
	accepts := make([]bool, len(all))
	var probes sync.WaitGroup
	for i, address := range all {
		probes.Go(func() { accepts[i] = len(all) == 1 || slices.Contains(known, address) || b.probe(ctx, address) })
	}
	probes.Wait()
	b.divide(all, func(i int) bool { return accepts[i] })
}

func (b *Balancer) resolve(ctx context.Context) (all []netip.AddrPort) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, server := range b.servers {
		if address, err := netip.ParseAddrPort(server); err == nil {
			all = append(all, address)
			continue
		}
		host, port, _ := net.SplitHostPort(server)
		found, _ := b.lookup(ctx, host) // with no address, Dial reports the cause
		for _, ip := range found {
			if address, err := netip.ParseAddrPort(net.JoinHostPort(ip.Unmap().String(), port)); err == nil {
				all = append(all, address)
			}
		}
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	return slices.Compact(all)
}

func (b *Balancer) probe(ctx context.Context, address netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := b.dial(ctx, address.String())
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// divide sorts addresses into the live and the dead.
func (b *Balancer) divide(all []netip.AddrPort, isLive func(i int) bool) {
	var live, dead []netip.AddrPort
	for i, address := range all {
		if isLive(i) {
			live = append(live, address)
		} else {
			dead = append(dead, address)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live, b.dead = live, dead
	if len(dead) > 0 {
		b.due = time.Now().Add(deadInterval)
	}
}

// demote marks as dead the addresses that lost a race to the winner, although they were dialled before it.
func (b *Balancer) demote(outdone []netip.AddrPort, winner netip.AddrPort) {
	b.mu.Lock()
	live, all := b.live, slices.Concat(b.live, b.dead)
	b.mu.Unlock()
	slices.SortFunc(all, netip.AddrPort.Compare)
	b.divide(all, func(i int) bool {
		return all[i] == winner || slices.Contains(live, all[i]) && !slices.Contains(outdone, all[i])
	})
}

// candidates returns the addresses in the order in which a lane tries them.
func (b *Balancer) candidates(lane int) []netip.AddrPort {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); b.lookup != nil && now.After(b.due) {
		b.due = now.Add(lookupInterval)
		go b.Survey(context.Background())
	}
	first := lane % max(1, len(b.live))
	return slices.Concat(b.live[first:], b.live[:first], b.dead)
}

// Dial connects to a lane's address: the lanes take the live addresses in turn. If that fails or is slow, it tries
// the others too.
func (b *Balancer) Dial(ctx context.Context, lane int) (net.Conn, error) {
	switch addresses := b.candidates(lane); len(addresses) {
	case 0:
		return b.dial(ctx, b.servers[0])
	case 1:
		return b.dial(ctx, addresses[0].String())
	default:
		return b.race(ctx, addresses)
	}
}

// attempt is the outcome of dialling the address with an index.
type attempt struct {
	index int
	conn  net.Conn
	err   error
}

// race returns the first connection that is made, starting on each address when the last has failed or is slow.
func (b *Balancer) race(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
	delay := fallbackDelay
	if deadline, ok := ctx.Deadline(); ok {
		delay = min(delay, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	decided := make(chan struct{})
	defer close(decided)
	try := func(i int) {
		conn, err := b.dial(ctx, addresses[i].String())
		select {
		case attempts <- attempt{i, conn, err}:
		case <-decided:
			if err == nil {
				conn.Close()
			}
		}
	}
	var failure error
	for started, failed := 0, 0; failed < len(addresses); {
		var slow <-chan time.Time
		if started < len(addresses) {
			go try(started)
			started++
			slow = time.After(delay)
		}
		select {
		case <-slow:
		case a := <-attempts:
			switch routeless := lacksRoute(addresses[a.index], a.err); {
			case a.err == nil:
				if a.index > 0 {
					b.demote(addresses[:a.index], addresses[a.index])
				}
				return a.conn, nil
			case IsShortage(a.err) && !routeless:
				return nil, a.err // the driver's own trouble is no reason to move load
			case failure == nil || !routeless:
				failure = a.err
			}
			failed++
		}
	}
	return nil, failure
}

// lacksRoute reports whether an error says only that this machine does not speak the address's family.
func lacksRoute(address netip.AddrPort, err error) bool {
	return errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EAFNOSUPPORT) ||
		address.Addr().Is6() && errors.Is(err, syscall.EADDRNOTAVAIL)
}
