package web_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a net/http server, and a client of it.
type site struct {
	*httptest.Server
	origin      *web.Origin
	client      *web.Client
	connections atomic.Int64
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	s := &site{Server: httptest.NewUnstartedServer(handler)}
	s.EnableHTTP2 = true
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.StartTLS()
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	s.origin = &web.Origin{
		Address: s.Listener.Addr().String(), Authority: "example.com", Dial: driver.Dialer(0), Protocol: web.HTTP2,
		TLS: &tls.Config{RootCAs: roots, ServerName: "example.com", NextProtos: []string{"h2"}},
	}
	s.client = web.NewClient(s.origin)
	t.Cleanup(func() { s.client.Close(); s.Close() })
	return s
}

func soon() time.Time { return time.Now().Add(20 * time.Second) }

func get(target string) (*web.Exchange, *web.Buffer) {
	body := &web.Buffer{Limit: 16 << 20}
	return &web.Exchange{Method: http.MethodGet, Target: target, Sink: body}, body
}

func TestConcurrentRequestsShareOneConnection(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Repeat(r.Host+r.URL.RequestURI(), 3000))
	})
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 20 {
				a, aBody := get(fmt.Sprintf("/a?n=%d-%d", caller, i))
				b, bBody := get("/b")
				if err := s.client.Do(t.Context(), soon(), a, b); err != nil {
					t.Error(err)
				} else if string(aBody.Bytes()) != strings.Repeat("example.com"+a.Target, 3000) || len(bBody.Bytes()) != 39000 || a.Status != 200 {
					t.Errorf("%s got status %d and %.40q", a.Target, a.Status, aBody.Bytes())
				}
			}
		})
	}
	callers.Wait()
	if n := s.connections.Load(); n != 1 {
		t.Errorf("%d connections", n)
	}
}

func TestLargeBodiesAndHeadersGoBothWays(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Long", r.Header.Get("X-Long"))
		w.Header().Set("Trailer", "X-Sum")
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(append(body, r.Header.Get("X-Long")...))
		w.Header().Set("X-Sum", "1")
	})
	long := strings.Repeat("~^", 20000)
	e, reply := get("/")
	e.Method, e.Body, e.Header = http.MethodPost, bytes.Repeat([]byte("0123456789"), 500_000), []web.Field{{Name: "x-long", Value: long}}
	if err := s.client.Do(t.Context(), soon(), e); err != nil || e.Status != http.StatusCreated || string(reply.Bytes()) != string(e.Body)+long {
		t.Errorf("status %d with %d bytes: %v", e.Status, len(reply.Bytes()), err)
	}
}

func TestAGivenUpRequestIsCancelledAndTheConnectionLives(t *testing.T) {
	arrived, cancelled := make(chan struct{}), make(chan struct{})
	s := newSite(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			close(arrived)
			<-r.Context().Done()
			close(cancelled)
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	held, _ := get("/hold")
	if err := s.client.Do(ctx, soon(), held); err == nil {
		t.Error("a cancelled request succeeded")
	}
	<-cancelled
	next, _ := get("/")
	if err := s.client.Do(t.Context(), soon(), next); err != nil || s.connections.Load() != 1 {
		t.Errorf("%d connections: %v", s.connections.Load(), err)
	}
}

func TestTheClientReconnectsAfterTheServerSaysGoodbye(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	for range 10 {
		e, _ := get("/")
		if err := s.client.Do(t.Context(), soon(), e); err != nil {
			t.Fatal(err)
		}
	}
	if n := s.connections.Load(); n < 2 {
		t.Errorf("%d connections", n)
	}
}

func TestFailuresHaveTheirClass(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/silent":
			<-r.Context().Done()
		case "/abort":
			panic(http.ErrAbortHandler)
		case "/short":
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "12345")
		case "/long":
			_, _ = w.Write(make([]byte, 17<<20))
		case "/header":
			w.Header().Set("X-Long", strings.Repeat("a", 160<<10))
			w.Header().Set("X-Longer", strings.Repeat("b", 160<<10))
		}
	})
	expect := func(client *web.Client, target string, deadline time.Time, want record.FailureClass) {
		t.Helper()
		e, _ := get(target)
		if err := client.Do(t.Context(), deadline, e); err == nil || driver.ClassOf(err) != want {
			t.Errorf("%s gave %v, want class %s", target, err, want)
		}
	}
	expect(s.client, "/abort", soon(), record.Reset)
	expect(s.client, "/silent", time.Now().Add(50*time.Millisecond), record.TimedOut)
	expect(s.client, "/short", soon(), record.Reset)
	expect(s.client, "/long", soon(), record.BadContent)
	expect(s.client, "/header", soon(), record.BadContent)

	stranger := *s.origin
	stranger.TLS = &tls.Config{ServerName: "example.com", RootCAs: x509.NewCertPool()}
	expect(web.NewClient(&stranger), "/untrusted", soon(), record.BadTLS)
	s.client.Close()
	s.Close()
	expect(s.client, "/gone", soon(), record.Refused)
}
