package port

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// claims holds a lock for each port that this process has claimed, for as long as it lives.
var claims struct {
	sync.Mutex
	locks []net.Listener
}

// Claim makes sure that a port of a host is free for a program of which nothing is known, and keeps it from all other
// callers on the machine. With port 0 it chooses one that lies below those which the kernel deals out.
func Claim(host string, port int) (int, error) {
	if port != 0 {
		return port, claim(host, port)
	}
	const lowest, highest, tries = 20_000, 30_000, 100
	var err error
	for range tries {
		port = lowest + rand.N(highest-lowest)
		if err = claim(host, port); err == nil {
			return port, nil
		}
	}
	return 0, err
}

func claim(host string, port int) error {
	// A socket in Linux's abstract namespace is a lock that belongs to the network, and leaves nothing behind.
	lock, err := net.Listen("unix", "@tilemark-port-"+strconv.Itoa(port))
	if err != nil {
		return fmt.Errorf("port %d is taken by another server on the same network", port)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return errors.Join(fmt.Errorf("port %d cannot be used: %w", port, errors.Unwrap(err)), lock.Close())
	}
	claims.Lock()
	defer claims.Unlock()
	claims.locks = append(claims.locks, lock)
	return listener.Close()
}
