package deploy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// A call such as loading data may rightly take hours, so it is given up only when its nodes stop working.
const (
	// leastQuiet and mostQuiet bound how long they may do nothing.
	leastQuiet, mostQuiet = 2 * time.Minute, 30 * time.Minute
	// stackQuiet is the least on a full stack. Its services have 10 minutes to start,
	// and its database may be the user's own, whose work we cannot see.
	stackQuiet = 15 * time.Minute
	// slowestFlush is the bytes a second of the slowest disk that is waited for. A flush shows no sign of progress.
	slowestFlush = 5 * node.MiB
	// longestCall ends a call whose node is busy for ever.
	longestCall = 24 * time.Hour

	// A node that stays under both of these, in a quiet period, is idle. Services tick over even then.
	idleCPUShare = 0.02
	idleBytes    = node.MiB

	// pollsPerPeriod is how often the nodes are asked in a quiet period.
	pollsPerPeriod = 8
)

// watchdog ends a call once none of the nodes that it depends on has worked for a period.
type watchdog struct {
	period time.Duration
	nodes  []activitySource
}

type activitySource interface {
	Activity(context.Context) (agent.Activity, error)
}

// watchdogOf watches a server's node, and the other nodes of its instance, for which it may be waiting.
func (d *Deployment) watchdogOf(s *server) watchdog {
	w := watchdog{period: d.quietPeriod(s.Instance), nodes: []activitySource{s.Agent}}
	for _, m := range d.instanceOf(s.Member).nodes {
		if m != s.Member {
			w.nodes = append(w.nodes, m.Agent)
		}
	}
	return w
}

// quietPeriod allows for flushing the data of all instances, since they may share a disk.
func (d *Deployment) quietPeriod(instance int) time.Duration {
	least := leastQuiet
	if in := d.Instances()[instance]; in.HasLeader() || in.IsOpaque() {
		least = stackQuiet
	}
	return min(max(least, time.Duration(d.dataSize/slowestFlush)*time.Second), mostQuiet)
}

// LongestLoad returns the time after which a driver that has not ended a step's load is taken to hang.
func LongestLoad(step record.StepPlan) time.Duration {
	var timeout time.Duration
	for _, rules := range step.Rules {
		timeout = max(timeout, rules.Timeout)
	}
	return step.Turns.WallAtStep(step.Timing.Total()+step.Timing.Overtime+2*timeout) + leastQuiet
}

// run returns the error of call, or an *agent.HangError if it ended the call.
func (w watchdog) run(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { cancel(w.watch(ctx)) })
	err := agent.OrHang(ctx, call(ctx))
	cancel(nil)
	watching.Wait()
	return err
}

// watch returns an *agent.HangError, or nil once ctx has ended.
func (w watchdog) watch(ctx context.Context) error {
	// history holds the polls of the last period, the oldest first.
	var history [][]agent.Activity
	latest := make([]agent.Activity, len(w.nodes))
	for began := time.Now(); time.Since(began) < longestCall; {
		select {
		case <-time.After(w.period / pollsPerPeriod):
		case <-ctx.Done():
			return nil
		}
		for i, n := range w.nodes {
			activity, err := n.Activity(ctx)
			if err == nil { // a node that does not answer has shown no work
				latest[i] = activity
			}
		}
		history = append(history, slices.Clone(latest))
		if len(history) <= pollsPerPeriod {
			continue
		}
		if slices.EqualFunc(history[0], latest, w.idleBetween) {
			return &agent.HangError{Evidence: w.evidence()}
		}
		history = history[1:]
	}
	return &agent.HangError{Evidence: fmt.Sprintf("it is still at work after %v", longestCall)}
}

func (w watchdog) idleBetween(then, now agent.Activity) bool {
	// The counts fall when a service's process ends, which is work too.
	cpu := (now.CPU - then.CPU).Abs()
	moved := max(now.Moved-then.Moved, then.Moved-now.Moved)
	return cpu.Seconds() < idleCPUShare*w.period.Seconds() && moved < idleBytes
}

func (w watchdog) evidence() string {
	if len(w.nodes) > 1 {
		return fmt.Sprintf("for %v, neither it nor its application's other nodes have done any work; check their disks",
			w.period)
	}
	return fmt.Sprintf("for %v it has done no work; check its disk", w.period)
}
