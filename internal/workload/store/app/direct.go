package app

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/store/wire"
)

// direct is a database that takes frames over TLS, with no web tier.
type direct struct {
	Database
	listener net.Listener
	secure   *tls.Config
	faults   *serve.Faults
	busy     serve.Busy
	running  sync.WaitGroup
	// hangUp ends all connections.
	hangUp context.CancelFunc
}

// Direct puts a database on the network by itself. It closes the database if it cannot.
func Direct(site workload.Site, database Database) (workload.Server, error) {
	listener, err := serve.Listen(site, wire.Direct)
	if err != nil {
		return nil, errors.Join(err, database.Close())
	}
	ctx, hangUp := context.WithCancel(context.Background())
	d := &direct{
		Database: database, listener: listener, faults: serve.NewFaults(site), hangUp: hangUp,
		secure: &tls.Config{Certificates: []tls.Certificate{site.Certificate}, MinVersion: tls.VersionTLS13},
	}
	d.running.Go(func() { d.accept(ctx) })
	return d, nil
}

func (d *direct) accept(ctx context.Context) {
	// Accepting fails for lack of descriptors. The listener reports that, and all that can be done here is to wait.
	const retry = 50 * time.Millisecond
	for {
		conn, err := d.listener.Accept()
		if err == nil {
			d.running.Go(func() { d.serveConn(ctx, conn) })
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry):
		}
	}
}

// serveConn answers one connection's calls in turn, until either side hangs up.
func (d *direct) serveConn(ctx context.Context, conn net.Conn) {
	// With a context of its own, a connection's calls share no lock with the others'.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })

	secure := tls.Server(conn, d.secure)
	handshakeTimer := time.AfterFunc(time.Minute, cancel)
	err := secure.Handshake()
	handshakeTimer.Stop()

	var call wire.Frame
	var out []byte
	for err == nil {
		if err = call.Read(secure); err == nil {
			out = d.answer(ctx, call).Append(out[:0])
			_, err = secure.Write(out)
		}
	}
	if errors.Is(err, wire.ErrTooLarge) {
		// A client that has left is no fault of the store.
		_, _ = secure.Write(refusal(serve.ErrBodyTooLarge).Append(nil))
	}
}

func (d *direct) answer(ctx context.Context, call wire.Frame) wire.Frame {
	d.busy.Begin()
	defer d.busy.End()
	// Nothing tells a waiting call that its user has given up, and under overload such calls would pile up.
	ctx, cancel := context.WithTimeout(ctx, wire.Timeout)
	defer cancel()
	procedure := wire.Procedure(call.Code)
	reply, err := d.Call(ctx, Call{wire.NoFront, procedure, call.Message})
	if err != nil {
		return refusal(d.faults.Problem(procedure.String(), err))
	}
	return wire.Frame{Code: http.StatusOK, Message: reply}
}

func refusal(p *serve.Problem) wire.Frame {
	message, _ := json.Marshal(p) // a string always encodes
	return wire.Frame{Code: uint16(p.Status), Message: message}
}

// Prepare implements workload.Server.
func (d *direct) Prepare(ctx context.Context, load record.Load, step int) error {
	if err := d.busy.Drain(ctx); err != nil {
		return err
	}
	return d.Database.Prepare(ctx, load, step)
}

// Close ends all connections, and closes the database.
func (d *direct) Close() error {
	d.hangUp()
	err := d.listener.Close()
	d.running.Wait()
	return errors.Join(err, d.Database.Close())
}
