package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"tilemark/internal/support/child"
)

// readiness finds out whether a server has started.
type readiness struct {
	Readiness
	*launcher
	// authority is the host that a request names, and secure is true if it goes over TLS.
	authority string
	secure    bool
}

const (
	usualStart = time.Minute
	// tryTimeout bounds one look at a server, which may take connections long before it answers.
	tryTimeout = 10 * time.Second
)

// await returns once a server is ready. Its error says what the server last lacked, and quotes its output.
func (r readiness) await(ctx context.Context, process *child.Process) error {
	limit := cmp.Or(r.Timeout, usualStart)
	starting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var lack error
	err := process.Await(starting, func() bool {
		latest := r.try(starting)
		if lack == nil || starting.Err() == nil {
			lack = latest
		}
		return latest == nil
	})
	if err != nil && ctx.Err() == nil && process.Death() == nil {
		return process.Failure(fmt.Errorf("was not ready after %v (ready.timeout), since %w", limit, lack))
	}
	if err != nil && process.Succeeded() {
		return fmt.Errorf("its command must stay in the foreground, but %w", err)
	}
	return err
}

// try returns a clause on what the server lacks, or nil.
func (r readiness) try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	address := net.JoinHostPort(outwardHost(r.place.host), r.place.port)
	switch {
	case accepts(ctx, address):
	case accepts(ctx, net.JoinHostPort("localhost", r.place.port)):
		return errors.New("it listens only on loopback, where no other node reaches it; have it listen on {{host}}")
	default:
		return fmt.Errorf(`it does not listen on port %s; have it listen on {{host}} and {{port}}, `+
			`or give its own port as "port"`, r.place.port)
	}
	if r.Path != "" {
		if err := r.get(ctx, address); err != nil {
			return fmt.Errorf("ready.path %w", err)
		}
	}
	if r.Command == nil {
		return nil
	}
	command, err := r.command(r.variables.fillIn(r.Command...))
	if err == nil {
		_, err = child.Run(ctx, command)
	}
	if err != nil {
		return fmt.Errorf("ready.command did not succeed (%w)", err)
	}
	return nil
}

// outwardHost returns an address at which others would reach a server that listens on a host.
func outwardHost(host string) string {
	if !net.ParseIP(host).IsUnspecified() {
		return host
	}
	own, _ := net.InterfaceAddrs() // without them, only loopback is known
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "localhost"
}

func accepts(ctx context.Context, address string) bool {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

// get asks for the path, which must answer with a status under 400.
func (r readiness) get(ctx context.Context, address string) error {
	scheme := "http://"
	if r.secure {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+address+r.Path, nil)
	if err != nil {
		return errors.New("is no path")
	}
	request.Host = r.authority
	// It is the users who verify the server.
	transport := http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("got no reply (%w)", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("got status %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}
