package web

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// Proxy is an HTTP proxy. Authorization is the value of its header, if it wants one.
type Proxy struct{ Authorization string }

func (p *Proxy) appendAuthorization(header []byte) []byte {
	if p.Authorization == "" {
		return header
	}
	return append(append(append(header, "Proxy-Authorization: "...), p.Authorization...), "\r\n"...)
}

// tunnels reports whether a proxy is to pass bytes through. It can forward only plain HTTP/1.1.
func (o *Origin) tunnels() bool { return o.TLS != nil || o.Protocol == HTTP2 }

// dial returns a connection on which the origin's protocol can start.
func (o *Origin) dial(ctx context.Context) (net.Conn, error) {
	conn, err := o.Dial(ctx, o.Address)
	if err != nil || o.Proxy == nil || !o.tunnels() {
		return conn, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = o.tunnel(conn)
	if !stop() || err != nil {
		conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn, nil
}

func (o *Origin) tunnel(conn net.Conn) error {
	request := o.Proxy.appendAuthorization(fmt.Appendf(nil, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", o.Address))
	if _, err := conn.Write(append(request, "\r\n"...)); err != nil {
		return err
	}
	header := bufio.NewReader(byteByByte{io.LimitReader(conn, largestHeader)})
	reply, err := http.ReadResponse(header, nil) //nolint:bodyclose // closing would read on, into the tunnel
	if err != nil {
		return driver.Failf(record.Refused, "the proxy's reply is cut short, or is not HTTP")
	}
	if reply.StatusCode/100 != 2 {
		return driver.Failf(record.Refused, "the proxy refused a tunnel, with status %d %s",
			reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}

// byteByByte keeps a buffered reader from taking what follows a proxy's header.
type byteByByte struct{ io.Reader }

func (b byteByByte) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }
