package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
)

// host is one libvirt daemon.
type host struct {
	uri  string
	pins platform.Pins

	connecting sync.Mutex
	conn       *rpc.Libvirt

	learning sync.Mutex
	facts    *facts
}

func (h *host) connect() (*rpc.Libvirt, error) {
	uri, err := url.Parse(h.uri)
	if err != nil {
		return nil, err
	}
	return rpc.ConnectToURI(uri)
}

func (h *host) shared() (_ *rpc.Libvirt, err error) {
	h.connecting.Lock()
	defer h.connecting.Unlock()
	if h.conn == nil || !h.conn.IsConnected() {
		h.conn, err = h.connect()
	}
	return h.conn, err
}

// await returns when ctx ends, and leaves the call to finish: the library takes no context.
func await[Answer any](ctx context.Context, h *host, call func() (Answer, error)) (Answer, error) {
	type result struct {
		answer Answer
		err    error
	}
	done := make(chan result, 1)
	go func() {
		answer, err := call()
		done <- result{answer, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = context.Cause(ctx)
	}
	if r.err != nil {
		r.err = fmt.Errorf("host %s: %w", h.uri, r.err)
	}
	return r.answer, r.err
}

// ask makes calls that do not take long.
func ask[Answer any](ctx context.Context, h *host, call func(*rpc.Libvirt) (Answer, error)) (Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*time.Minute, errSilent)
	defer cancel()
	return await(ctx, h, func() (none Answer, _ error) {
		conn, err := h.shared()
		if err != nil {
			return none, err
		}
		return call(conn)
	})
}

// do is ask for calls without an answer.
func (h *host) do(ctx context.Context, call func(*rpc.Libvirt) error) error {
	_, err := ask(ctx, h, func(conn *rpc.Libvirt) (struct{}, error) { return struct{}{}, call(conn) })
	return err
}

// doApart gives a long call a connection of its own, since a daemon takes only five calls at a time from each.
func (h *host) doApart(ctx context.Context, call func(*rpc.Libvirt) error) error {
	_, err := await(ctx, h, func() (none struct{}, _ error) {
		conn, err := h.connect()
		if err != nil {
			return none, err
		}
		defer conn.Disconnect() //nolint:errcheck // the call's outcome is what matters
		return none, call(conn)
	})
	return err
}

// withDomain looks a domain up for a call.
func withDomain[Answer any](ctx context.Context, h *host, name string, call func(*rpc.Libvirt, rpc.Domain) (Answer, error)) (Answer, error) {
	return ask(ctx, h, func(conn *rpc.Libvirt) (none Answer, _ error) {
		domain, err := conn.DomainLookupByName(name)
		if err != nil {
			return none, err
		}
		return call(conn, domain)
	})
}

// onDomain is withDomain for calls without an answer.
func (h *host) onDomain(ctx context.Context, name string, call func(*rpc.Libvirt, rpc.Domain) error) error {
	_, err := withDomain(ctx, h, name, func(conn *rpc.Libvirt, d rpc.Domain) (struct{}, error) { return struct{}{}, call(conn, d) })
	return err
}

// briefly bounds simple questions.
func briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, platform.Silence, errSilent)
}

var errSilent = errors.New("it stopped answering")

// is reports whether an error is one of libvirt's, with any of the codes.
func is(err error, codes ...rpc.ErrorNumber) bool {
	failure, ok := errors.AsType[rpc.Error](err)
	return ok && slices.Contains(codes, rpc.ErrorNumber(failure.Code))
}

func unless(err error, codes ...rpc.ErrorNumber) error {
	if is(err, codes...) {
		return nil
	}
	return err
}
