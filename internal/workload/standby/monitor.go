package standby

import (
	"context"
	"strconv"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/workload/kit/browse"
)

// monitor sends the heartbeats. It is its population's only user.
type monitor struct {
	client *web.Client
	// wait is the time to the next heartbeat, and sent the number so far.
	wait time.Duration
	sent int64
}

func newMonitor(origin *web.Origin) *monitor { return &monitor{client: web.NewClient(origin)} }

func (m *monitor) Users(step *driver.Step) []driver.User {
	if !step.Plan().Share.Owns(0) {
		return nil
	}
	m.wait = time.Duration(step.User(0).Rand(0).Int64N(int64(interval)))
	return []driver.User{m}
}

func (m *monitor) Close() { m.client.Close() }

func (m *monitor) Connect(ctx context.Context, deadline time.Time) error {
	return m.client.Connect(ctx, deadline)
}

func (*monitor) Start(context.Context) {}

func (m *monitor) Next() driver.NextOp {
	turn := driver.NextOp{Pace: driver.Cycle, Wait: m.wait}
	m.wait = interval
	return turn
}

func (m *monitor) Do(ctx context.Context, deadline time.Time) error {
	m.sent++
	var answer int64
	requester := browse.Requester{Context: ctx, Deadline: deadline, Client: m.client}
	err := requester.Send(browse.Get(heartbeatPath+"?n="+strconv.FormatInt(m.sent, 10), &answer))
	if err == nil && answer != m.sent {
		return driver.Wrong("heartbeat %d was answered as %d", m.sent, answer)
	}
	return err
}
