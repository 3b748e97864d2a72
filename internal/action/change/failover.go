package change

import (
	"cmp"
	"context"
	"strings"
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

// failoverSettings is the study's "failover" section.
type failoverSettings struct {
	Node string `study:"node,required"`
	// At is how long after the start of the window. It is nil for a quarter of the window.
	At    *time.Duration `study:"at,max=30d"`
	Evict bool           `study:"evict"`
}

// Failover returns the kind of action that destroys or evicts one node.
func Failover() plan.ActionKind { return plan.ActionKind{Key: "failover", Plan: planFailover} }

// failover is both a plan.Action and a step.Action.
type failover struct {
	change record.Change
	at     *time.Duration
	evict  bool
}

func planFailover(section study.Section, draft *plan.Draft) plan.Action {
	var given *failoverSettings
	section.Decode(&given)
	if given == nil {
		return nil
	}
	if given.Evict && draft.Capabilities != nil && !draft.Capabilities.Evicts {
		section.Key("evict").Faultf("the %s platform cannot evict a node; "+
			"use kubernetes, or remove this to have it destroyed", draft.Study.Platform.Kind)
	}
	if draft.Study.At.Key(elasticKey).Exists() {
		section.Faultf("a study has either elastic or failover; keep one")
		return nil
	}
	u, _, ok := replicated(section, draft, func(t workload.Tier) bool { return t.Leads || t.Opaque })
	if !ok {
		return nil
	}
	f := failover{at: given.At, evict: given.Evict}
	if in, role, found := findNode(section.Key("node"), draft, strings.ToLower(given.Node)); found {
		checkVictim(section, draft, role, given)
		role.Replica, role.LosesOne = given.Evict, true
		role.CPUs = u.Roles[role.Role].CPUs // findNode gave it the CPUs of the scale's first size
		u.Roles[role.Role] = role
		f.change = record.Change{Nodes: role.Count, Destroys: strings.ToLower(given.Node)}
		if severalInstances(draft) {
			f.change.Instance = in.Name()
		}
	}
	// The limits are met again once a whole interval keeps them.
	checkWithinWindow(section.Key("at"), draft, f.after(draft.ShortestWindow()), record.IntervalSeconds*time.Second)
	return f
}

// findNode looks for a name among the nodes that every step has, and reports a fault if it is not there.
func findNode(at study.Section, draft *plan.Draft, name string) (topology.Instance, topology.Role, bool) {
	var names []string
	for _, in := range draft.CommonInstances() {
		for _, slot := range in.Servers {
			if string(slot.Name) == name {
				return in, slot.Role, true
			}
			names = append(names, string(slot.Name))
		}
	}
	if names != nil {
		at.Faultf("there is no node %q%s", name, study.Suggest(name, names))
	}
	return topology.Instance{}, topology.Role{}, false
}

func checkVictim(section study.Section, draft *plan.Draft, role topology.Role, given *failoverSettings) {
	name := strings.ToLower(given.Node)
	checkOwnNodes(section, draft.Units[0], role)
	switch at := section.Key("node"); {
	case role.Tier.Most < 2:
		at.Faultf("%s has no other to take over from it; "+
			"choose an application server, a web server or a balancer", name)
	case role.Count < 2:
		at.Faultf("%s has no other to take over from it; set nodes.%s.count to 2", name, role.Role)
	}
	switch at := section.Key("evict"); {
	case given.Evict && !role.Tier.Leads:
		at.Faultf("only a built-in application server can be evicted, which %s is not", name)
	case given.Evict && severalInstances(draft):
		at.Faultf("a platform replaces only the servers of a lone workload; remove this to have the node destroyed")
	}
}

func (f failover) after(window time.Duration) time.Duration { return *cmp.Or(f.at, new(window/4)) }

// AddTo implements plan.Action.
func (f failover) AddTo(s *step.Step, _ plan.Facts) {
	s.Change = &f.change
	s.Actions = append(s.Actions, f)
}

// Prepare implements step.Action.
func (failover) Prepare(context.Context, *step.Window) error { return nil }

// Run implements step.Action. Recovery counts from the event's start, so no work of ours may delay the failure.
func (f failover) Run(ctx context.Context, w *step.Window) error {
	if !w.WaitUntil(ctx, f.after(w.Plan().Timing.Measure)) {
		return nil
	}
	victim := w.Deployment.Node(node.Name(f.change.Destroys))
	victim.ExpectLoss()
	if f.evict {
		return timed(w, record.Evicted, victim.Spec.Name, func() error { return evict(ctx, w, victim) })
	}
	w.Deployment.KeepLog(ctx, victim)
	return timed(w, record.Destroyed, victim.Spec.Name, func() error { return w.Deployment.Destroy(ctx, victim) })
}

// evict has a server leave in the time that its platform gives it, and the platform's replacement join.
func evict(ctx context.Context, w *step.Window, m *deploy.Member) error {
	if err := m.Capabilities.Evictor.Evict(ctx); err != nil {
		return err
	}
	if err := leave(ctx, w, m); err != nil {
		return err
	}
	return join(ctx, w, m.Spec, m)
}
