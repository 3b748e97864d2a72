package http_test

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// cluster is a name's addresses, in memory. Each is a server, or a way of failing.
type cluster struct {
	dials map[string]driver.Dial
	mu    sync.Mutex
	seen  map[string]int
}

func newCluster(t *testing.T, servers ...string) *cluster {
	c := &cluster{dials: map[string]driver.Dial{}, seen: map[string]int{}}
	for _, ip := range servers {
		c.dials[ip] = inMemory(t, func(http.ResponseWriter, *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.seen[ip]++
		})
	}
	return c
}

func failing(errno syscall.Errno) driver.Dial {
	return func(context.Context, string) (net.Conn, error) { return nil, &net.OpError{Op: "dial", Err: errno} }
}

func silent(ctx context.Context, _ string) (net.Conn, error) {
	<-ctx.Done()
	return nil, &net.OpError{Op: "dial", Err: ctx.Err()}
}

// during has an address fail in some way for a while.
func (c *cluster) during(ip string, from, to time.Duration, fail driver.Dial) {
	began, usual := time.Now(), c.dials[ip]
	c.dials[ip] = func(ctx context.Context, address string) (net.Conn, error) {
		if now := time.Since(began); now >= from && now < to {
			return fail(ctx, address)
		}
		return usual(ctx, address)
	}
}

func (c *cluster) run(t *testing.T, keys, load, window string) record.Step {
	return runAgainst(t, shop(keys, load, window), nil, workload.Target{
		Lookup: func(context.Context, string) (all []netip.Addr, _ error) {
			for ip := range c.dials {
				all = append(all, netip.MustParseAddr(ip))
			}
			return all, nil
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return c.dials[netip.MustParseAddrPort(address).Addr().String()](ctx, address)
		},
	})
}

func TestLoadIsSpreadOverTheAddressesThatAnswer(t *testing.T) {
	for _, load := range []string{"{users: 6}", "{rate: 6}"} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, "127.0.0.2", "127.0.0.4", "127.0.0.5")
			c.dials["127.0.0.1"], c.dials["127.0.0.3"] = failing(syscall.ECONNREFUSED), silent
			c.dials["::1"] = failing(syscall.EADDRNOTAVAIL)
			step := c.run(t, "timeout: 100ms\n  operations: [{limit: {p50: 1ms}}]", load, "4s")
			want := map[string]int{"127.0.0.2": 8, "127.0.0.4": 8, "127.0.0.5": 8}
			if step.Verdict != record.Pass || !maps.Equal(c.seen, want) {
				t.Errorf("%s: %s with %v: %q", load, step.Verdict, c.seen, step.Reasons)
			}
		})
	}
}

const reconnecting = "headers: {Connection: close}\n  cycle: 100ms\n  timeout: 150ms"

func TestAnAddressThatDiesFailsNoUserAndIsTakenBack(t *testing.T) {
	for _, fail := range []driver.Dial{failing(syscall.ECONNREFUSED), silent} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, "127.0.0.1", "127.0.0.2")
			c.during("127.0.0.1", time.Second, 2*time.Second, fail)
			expectClean(t, c.run(t, reconnecting, "{users: 2}", "10s"))
			// It is left out for the 5 s until it is tried again.
			if n := c.seen["127.0.0.1"]; n < 45 || n > 52 {
				t.Errorf("%v", c.seen)
			}
		})
	}
}

func TestAFailureToConnectNamesItsTrueCause(t *testing.T) {
	for errno, want := range map[syscall.Errno]record.FailureClass{
		syscall.ECONNREFUSED:  record.Refused,
		syscall.EADDRNOTAVAIL: record.Shortage,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, "127.0.0.1")
			c.dials["::1"] = failing(syscall.EADDRNOTAVAIL) // as where IPv6 is switched off
			c.during("127.0.0.1", time.Second, time.Hour, failing(errno))
			op := c.run(t, reconnecting, "{users: 1}", "2s").Operations[0]
			if len(op.Failures) != 1 || op.Failures[0].Class != want {
				t.Errorf("%v gave %+v", errno, op.Failures)
			}
		})
	}
}
