package users

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// origin is a service, and how to reach it.
type origin struct {
	address string
	tls     *tls.Config
	dial    driver.Dial
}

func originOf(target workload.Target, service workload.Service) (*origin, error) {
	endpoint, secure, err := target.Find(service)
	if err != nil {
		return nil, err
	}
	// A mail program resumes its TLS sessions. The key exchange is named so that a new default cannot move results.
	secure.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	secure.MinVersion = tls.VersionTLS13
	secure.CurvePreferences = []tls.CurveID{tls.X25519}
	return &origin{address: endpoint.Address, tls: secure, dial: target.Dial}, nil
}

// longestLine is far more than any reply needs, outside its literals.
const longestLine = 2048

// link is a connection that carries lines. It has no goroutine of its own.
type link struct {
	// conn is the socket, or TLS on it.
	socket, conn net.Conn
	in           *bufio.Reader
}

func (o *origin) connect(ctx context.Context, deadline time.Time) (*link, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	socket, err := o.dial(ctx, o.address)
	if err != nil {
		return nil, err
	}
	return &link{socket: socket, conn: socket, in: bufio.NewReaderSize(socket, longestLine)}, nil
}

// onNewGoroutine runs a function on a goroutine of its own, and waits for it.
// Dialling and handshakes need a deep stack, which a user's goroutine would otherwise keep.
func onNewGoroutine(deep func() error) error {
	done := make(chan error)
	go func() { done <- deep() }()
	return <-done
}

// within runs talk, and cuts it short at the deadline or when ctx ends. After an error the link is unusable.
func (l *link) within(ctx context.Context, deadline time.Time, talk func() error) error {
	if err := l.socket.SetDeadline(deadline); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, l.close)
	err := talk()
	if !stop() {
		return ctx.Err()
	}
	_ = l.socket.SetDeadline(time.Time{}) // a closed connection shows at its next use
	return err
}

// secure starts TLS, once the server has agreed to.
func (l *link) secure(config *tls.Config) error {
	conn := tls.Client(l.socket, config)
	if err := conn.Handshake(); err != nil {
		return driver.HandshakeFailure(err)
	}
	l.conn = conn
	l.in.Reset(conn)
	return nil
}

func (l *link) write(data []byte) error {
	_, err := l.conn.Write(data)
	return err
}

// line returns the next line without its end. It lasts until the next read.
func (l *link) line() ([]byte, error) {
	line, err := l.in.ReadSlice('\n')
	if err != nil {
		return nil, fmt.Errorf("reading a reply: %w", err)
	}
	return bytes.TrimRight(line, "\r\n"), nil
}

// close skips TLS's close_notify, which could block on a server that has stopped reading.
func (l *link) close() { l.socket.Close() }

func malformed(line []byte) error {
	return driver.Failf(record.Reset, "the reply %q is not well formed", line)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// withBuffer lends a pooled buffer for a message, so that only the users who are handling one hold any memory.
func withBuffer(size int, use func([]byte) error) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)
	return use((*buffer)[:size])
}

func refused(what string, reply []byte) error {
	return driver.Failf(record.BadStatus, "%s gave %s", what, reply)
}

// verb returns a command's name, without the arguments that can hold a password.
func verb(command string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(command, "UID "), " ")
	return name
}
