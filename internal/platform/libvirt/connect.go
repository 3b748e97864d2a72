package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	rpc "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
)

// startTimeout is how long a daemon that has accepted a connection may take to answer.
// One that has just been started first probes each QEMU on its host, which can take a minute.
const startTimeout = 3 * time.Minute

var errNeverAnswered = fmt.Errorf("its daemon accepted the connection, but did not answer within %v", startTimeout)

// connection is an open connection to a daemon.
type connection struct {
	*rpc.Libvirt
	wire *wire
}

// wire is a stream that knows whether it has ended, and who ended it.
type wire struct {
	stream
	// onBreak is called when it ends by no doing of ours.
	onBreak func()
	// closing is set before we end it.
	closing, ended atomic.Bool
}

// Read turns every error into io.EOF, since the library would read on after one that calls itself temporary.
func (w *wire) Read(p []byte) (int, error) {
	n, err := w.stream.Read(p)
	if err != nil {
		w.broke()
		return n, io.EOF
	}
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.stream.Write(p)
	if err != nil {
		w.broke()
	}
	return n, err
}

func (w *wire) Close() error {
	w.closing.Store(true)
	w.ended.Store(true)
	return w.stream.Close()
}

func (w *wire) broke() {
	if !w.closing.Load() {
		w.onBreak()
	}
	w.ended.Store(true)
	w.stream.Close()
}

// cause says why the wire broke.
func (w *wire) cause() error {
	var messages string
	if w.relay != nil {
		messages = w.relay.messages()
	}
	return errors.New(cmp.Or(messages, "the connection to its daemon ended"))
}

// open starts a libvirt connection to the daemon at the other end of a stream.
func open(ctx context.Context, s stream, name string, onBreak func()) (*connection, error) {
	w := &wire{stream: s, onBreak: onBreak}
	c := &connection{Libvirt: rpc.NewWithDialer(dialers.NewAlreadyConnected(w)), wire: w}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errNeverAnswered)
	defer cancel()
	stop := context.AfterFunc(ctx, c.cut)
	err := c.ConnectToURI(rpc.ConnectURI(name))
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		return c, nil
	}
	c.cut()
	_, answered := errors.AsType[rpc.Error](err)
	if answered {
		return nil, err
	}
	return nil, w.cause()
}

func (c *connection) usable() bool { return !c.wire.ended.Load() }

// cut ends the connection at once, and with it the calls that wait on it.
func (c *connection) cut() { c.wire.Close() }

// close ends the connection with a call to the daemon, which would otherwise log an error.
func (c *connection) close() {
	c.wire.closing.Store(true)
	timeout := time.AfterFunc(time.Second, c.cut)
	defer timeout.Stop()
	_ = c.ConnectClose() // nothing depends on it any more
	c.cut()
}
