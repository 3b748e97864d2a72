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
	// origins is in the order of the script's.
	origins []origin
	// credentials holds the names of the headers that no link takes to another origin.
	credentials map[string]bool
	operations  []operation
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
	// settingUp has an entry for each user that is doing its setup before a step.
	settingUp chan struct{}
}

// Route is how users reach an origin: by their own connections to its servers, or else to a proxy.
type Route struct {
	Balancer *driver.Balancer
	Proxy    *script.Proxy
}

// origin is a script's origin, with the way to it.
type origin struct {
	// Origin lacks its Dial, which each user adds for its own lane of the balancer.
	web.Origin
	balancer *driver.Balancer
	base     *url.URL
}

// NewPopulation returns the users of a script, given a route to each of its origins.
// connections says how many of them a load takes.
func NewPopulation(s *script.Script, routes []Route, connections func(record.Load) int) (p *Population, err error) {
	p = &Population{
		script: s, rows: s.Rows.Index(), connections: connections, uniquePrefix: strings.ToLower(rand.Text()[:8]),
		settingUp: make(chan struct{}, parallelSetups), credentials: credentialsOf(s),
	}
	for i, given := range s.Origins {
		o := origin{balancer: routes[i].Balancer}
		o.Origin = web.Origin{Address: given.Address, Authority: given.Authority, Protocol: s.Protocol}
		if proxy := routes[i].Proxy; proxy != nil {
			o.Proxy = &web.Proxy{Authorization: proxy.Authorization}
		}
		if given.TLS != nil {
			if o.TLS, err = given.TLS.Config(s.Protocol); err != nil {
				return nil, err
			}
		}
		o.base = &url.URL{Scheme: o.Scheme(), Host: given.Authority}
		p.origins = append(p.origins, o)
	}
	var total float64
	for i := range s.Operations {
		total += s.Operations[i].Weight
		op, err := prepare(&s.Operations[i])
		if err != nil {
			return nil, err
		}
		p.operations = append(p.operations, op)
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
		u := newUser(p, n, step.User(n).Rand(0))
		p.users = append(p.users, u)
		users = append(users, u)
	}
	return users
}

// Survey implements driver.Spreader.
func (p *Population) Survey(ctx context.Context) {
	for _, o := range p.origins {
		o.balancer.Survey(ctx)
	}
}

// Lanes implements driver.Spreader.
func (p *Population) Lanes() int { return p.origins[0].balancer.Lanes() }

// newClient returns the nth user's client of an origin. Users take the service's addresses in turn.
// At a rate the first few users of each driver do most of the work, so the addresses rotate within each driver.
func (p *Population) newClient(n int, to *origin) *web.Client {
	lane := n
	if share := p.plan.Share; p.plan.Load.Axis() == record.Rate {
		lane = n/share.Of + share.Index
	}
	origin := to.Origin
	origin.Dial = func(ctx context.Context, _ string) (net.Conn, error) { return to.balancer.Dial(ctx, lane) }
	return web.NewClient(&origin)
}

// Close implements driver.Population.
func (p *Population) Close() {
	for _, u := range p.users {
		u.close()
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
