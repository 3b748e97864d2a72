// Package users runs the script of an http study.
package users

import (
	"crypto/rand"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/textfile"
	"tilemark/internal/workload/http/script"
)

// Population is one driver's users.
type Population struct {
	script     *script.Script
	rows       textfile.Index
	origin     *web.Origin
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
func NewPopulation(s *script.Script, dial driver.Dial, connections func(record.Load) int) (*Population, error) {
	p := &Population{
		script: s, rows: s.Rows.Index(), connections: connections, uniquePrefix: strings.ToLower(rand.Text()[:8]),
		origin: &web.Origin{Address: s.Address, Authority: s.Authority, Protocol: s.Protocol, Dial: dial},
	}
	if s.TLS != nil {
		var err error
		if p.origin.TLS, err = s.TLS.Config(s.Protocol); err != nil {
			return nil, err
		}
	}
	p.base = &url.URL{Scheme: p.origin.Scheme(), Host: s.Authority}
	var total float64
	for i := range s.Operations {
		total += s.Operations[i].Weight
		p.operations, p.weights = append(p.operations, prepare(&s.Operations[i])), append(p.weights, total)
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
		u := newUser(p, n, step.Seat(n))
		p.users, users = append(p.users, u), append(users, u)
	}
	return users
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
