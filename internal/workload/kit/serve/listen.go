package serve

import (
	"errors"
	"net"

	"tilemark/internal/workload"
)

// Listen opens a service's port. Its TCP connections coalesce their writes, and failures to accept are faults.
func Listen(site workload.Site, service workload.Service) (net.Listener, error) {
	listener, err := site.Listen(service)
	if err != nil {
		return nil, err
	}
	return &reportingListener{listener, site.Fault}, nil
}

// reportingListener reports failures to accept, which a server would only retry.
type reportingListener struct {
	net.Listener
	fault func(error)
}

func (w *reportingListener) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		w.fault(err)
	}
	if _, tcp := conn.(*net.TCPConn); tcp {
		conn = &coalescingConn{Conn: conn}
	}
	return conn, err
}
