package web

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// Protocol is the version of HTTP that clients speak.
type Protocol string

// The protocols.
const (
	// Auto is HTTP/2 where a server offers it over TLS, and otherwise HTTP/1.1.
	Auto  Protocol = "auto"
	HTTP1 Protocol = "http1"
	// HTTP2 without TLS starts at once, with no upgrade.
	HTTP2 Protocol = "http2"
)

// Offers returns what a TLS configuration's NextProtos must be for the protocol.
func (p Protocol) Offers() []string {
	if p == HTTP1 {
		return []string{"http/1.1"}
	}
	return []string{"h2", "http/1.1"}
}

// Origin is a server, and how to reach it. Many clients share one.
type Origin struct {
	// Address is HOST:PORT, and Authority the name that requests carry.
	Address, Authority string
	Protocol           Protocol
	// TLS is nil for plain HTTP.
	TLS  *tls.Config
	Dial driver.Dial
	// Proxy is set if Dial leads to one.
	Proxy *Proxy
}

// Scheme returns "http" or "https".
func (o *Origin) Scheme() string {
	if o.TLS == nil {
		return "http"
	}
	return "https"
}

// connect opens a connection, and says whether it speaks HTTP/2. Dialling and
// handshakes need a deep stack; on a goroutine of their own, the user does not keep it.
func (o *Origin) connect(ctx context.Context, deadline time.Time) (conn net.Conn, h2 bool, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if o.TLS != nil {
			growStack(0)
		}
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if conn, err = o.dial(ctx); err != nil || o.TLS == nil {
			h2 = o.Protocol == HTTP2
			return
		}
		socket := conn
		if conn, h2, err = o.secure(ctx, socket); err != nil {
			socket.Close()
		}
	}()
	<-done
	return conn, h2, err
}

// secure puts TLS on a socket. HTTP/1.1 asks the socket under a tls.Conn whether it is still open,
// so only a connection that must speak HTTP/2 is taken over.
func (o *Origin) secure(ctx context.Context, socket net.Conn) (conn net.Conn, h2 bool, err error) {
	if o.Protocol != HTTP2 {
		secure := tls.Client(socket, o.TLS)
		h2, err = o.handshake(ctx, secure)
		return secure, h2, err
	}
	in, secrets, config := &tlsInput{Conn: socket}, new(trafficSecrets), o.TLS.Clone()
	config.KeyLogWriter = secrets
	secure := tls.Client(in, config)
	if h2, err = o.handshake(ctx, secure); err == nil {
		conn, err = takeOver(secure, in, secrets)
	}
	return conn, h2, err
}

func (o *Origin) handshake(ctx context.Context, conn *tls.Conn) (h2 bool, err error) {
	if err := conn.HandshakeContext(ctx); err != nil {
		if ctx.Err() == nil {
			err = driver.HandshakeFailure(err)
		}
		return false, err
	}
	h2 = conn.ConnectionState().NegotiatedProtocol == "h2"
	if !h2 && o.Protocol == HTTP2 {
		return false, driver.Failf(record.BadTLS, "the server does not offer HTTP/2")
	}
	return h2, nil
}

// growStack gives a new goroutine the stack for a handshake at once. Growing it bit by bit would copy it each time.
//
//go:noinline
func growStack(i int) byte {
	var frame [24 << 10]byte
	return frame[i]
}
