package users

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
	"tilemark/internal/workload/http/script"
)

// user is one client of the service, with its own connection, cookies and variables.
type user struct {
	*Population
	number int
	random *rand.Rand
	// client is that of the first origin. others is nil until the user asks another, and is then in their order.
	client *web.Client
	others []*web.Client
	// jar is nil until the service sets a cookie.
	jar *jar

	// op is the index of the present operation, or -1 before the first.
	op int
	// setUp counts the operations of the setup that have succeeded in a row.
	setUp int
	// restart sends a journey back to its start, because a value that it needs was not captured.
	restart  bool
	captured []capturedValue
	row      textfile.Row
	unique   string
	exchange web.Exchange
	// origin indexes the one to which the exchange goes.
	origin int
	// replied is when the last byte came, if there was a body to check afterwards.
	replied time.Time
	// trace is nil unless the user is being tried.
	trace *trace
}

type capturedValue struct {
	text string
	// from is the request whose reply gave the text, against which it is resolved if it is a link.
	from location
	set  bool
}

func newUser(p *Population, n int, random *rand.Rand) *user {
	return &user{
		Population: p, number: n, random: random, client: p.newClient(n, &p.origins[0]), op: -1,
		captured: make([]capturedValue, len(p.script.Captured)),
	}
}

// clientOf returns the user's client of an origin.
func (u *user) clientOf(origin int) *web.Client {
	if origin == 0 {
		return u.client
	}
	if u.others == nil {
		u.others = make([]*web.Client, len(u.origins))
	}
	if u.others[origin] == nil {
		u.others[origin] = u.newClient(u.number, &u.origins[origin])
	}
	return u.others[origin]
}

func (u *user) close() {
	for _, client := range append(u.others, u.client) {
		if client != nil {
			client.Close()
		}
	}
}

// Connect connects and does the setup, so that a step does not open with every user's handshake and login.
// At a rate only as many connect as replies of 10 ms would keep busy, and one for each address.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	load, first := u.plan.Load, u.number == u.plan.Share.Index
	if len(u.plan.Path) > 0 {
		load = u.plan.Path[0].Load
	}
	leadsLane := load.Rate > 0 && u.number/u.plan.Share.Of < u.Lanes()
	if !first && !leadsLane && float64(u.number) >= float64(load.Users)+load.Rate/100 {
		return driver.ErrIdle
	}
	switch {
	case u.script.Setup > 0:
		return explain(u.doSetup(ctx))
	case !u.connectsLate(load):
	case first:
		defer u.client.Close() // it only finds out whether the service can be reached
	default:
		return driver.ErrIdle
	}
	return explain(u.client.Connect(ctx, deadline))
}

// connectsLate reports whether users connect with their first request. A server with a worker for each connection,
// as gunicorn is by default, would give one to every user that has yet to say anything, and keep the others waiting.
// Without TLS, connecting costs too little for that to be worth it.
func (u *user) connectsLate(load record.Load) bool {
	startAtOnce := load.Rate == 0 && u.script.MeanPause() == 0
	return !startAtOnce && u.origins[0].TLS == nil && u.script.Protocol != web.HTTP2
}

// explain adds the remedy to an error that has one.
func explain(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; name its authority in workload.tls.ca_file", err)
	}
	if errors.Is(err, web.ErrTooLarge) {
		return fmt.Errorf("%w; if that is right, raise workload.max_reply", err)
	}
	return err
}

// Start implements driver.User. These users have no background activity.
func (u *user) Start(context.Context) {}

// Next implements driver.User.
func (u *user) Next() driver.NextOp {
	s := u.script
	next := driver.NextOp{Pace: s.Pace}
	if u.op < 0 {
		next.Wait = u.firstWait()
	} else {
		next.Wait = s.Operations[u.op].Pause.Draw(u.random)
	}
	switch {
	case u.setUp < s.Setup:
		u.chooseSetup()
	case s.Journey && u.op >= s.Setup && u.op+1 < len(s.Operations) && !u.restart && !u.lacks(u.op+1):
		u.op++
	case s.Journey:
		u.op = s.Setup
		u.beginAfresh()
	default:
		u.op = u.feasible(u.draw())
		u.beginPass()
	}
	next.Op = driver.Op(u.op)
	return next
}

// firstWait gives the user a random phase. Journeys also start up to a whole
// pass apart, as far as the warm-up allows, so that users don't move in step.
func (u *user) firstWait() time.Duration {
	wait, spread := u.script.MeanPause(), 1
	if wait == 0 {
		return 0
	}
	if u.script.Journey {
		spread = min(len(u.script.Operations)-u.script.Setup, int(u.plan.Timing.Warmup/wait)+1)
	}
	return time.Duration(u.random.Int64N(int64(wait) * int64(spread)))
}

// beginAfresh begins a pass with none of the values that earlier ones captured, but for the setup's.
func (u *user) beginAfresh() {
	clear(u.captured[u.script.Lasting:])
	if u.script.SessionPerPass {
		u.jar = nil
	}
	u.beginPass()
}

func (u *user) beginPass() {
	u.restart, u.unique = false, ""
	if u.rows.Len() > 0 && u.script.RowPerUser {
		u.row = u.rows.Row(u.number % u.rows.Len())
	} else {
		u.row = "" // dealt when it is first needed, so that no row is wasted
	}
}

func (u *user) draw() int {
	if len(u.weights) == 1 {
		return 0
	}
	drawn := u.random.Float64() * u.weights[len(u.weights)-1]
	return sort.Search(len(u.weights), func(i int) bool { return u.weights[i] > drawn })
}

func (u *user) lacks(op int) bool {
	return slices.ContainsFunc(u.operations[op].needs, func(variable int) bool { return !u.captured[variable].set })
}

// feasible returns an operation or, if the user lacks a value for it, the one that captures that value.
func (u *user) feasible(op int) int {
	for _, variable := range u.operations[op].needs {
		if !u.captured[variable].set {
			return u.feasible(u.script.Capturer(variable))
		}
	}
	return op
}

func (u *user) value(part *script.Part) string {
	value := u.lookUp(part)
	if u.trace != nil {
		u.trace.noteValue(part.Name, value)
	}
	return value
}

func (u *user) lookUp(part *script.Part) string {
	switch part.Source {
	case script.Constant:
		return u.script.Constants[part.Index]
	case script.Drawn:
		return u.script.Randoms[part.Index].Draw(u.random)
	case script.Captured:
		return u.captured[part.Index].text
	case script.Column:
		if u.row == "" {
			u.row = u.nextRow()
		}
		return u.row.Cell(part.Index)
	case script.Unique:
		if u.unique == "" {
			u.unique = u.nextUnique()
		}
		return u.unique
	default:
		return strconv.Itoa(u.number + 1)
	}
}

// Do implements driver.User.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	op := &u.operations[u.op]
	u.replied = time.Time{}
	err := u.perform(ctx, deadline, op)
	u.histories[u.op].note(err)
	if err != nil {
		u.restart = len(op.Captures) > 0
		if u.op < u.script.Setup {
			u.setUp = 0
		}
		return explain(err)
	}
	if u.op < u.script.Setup {
		u.setUp++
	}
	return nil
}

// Replied implements driver.Checker.
func (u *user) Replied() time.Time { return u.replied }
