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

// gateway is the display's only port. It passes on those who have one of the run's certificates.
type gateway struct{ listener net.Listener }

func openGateway(site workload.Site, socket string) (*gateway, error) {
	listener, err := site.Listen(wire.Display)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{site.Certificate}, MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert,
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
	impatience := time.AfterFunc(time.Minute, func() { _ = client.Close() })
	if err := client.Handshake(); !impatience.Stop() || err != nil {
		return
	}
	display, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(display, client) // either end's going is all that there is to learn
		_ = display.Close()
	}()
	_, _ = io.Copy(client, display)
}

func (g *gateway) close() { _ = g.listener.Close() } // those who are connected go with the display
