// Package users runs the script of an http study.
package users

import (
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
	"tilemark/internal/workload/http/script"
)

// Population is one driver's users.
type Population struct {
	script *script.Script
	rows   textfile.Index
	// origin lacks its Dial, which each user adds for its own lane of the balancer.
	origin     web.Origin
	balancer   *driver.Balancer
	base       *url.URL
	operations []operation
	// weights holds the running total of the operations' weights.
	weights     []float64
	connections func(record.Load) int

	plan  driver.Plan
	users []*user
	// rowsDealt and uniques run on from step to step, so that values repeat as late as they can.
	rowsDealt, uniques atomic.Int64
	uniquePrefix       string
	// held is the bytes of bodies that users are keeping.
	held atomic.Int64
	// histories is in the order of the operations.
	histories []*history
}

// NewPopulation returns the users of a script. connections says how many of them a load takes.
func NewPopulation(s *script.Script, to *driver.Balancer, connections func(record.Load) int) (*Population, error) {
	p := &Population{
		script: s, rows: s.Rows.Index(), connections: connections, uniquePrefix: strings.ToLower(rand.Text()[:8]),
		origin: web.Origin{Address: s.Address, Authority: s.Authority, Protocol: s.Protocol}, balancer: to,
	}
	if s.TLS != nil {
		var err error
		p.origin.TLS, err = s.TLS.Config(s.Protocol)
		if err != nil {
			return nil, err
		}
	}
	p.base = &url.URL{Scheme: p.origin.Scheme(), Host: s.Authority}
	var total float64
	for i := range s.Operations {
		total += s.Operations[i].Weight
		p.operations = append(p.operations, prepare(&s.Operations[i]))
		p.weights = append(p.weights, total)
		p.histories = append(p.histories, new(history))
	}
	return p, nil
}

// Users implements driver.Population. Each step has new users, with new connections and no cookies.
func (p *Population) Users(step *driver.Step) (users []driver.User) {
	p.Close()
	p.plan = step.Plan()
	// Every driver needs a user for its share of a rate.
	count := p.connections(p.plan.Load)
	if p.plan.Load.Axis() == record.Rate {
		count = max(count, p.plan.Share.Of)
	}
	for n := p.plan.Share.Index; n < count; n += p.plan.Share.Of {
		u := newUser(p, n, step.User(n))
		p.users = append(p.users, u)
		users = append(users, u)
	}
	return users
}

// Survey implements driver.Spreader.
func (p *Population) Survey(ctx context.Context) { p.balancer.Survey(ctx) }

// Lanes implements driver.Spreader.
func (p *Population) Lanes() int { return p.balancer.Lanes() }

// newClient returns the client of the nth user. Users take the service's addresses in turn.
// At a rate the first few users of each driver do most of the work, so the addresses rotate within each driver.
func (p *Population) newClient(n int) *web.Client {
	lane := n
	if share := p.plan.Share; p.plan.Load.Axis() == record.Rate {
		lane = n/share.Of + share.Index
	}
	origin := p.origin
	origin.Dial = func(ctx context.Context, _ string) (net.Conn, error) { return p.balancer.Dial(ctx, lane) }
	return web.NewClient(&origin)
}

// Close implements driver.Population.
func (p *Population) Close() {
	for _, u := range p.users {
		u.client.Close()
	}
	p.users = nil
}

// nextRow deals the data's rows in order, round and round, with drivers taking turns.
func (p *Population) nextRow() textfile.Row {
	n := (p.rowsDealt.Add(1)-1)*int64(p.plan.Share.Of) + int64(p.plan.Share.Index)
	return p.rows.Row(int(n % int64(p.rows.Len())))
}

func (p *Population) nextUnique() string {
	return p.uniquePrefix + strconv.FormatInt(p.uniques.Add(1), 36)
}
