package users

import (
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/workload"
)

// Try takes one user through its setup, and then once through each operation that it would ever do, without pauses.
// It stops where a failure leaves the user without what it needs next.
func (p *Population) Try(ctx context.Context) (all []workload.Tried) {
	p.plan = driver.Plan{Share: driver.Share{Of: 1}}
	p.Survey(ctx)
	u := newUser(p, 0, rand.New(rand.NewPCG(1, 1)))
	defer u.close()
	u.beginPass()
	done := make([]bool, len(p.operations))
	for op := range p.operations {
		for p.operations[op].Weight > 0 && !done[op] {
			u.chooseTowards(op)
			done[u.op] = true
			tried, err := u.tryOnce(ctx)
			all = append(all, tried)
			if err != nil && (u.restart || u.op < p.script.Setup || driver.Unreachable(err) || ctx.Err() != nil) {
				return all
			}
		}
	}
	return all
}

func (u *user) tryOnce(ctx context.Context) (workload.Tried, error) {
	u.trace = &trace{workload.Tried{Operation: u.operations[u.op].Name}}
	err := u.Do(ctx, time.Now().Add(u.script.Timeout))
	if err != nil {
		u.trace.Failure = err.Error()
	}
	return u.trace.Tried, err
}

// trace is an operation that is being tried.
type trace struct{ workload.Tried }

func (t *trace) noteValue(name, value string) {
	t.Used = append(t.Used, workload.Pair{Name: name, Value: value})
}

func (t *trace) noteCapture(name, value string) {
	t.Captured = append(t.Captured, workload.Pair{Name: name, Value: value})
}

// sendTraced sends the exchange as any user would, and keeps both sides of it.
func (u *user) sendTraced(ctx context.Context, deadline time.Time) error {
	e, sink := &u.exchange, u.exchange.Sink
	var body head
	e.Sink, e.KeepAll = &body, true
	if sink != nil {
		e.Sink = io.MultiWriter(&body, sink)
	}
	e.Status, e.Reply = 0, nil
	began := time.Now()
	err := u.clientOf(u.origin).Do(ctx, deadline, e)
	e.Sink = sink
	u.trace.Exchanges = append(u.trace.Exchanges, workload.Exchange{
		Method: e.Method, URL: u.url(u.location()).String(), Status: e.Status, Took: time.Since(began),
		Request: messageOf(e.Header, e.Body), Reply: messageOf(e.Reply, plainOf(e, body.kept)),
	})
	return err
}

func messageOf(header []web.Field, body []byte) workload.Message {
	m := workload.Message{Body: body[:min(len(body), longestTraced)]}
	for _, f := range header {
		m.Header = append(m.Header, workload.Pair(f))
	}
	return m
}

// plainOf decodes as much of a body as can be.
func plainOf(e *web.Exchange, body []byte) []byte {
	codings, _ := codingsOf(e)
	for _, c := range slices.Backward(codings[:min(len(codings), mostCodings)]) {
		plain := head{stops: true}
		_ = c.decodeTo(&plain, body) // what came before an error is still worth showing
		body = plain.kept
	}
	return body
}

// longestTraced is how much of each body is kept.
const longestTraced = 256 << 10

// head keeps the start of what it is given. It drops the rest, or refuses it if it stops.
type head struct {
	kept  []byte
	stops bool
}

func (h *head) Write(p []byte) (int, error) {
	if h.stops && len(h.kept) == longestTraced {
		return 0, io.ErrShortWrite
	}
	h.kept = append(h.kept, p[:min(len(p), longestTraced-len(h.kept))]...)
	return len(p), nil
}
