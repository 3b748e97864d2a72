package libvirt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// host is one libvirt daemon.
type host struct {
	uri  string
	pins platform.Pins

	connections connections
	// provenRoutes is the set of routes by which guests have come here.
	provenRoutes sync.Map

	factsMu sync.Mutex
	facts   *facts
}

// reach connects to the host, and waits for a daemon that is still starting.
func (h *host) reach(ctx context.Context) error {
	_, err := ask(ctx, h, (*rpc.Libvirt).ConnectGetHostname)
	return err
}

// await waits for a call, or until ctx ends. The library takes no context, so the call then finishes unwatched.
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
	return r.answer, h.named(r.err)
}

// named says which host an error is from. It leaves nil as it is.
func (h *host) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("host %s: %w", h.uri, err)
}

// callTimeout bounds calls that do not take long. It leaves room for a daemon's start, or for an outage.
const callTimeout = startTimeout + platform.CallTimeout

// ask makes short calls to the daemon. If the connection breaks under them, they are made once more on a new one:
// otherwise a guest that was being removed just then would stay, and keep its name from the next.
func ask[Answer any](ctx context.Context, h *host, call func(*rpc.Libvirt) (Answer, error)) (Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errSilent)
	defer cancel()
	return await(ctx, h, func() (answer Answer, err error) {
		for range 2 {
			var c *connection
			c, err = h.awaitConnection(ctx, h.shared)
			if err != nil {
				break
			}
			answer, err = call(c.Libvirt)
			err = h.explain(c, err)
			if !errors.Is(err, node.ErrUnreachable) {
				break
			}
		}
		return answer, err
	})
}

// driverGone matches what virtqemud says once a daemon behind it, such as virtstoraged, has ended.
// It goes on saying so for as long as our connection lasts.
var driverGone = regexp.MustCompile(`^internal error: client socket is closed|^End of file while reading data`)

// explain marks the error of a call whose connection broke, and gives it the cause.
func (h *host) explain(c *connection, err error) error {
	answer, answered := errors.AsType[rpc.Error](err)
	switch {
	case err == nil:
		h.connections.noteAnswer()
		return nil
	case answered && driverGone.MatchString(answer.Message):
		h.connections.noteLoss()
		c.cut()
		return unreachableError{err}
	case !answered && !c.usable():
		return unreachableError{c.wire.cause()}
	default:
		return err
	}
}

// do makes short calls like ask, and returns only their error.
func (h *host) do(ctx context.Context, call func(*rpc.Libvirt) error) error {
	_, err := ask(ctx, h, func(conn *rpc.Libvirt) (struct{}, error) { return struct{}{}, call(conn) })
	return err
}

// doLong gives a long call a connection of its own, since a daemon takes only five calls at a time from each.
func (h *host) doLong(ctx context.Context, call func(*rpc.Libvirt) error) error {
	_, err := await(ctx, h, func() (none struct{}, _ error) {
		c, giveBack, err := h.borrow(ctx)
		if err != nil {
			return none, err
		}
		err = h.explain(c, call(c.Libvirt))
		giveBack(err)
		return none, err
	})
	return err
}

// withDomain looks a domain up for a call.
func withDomain[Answer any](
	ctx context.Context, h *host, name string, call func(*rpc.Libvirt, rpc.Domain) (Answer, error),
) (Answer, error) {
	return ask(ctx, h, func(conn *rpc.Libvirt) (none Answer, _ error) {
		domain, err := conn.DomainLookupByName(name)
		if err != nil {
			return none, err
		}
		return call(conn, domain)
	})
}

// onDomain looks a domain up for a call that returns only an error.
func (h *host) onDomain(ctx context.Context, name string, call func(*rpc.Libvirt, rpc.Domain) error) error {
	_, err := withDomain(ctx, h, name, func(conn *rpc.Libvirt, d rpc.Domain) (struct{}, error) {
		return struct{}{}, call(conn, d)
	})
	return err
}

var errSilent = errors.New("it stopped answering")

// is reports whether an error is one of libvirt's, with any of the codes.
func is(err error, codes ...rpc.ErrorNumber) bool {
	failure, ok := errors.AsType[rpc.Error](err)
	return ok && slices.Contains(codes, rpc.ErrorNumber(failure.Code))
}

// unless returns nil for an error of libvirt's with any of the codes, and any other error as it is.
func unless(err error, codes ...rpc.ErrorNumber) error {
	if is(err, codes...) {
		return nil
	}
	return err
}
