package users

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/store/wire"
)

// Direct returns the transport that goes straight to a target's database.
func Direct(target workload.Target) (Transport, error) {
	endpoint, secure, err := target.Find(wire.Direct)
	if err != nil {
		return nil, err
	}
	return &directTransport{endpoint.Address, target.Dial, secure}, nil
}

type directTransport struct {
	address string
	dial    driver.Dial
	secure  *tls.Config
}

func (t *directTransport) newLink() link { return &directLink{directTransport: t} }

type directLink struct {
	*directTransport
	// conn is nil while there is none.
	conn  *tls.Conn
	out   []byte
	reply wire.Frame
}

// connect keeps a connection that is still open.
func (l *directLink) connect(ctx context.Context, deadline time.Time) error {
	if l.conn != nil && l.conn.SetDeadline(deadline) == nil && driver.StillOpen(l.conn) {
		return nil
	}
	l.close()
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	socket, err := l.dial(ctx, l.address)
	if err != nil {
		return err
	}
	l.conn = tls.Client(socket, l.secure)
	if err = l.conn.HandshakeContext(ctx); err != nil {
		l.close()
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return driver.Failf(record.BadTLS, "%w", err)
	}
	return err
}

func (l *directLink) call(
	ctx context.Context, deadline time.Time, _ wire.Front, procedure wire.Procedure, message []byte,
) (string, error) {
	if l.conn == nil {
		if err := l.connect(ctx, deadline); err != nil {
			return "", err
		}
	}
	socket := l.conn.NetConn()
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	err := l.exchange(deadline, wire.Frame{Code: uint16(procedure), Message: message})
	// After an error, a reply that is still to come would be taken for that of the next call.
	if interrupted := !stop(); interrupted || err != nil {
		l.close()
	}
	if err != nil {
		return "", err
	}
	if l.reply.Code != http.StatusOK {
		return "", driver.Failf(record.BadStatus, "%v gave status %d: %.100s", procedure, l.reply.Code, l.reply.Message)
	}
	return string(l.reply.Message), nil
}

func (l *directLink) exchange(deadline time.Time, call wire.Frame) error {
	if err := l.conn.SetDeadline(deadline); err != nil {
		return err
	}
	l.out = call.Append(l.out[:0])
	if _, err := l.conn.Write(l.out); err != nil {
		return err
	}
	return l.reply.Read(l.conn)
}

// close skips TLS's close_notify, which can block on a server that is not reading.
func (l *directLink) close() {
	if l.conn != nil {
		l.conn.NetConn().Close()
		l.conn = nil
	}
}
