package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// started is an agent in this process.
type started struct {
	authority *Authority
	parent    io.Closer
	ended     chan error
	address   string

	mu    sync.Mutex
	conns []net.Conn
}

func startAgent(t *testing.T) *started {
	t.Helper()
	authority, err := NewAuthority("run")
	if err != nil {
		t.Fatal(err)
	}
	identity, err := authority.Identity("node-1")
	if err != nil {
		t.Fatal(err)
	}
	identity.Bind, identity.Data = "127.0.0.1", t.TempDir()
	stdin, parent := io.Pipe()
	said, stdout := io.Pipe()
	s := &started{authority: authority, parent: parent, ended: make(chan error, 1)}
	go func() { s.ended <- Main(stdin, stdout, io.Discard, nil) }()
	t.Cleanup(func() { parent.Close() })
	var hello node.Hello
	if err := errors.Join(json.NewEncoder(parent).Encode(identity), json.NewDecoder(said).Decode(&hello)); err != nil {
		t.Fatal(err)
	}
	s.address = net.JoinHostPort(identity.Bind, strconv.Itoa(hello.Port))
	return s
}

func (s *started) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, conn)
	return conn, err
}

func TestAnAgentObeysOnlyItsRunsController(t *testing.T) {
	s := startAgent(t)
	sample := func(change func(*Authority)) error {
		authority := *s.authority
		change(&authority)
		client := authority.Connect("node-1", s.dial)
		defer client.Close()
		return exchange(t.Context(), client, string(sampleRoute), strings.NewReader("{}"), new(Sample))
	}
	if err := sample(func(*Authority) {}); err != nil {
		t.Fatalf("its controller: %v", err)
	}
	other, _ := NewAuthority("run")
	peer, _ := s.authority.Identity("node-2")
	peerKeys, _ := tls.X509KeyPair(peer.Certificate, peer.Key)
	for who, keys := range map[string]tls.Certificate{"no key": {}, "another run": other.controller, "another node": peerKeys} {
		if sample(func(a *Authority) { a.controller = keys }) == nil {
			t.Errorf("%s was obeyed", who)
		}
	}
	if exchange(t.Context(), s.authority.Connect("node-2", s.dial), string(sampleRoute), strings.NewReader("{}"), new(Sample)) == nil {
		t.Error("node-1 passed for node-2")
	}
}

func TestACallOutlivesABrokenConnection(t *testing.T) {
	s := startAgent(t)
	client := s.authority.Connect("node-1", s.dial)
	defer client.Close()
	first, err := client.Sample(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s.conns[0].Close()
	if second, err := client.Sample(t.Context()); err != nil || second.Uptime <= first.Uptime {
		t.Errorf("%+v after %+v: %v", second, first, err)
	}
}

func TestAnAgentEndsWithItsParent(t *testing.T) {
	s := startAgent(t)
	s.parent.Close()
	if err := <-s.ended; err != nil {
		t.Error(err)
	}
}

func TestRecordsAreKeptUntilTheControllerHasThem(t *testing.T) {
	o := newOutbox("driver-1")
	ask := func(after int, want ...int) Records {
		t.Helper()
		got, err := o.after(t.Context(), after)
		if err != nil || len(got.Seconds) != len(want) {
			t.Fatalf("after %d: %+v, %v", after, got, err)
		}
		for i, second := range got.Seconds {
			if second.At != want[i] || second.Driver != "driver-1" {
				t.Errorf("after %d: %+v", after, second)
			}
		}
		return got
	}
	o.add(record.Second{At: 0})
	ask(0, 0)
	o.add(record.Second{At: 1})
	ask(0, 0, 1) // as when the reply was lost
	go o.add(record.Second{At: 2})
	ask(2, 2)
	o.close(time.Second)
	if last := ask(3); !last.Done || last.Window != time.Second {
		t.Errorf("%+v", last)
	}
	if _, err := o.after(t.Context(), 1); err == nil {
		t.Error("forgotten records were passed over in silence")
	}
}

func TestALedgerCutShortIsAnError(t *testing.T) {
	l, err := newLedger(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	for key := range int64(1000) {
		l.add(record.Write{Kind: "bid", Key: key})
	}
	contents, err := l.contents()
	if err != nil {
		t.Fatal(err)
	}
	var read int64
	for w, failed := range readWrites(io.LimitReader(contents, contents.Size()-5)) {
		if err = failed; failed == nil && w.Key == read {
			read++
		}
	}
	if read != 999 || err == nil {
		t.Errorf("read %d writes, then %v", read, err)
	}
}

func TestACallOutwaitsAClosedWayButNotALostNode(t *testing.T) {
	for _, c := range []struct {
		fault          error
		lasts, waitsTo time.Duration
	}{
		{node.ErrUnreachable, 30 * time.Second, 30 * time.Second},
		{node.ErrUnreachable, time.Hour, node.Outage + retryPeriod},
		{io.EOF, 30 * time.Second, retryPeriod},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := retry(t.Context(), func() error {
				if time.Since(began) < c.lasts {
					return c.fault
				}
				return nil
			})
			if took := time.Since(began); (took-c.waitsTo).Abs() > retryPeriod/10 || (err == nil) != (c.lasts == c.waitsTo) {
				t.Errorf("with %v for %v, the call gave %v after %v", c.fault, c.lasts, err, took)
			}
		})
	}
}

func TestActivityCountsWhatIsWritten(t *testing.T) {
	if _, err := os.Stat("/proc/self/io"); err != nil {
		t.Skip("this kernel does not count a process's I/O")
	}
	s := startAgent(t)
	client := s.authority.Connect("node-1", s.dial)
	defer client.Close()
	before, err := client.Activity(t.Context())
	err = errors.Join(err, os.WriteFile(filepath.Join(t.TempDir(), "data"), make([]byte, node.MiB), 0o600))
	after, again := client.Activity(t.Context())
	if err != nil || again != nil || after.Moved-before.Moved < node.MiB || after.CPU == 0 {
		t.Errorf("%+v after %+v: %v, %v", after, before, err, again)
	}
}
