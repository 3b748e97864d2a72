package users

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload"
	"tilemark/internal/workload/desktop/users/rfb"
	"tilemark/internal/workload/desktop/wire"
)

// display is the connection to one desktop. It lasts from step to step.
type display struct {
	workload.Endpoint
	target workload.Target
	conn   net.Conn
	client *rfb.Client
	// earlier is the traffic of the connections that have ended.
	earlier int64
}

// connect does nothing while there is a connection.
func (d *display) connect(ctx context.Context, deadline time.Time) error {
	if d.client != nil && d.client.Err() == nil {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	plain, err := d.target.Dial(ctx, d.Address)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()
	conn := tls.Client(plain, &tls.Config{
		RootCAs: d.target.Trusted, ServerName: string(d.Node), Certificates: []tls.Certificate{d.target.Certificate},
	})
	if err := conn.Handshake(); err != nil {
		_ = plain.Close()
		return driver.HandshakeFailure(err)
	}
	client, err := rfb.Connect(conn, wire.Password(d.target.Secret, d.Node))
	if err != nil {
		_ = plain.Close()
		return driver.HandshakeFailure(err)
	}
	d.earlier = d.traffic()
	d.conn, d.client = plain, client
	return nil
}

func (d *display) hangUp() { _ = d.conn.Close() }

func (d *display) traffic() int64 {
	if d.client == nil {
		return 0
	}
	return d.earlier + d.client.Received()
}

// Population is one driver's users.
type Population struct {
	think    time.Duration
	displays []*display
}

// New returns the users of a target's desktops.
func New(target workload.Target, think time.Duration) *Population {
	p := &Population{think: think}
	for _, e := range target.Endpoints {
		p.displays = append(p.displays, &display{Endpoint: e, target: target})
	}
	// Their names differ only in their numbers.
	slices.SortFunc(p.displays, func(a, b *display) int {
		return cmp.Or(len(a.Node)-len(b.Node), cmp.Compare(a.Node, b.Node))
	})
	return p
}

// Users implements driver.Population.
// Each user connects anew, so that it does not take the last step's screen for this one's.
func (p *Population) Users(step *driver.Step) (users []driver.User) {
	p.Close()
	for n, d := range p.displays {
		if step.Plan().Share.Owns(n) {
			userCtx := step.User(n)
			users = append(users, &user{
				display: d, userCtx: userCtx, number: n, think: p.think, random: userCtx.Rand(0), pass: -1,
			})
		}
	}
	return users
}

// Close implements driver.Population.
func (p *Population) Close() {
	for _, d := range p.displays {
		if d.client != nil {
			d.hangUp()
			d.client.Close()
			d.client, d.earlier = nil, 0
		}
	}
}
