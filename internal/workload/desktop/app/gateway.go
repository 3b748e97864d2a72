package app

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"time"

	"tilemark/internal/workload"
	"tilemark/internal/workload/desktop/wire"
)

// gateway is the display's only port. It relays the clients that have one of the run's certificates.
type gateway struct{ listener net.Listener }

func openGateway(site workload.Site, socket string) (*gateway, error) {
	listener, err := site.Listen(wire.Display)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{site.Certificate},
		MinVersion:   tls.VersionTLS13,
		ClientAuth:   tls.RequireAnyClientCert,
		// A driver's certificate is a server's, so that it cannot command agents.
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: site.Trusted})
			return err
		},
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				site.Fault(err)
				time.Sleep(100 * time.Millisecond)
				continue
			}
			go relay(tls.Server(conn, config), socket)
		}
	}()
	return &gateway{listener}, nil
}

func relay(client *tls.Conn, socket string) {
	defer client.Close()
	timeout := time.AfterFunc(time.Minute, func() { _ = client.Close() })
	if err := client.Handshake(); !timeout.Stop() || err != nil {
		return
	}
	display, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(display, client) // an error only means that one end has gone
		_ = display.Close()
	}()
	_, _ = io.Copy(client, display)
}

// close stops listening. Open connections end with the display.
func (g *gateway) close() { _ = g.listener.Close() }
