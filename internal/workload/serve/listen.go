package serve

import (
	"errors"
	"net"

	"tilemark/internal/workload"
)

// Listen opens a service's port. Its TCP connections gather their writes, and its failures to accept are faults.
func Listen(site workload.Site, service workload.Service) (net.Listener, error) {
	listener, err := site.Listen(service)
	if err != nil {
		return nil, err
	}
	return &watched{listener, site.Fault}, nil
}

// watched reports failures to accept, which a server would only retry.
type watched struct {
	net.Listener
	fault func(error)
}

func (w *watched) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		w.fault(err)
	}
	if _, tcp := conn.(*net.TCPConn); tcp {
		conn = &gathering{Conn: conn}
	}
	return conn, err
}
