// Package change has the actions in which a role's servers come and go under load: elastic, and failover.
// Their steps are judged by whether the limits come to be met again.
package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/study"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

// replicated returns the study's workload, and the first role that suits an action and can have several servers.
// It reports a fault if there is no such role.
func replicated(
	at study.Section, draft *plan.Draft, suits func(workload.Tier) bool,
) (*plan.Unit, topology.Role, bool) {
	if draft.Study.Tenants != nil {
		at.Faultf("%s cannot go with tenants, which each have their own workload, load and nodes", at)
		return nil, topology.Role{}, false
	}
	if len(draft.Units) == 0 {
		return nil, topology.Role{}, false // the workload has a fault of its own
	}
	u := draft.Units[0]
	i := slices.IndexFunc(u.Description.Nodes, func(n node.Spec) bool {
		return suits(u.Roles[n.Role].Tier) && u.Roles[n.Role].Tier.Most > 1
	})
	if i < 0 {
		at.Faultf("%s needs a workload that can have several application servers, "+
			"such as {kind: auction, stack: full}", at)
		return nil, topology.Role{}, false
	}
	return u, u.Roles[u.Description.Nodes[i].Role], true
}

// severalInstances reports whether a step may deploy more than one instance.
func severalInstances(draft *plan.Draft) bool {
	return draft.Study.Load.Axis() == record.Tiles || len(draft.Study.Scale.Sizes) > 0
}

// checkOwnNodes refuses a role that runs in another role's nodes, or has another role in its own.
func checkOwnNodes(at study.Section, u *plan.Unit, r topology.Role) {
	for _, other := range u.Roles {
		if other.With == r.Role || r.With != "" {
			at.Faultf(`%s needs the servers of %q to have nodes to themselves; remove "with"`, at, r.Role)
			return
		}
	}
}

// checkWithinWindow refuses a time after which no more than room is left of the window.
func checkWithinWindow(at study.Section, draft *plan.Draft, after, room time.Duration) {
	if window := draft.ShortestWindow(); after+room >= window {
		at.Faultf("%s counts from the start of the window, which is %v, and must be under %v; raise timing.measure",
			at, window, max(0, window-room))
	}
}

// timed makes a change to a node, and records it as an event.
func timed(w *step.Window, kind record.EventKind, name node.Name, change func() error) error {
	began := time.Now()
	if err := change(); err != nil {
		return fmt.Errorf("the %s of node %s failed: %w", kind, name, err)
	}
	event := record.Event{
		Kind: kind, Node: string(name), At: began.Sub(w.Start).Seconds(), Seconds: time.Since(began).Seconds(),
	}
	w.Amend(func(account *record.Account) { account.Events = append(account.Events, event) })
	return nil
}

// join adds a node to the instance of another, and has it serve.
func join(ctx context.Context, w *step.Window, spec node.Spec, beside *deploy.Member) error {
	m, err := w.Deployment.Add(ctx, spec, beside)
	if err != nil {
		return err
	}
	w.Joined(m)
	return w.Deployment.StartServing(ctx, m, *w.Plan())
}

// A server that leaves has some time for its last requests, and then to answer the polls that still wait.
const lastRequests, lastPolls = 2500 * time.Millisecond, 500 * time.Millisecond

// leave takes a node out of service in good order, and removes it.
func leave(ctx context.Context, w *step.Window, m *deploy.Member) error {
	if err := w.Deployment.Drain(ctx, m); err != nil {
		return err
	}
	w.WaitUntil(ctx, w.Elapsed()+lastRequests)
	if err := w.Deployment.Quiesce(ctx, m, *w.Plan()); err != nil {
		return err
	}
	w.WaitUntil(ctx, w.Elapsed()+lastPolls)
	w.Deployment.KeepLog(ctx, m)
	return w.Deployment.Destroy(ctx, m)
}
