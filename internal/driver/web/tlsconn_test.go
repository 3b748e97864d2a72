package web

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// line is a socket whose reads are cut to a length, and can be damaged.
type line struct {
	net.Conn
	longest int
	damaged bool
}

func (l *line) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p[:min(len(p), l.longest)])
	if l.damaged && n > recordHeader {
		p[n-1] ^= 1
	}
	return n, err
}

// dialEcho connects to a crypto/tls server that sends a ticket, and then returns the first bytes that it gets.
// It reads through a line, unless that is nil.
func dialEcho(t *testing.T, version uint16, through *line, length int) net.Conn {
	t.Helper()
	keys := httptest.NewTLSServer(nil)
	keys.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0",
		&tls.Config{Certificates: keys.TLS.Certificates, NextProtos: []string{"h2"}, MaxVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			got := make([]byte, length)
			n, _ := io.ReadFull(conn, got)
			_, _ = conn.Write(got[:n])
			conn.Close()
		}
	})
	plain, err := driver.Dialer(0)(t.Context(), listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { plain.Close() })
	_ = plain.SetDeadline(time.Now().Add(time.Minute))
	socket := plain
	if through != nil {
		through.Conn = plain
		socket = through
	}
	roots := x509.NewCertPool()
	roots.AddCert(keys.Certificate())
	origin := Origin{Protocol: HTTP2, TLS: &tls.Config{
		RootCAs: roots, ServerName: "example.com", NextProtos: HTTP2.Offers(),
		ClientSessionCache: tls.NewLRUClientSessionCache(1), // without which the server sends no ticket
	}}
	conn, _, err := origin.secure(t.Context(), socket)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func takenOver(t *testing.T, conn net.Conn) *tlsConn {
	t.Helper()
	c, ok := conn.(*tlsConn)
	if !ok {
		t.Skip("the server chose ChaCha20, as it does on a CPU without AES")
	}
	return c
}

func expectEcho(t *testing.T, conn net.Conn, length int) {
	t.Helper()
	sent := make([]byte, length)
	rand.Read(sent[:length/2]) // the zeros after that must not pass for padding
	if _, err := conn.Write(sent); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came back as %d others: %v", length, len(got), err)
	}
}

func TestTLSCarriesAnyLengthInAnyPieces(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		for _, through := range []*line{nil, {longest: 3}, {longest: 2047}, {longest: 1 << 20}} {
			for _, length := range []int{1, 2 << 10, largestPlaintext + 1, 200_000} {
				expectEcho(t, dialEcho(t, version, through, length), length)
			}
		}
	}
}

func TestTLSGivesBackItsBufferBeforeItWaits(t *testing.T) {
	const length = 200_000
	for _, through := range []*line{nil, {longest: 1 << 20}} {
		c := takenOver(t, dialEcho(t, tls.VersionTLS13, through, length))
		expectEcho(t, c, length)
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || c.in.borrowed != nil {
			t.Errorf("it still has a buffer, after %v", err)
		}
	}
}

func TestTLSChangesKeys(t *testing.T) {
	c := takenOver(t, dialEcho(t, tls.VersionTLS13, &line{longest: 1 << 20}, 100))
	first := c.reading.secret
	// Asking the server for a new key is the only way to have crypto/tls send one.
	_, err := c.Conn.Write(c.seal(make([]byte, 0, 100), handshakeRecord, []byte{keyUpdate, 0, 0, 1, 1}))
	if err := errors.Join(err, c.writing.update()); err != nil {
		t.Fatal(err)
	}
	asked := c.writing.secret
	c.owesUpdate.Store(true)
	expectEcho(t, c, 100)
	if bytes.Equal(c.reading.secret, first) || bytes.Equal(c.writing.secret, asked) {
		t.Error("a key stayed the same")
	}
	// The server's own request may come in pieces.
	err = errors.Join(c.readMessages([]byte{keyUpdate, 0}), c.readMessages([]byte{0, 1, 1}))
	if err != nil || !c.owesUpdate.Load() {
		t.Errorf("a request for a new key was not noted: %v", err)
	}
}

func TestTLSRefusesADamagedRecord(t *testing.T) {
	through := &line{longest: 1 << 20}
	c := takenOver(t, dialEcho(t, tls.VersionTLS13, through, 1))
	through.damaged = true
	if _, err := c.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(c); err == nil || driver.ClassOf(err) != record.BadTLS {
		t.Errorf("got %v", err)
	}
}
