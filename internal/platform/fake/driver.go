package fake

import (
	"context"
	"errors"
	"math"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/record"
)

const (
	// quick is the latency of a platform that has capacity to spare.
	quick = 2 * time.Millisecond
	// outage is how long an instance's operations fail after it has lost a node.
	outage = 3 * time.Second
	// leastRate is the operations a second of an instance at the lowest load. It is high, so that shares round well.
	leastRate = 10_000
)

// drive is a driver's part in one step.
type drive struct {
	agent.Assignment
	start time.Time
	// end is when the window closes. It comes forward if that is cut.
	end time.Time
	// seconds is how many have been recorded, and records holds all of their records.
	seconds int
	records []record.Second
}

// at returns when the step clock shows a time.
func (d *drive) at(step time.Duration) time.Time { return d.start.Add(d.Turns.WallAtStep(step)) }

func (n *Node) arrive(ctx context.Context, assignment agent.Assignment) (none, error) {
	p := n.platform
	p.mu.Lock()
	if p.loads[assignment.Step] == nil {
		p.loads[assignment.Step] = map[string]float64{}
	}
	for _, load := range assignment.Loads {
		p.loads[assignment.Step][load.Instance.Name] = load.Plan.Load.Amount()
	}
	p.mu.Unlock()
	n.mu.Lock()
	n.drive = &drive{Assignment: assignment}
	n.mu.Unlock()
	first := assignment.Loads[0]
	return none{}, n.slowCall(ctx, "connect %d instances, the first with %v to %s",
		len(assignment.Loads), first.Plan.Load, addresses(first.Endpoints))
}

var errNoStep = errors.New("this driver is not in that step")

func (n *Node) start(ctx context.Context, request moment) (none, error) {
	if err := n.call(ctx, "start"); err != nil {
		return none{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	d := n.drive
	if d == nil || d.Step != request.Step {
		return none{}, errNoStep
	}
	d.start = n.born.Add(request.At)
	d.end = d.at(d.Timing.Total() + d.Timing.Overtime)
	if n.platform.Runaway {
		d.end = d.end.Add(time.Hour)
	}
	return none{}, nil
}

func (n *Node) cut(ctx context.Context, _ int) (none, error) {
	if err := n.call(ctx, "cut"); err != nil {
		return none{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if now := time.Now(); now.Before(n.drive.end) {
		n.drive.end = now
	}
	return none{}, nil
}

// collect waits for the end of the next second.
func (n *Node) collect(ctx context.Context, request moment) (agent.Records, error) {
	n.mu.Lock()
	d := n.drive
	next := d.at(time.Duration(d.seconds+1) * time.Second)
	n.mu.Unlock()
	select {
	case <-time.After(time.Until(next)):
	case <-ctx.Done():
		return agent.Records{}, ctx.Err()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	recorded := func() time.Time { return d.at(time.Duration(d.seconds) * time.Second) }
	for !time.Now().Before(d.at(time.Duration(d.seconds+1)*time.Second)) && recorded().Before(d.end) {
		for _, load := range d.Loads {
			d.records = append(d.records, n.second(d, load))
		}
		d.seconds++
	}
	reply := agent.Records{Seconds: d.records[request.After:], Done: !recorded().Before(d.end)}
	if reply.Done {
		reply.Window = max(0, d.Turns.StepAtWall(d.end.Sub(d.start))-d.Timing.Lead())
	}
	return reply, nil
}

// second makes up the record of one instance in the drive's next second.
func (n *Node) second(d *drive, load agent.Load) record.Second {
	second := record.Second{Instance: load.Instance.Name, Driver: string(n.spec.Name), At: d.seconds}
	at := time.Duration(d.seconds) * time.Second
	tallies := n.platform.tallies(d.Step, load, d.at(at))
	if at < d.Timing.Lead() {
		second.Unmeasured = tallies
		return second
	}
	second.Measured = tallies
	second.Halves = n.platform.halves(d.Turns, at)
	second.Lag = record.Histogram{{Top: time.Millisecond / 10, Count: 1}}
	if d.Timing.Passes > 0 && at == d.Timing.Total().Truncate(time.Second) && load.Plan.Share.Index == 0 {
		second.Finished = load.Plan.Load.Users
	}
	legStart := d.Timing.Lead()
	for i, leg := range load.Plan.Path {
		if at >= legStart && at < legStart+leg.For {
			second.Legs = []record.LegRecord{{Leg: i + 1, Measured: tallies}}
		}
		legStart += leg.For
	}
	return second
}

// tallies gives every operation its share of a second's work.
func (p *Platform) tallies(step int, load agent.Load, at time.Time) (tallies record.Tallies) {
	p.mu.Lock()
	var all float64
	for _, amount := range p.loads[step] {
		all += amount
	}
	lost := p.losses[load.Instance.Name]
	p.mu.Unlock()
	latency := quick
	if p.Capacity > 0 && all > p.Capacity {
		latency = load.Plan.Rules.Timeout
	}
	rate := (leastRate + 100*load.Plan.Load.Amount()) / float64(max(1, load.Plan.Share.Of))
	for _, op := range load.Plan.Rules.Operations {
		tally := record.Tally{Operation: op.Name}
		count := max(10, int64(math.Round(op.Share*rate)))
		switch {
		case op.Class == record.Apart:
			continue
		case !at.Before(lost) && at.Before(lost.Add(outage)):
			example := "the connection broke" + p.Secret
			tally.Failures = []record.Failure{{Class: record.Reset, Count: count, Example: example}}
		default:
			tally.Latency = record.Histogram{{Top: latency, Count: count}}
		}
		tallies = append(tallies, tally)
	}
	return tallies
}

// halves makes up the halves of the short turns that begin in a second.
func (p *Platform) halves(turns *record.Interleaving, from time.Duration) (halves []record.HalfTurn) {
	if turns == nil {
		return nil
	}
	for turn := turns.TurnsIn(from); turn < turns.TurnsIn(from+time.Second); turn++ {
		early := quick
		if turns.LeadIn() < p.ColdFor {
			early *= 2
		}
		halves = append(halves,
			record.HalfTurn{Half: 2 * turn, Count: 1, Latency: early},
			record.HalfTurn{Half: 2*turn + 1, Count: 1, Latency: quick})
	}
	return halves
}
