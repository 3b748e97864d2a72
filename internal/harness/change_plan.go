package harness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// planChange checks that a workload's servers can come and go as the study says.
func (p *Plan) planChange(u *unit) {
	elastic, failover := p.Study.Elastic, p.Study.Failover
	var at study.Section
	switch {
	case elastic != nil && failover != nil:
		failover.At.Faultf("a study has either elastic or failover; keep one")
		return
	case elastic != nil:
		at = elastic.At
	case failover != nil:
		at = failover.At
	default:
		return
	}
	_, plain := u.definition.(workload.Workload)
	replicated := slices.IndexFunc(u.description.Nodes, func(n node.Spec) bool { return u.roles[n.Role].tier.Leads && u.roles[n.Role].tier.Most > 1 })
	switch {
	case !plain || replicated < 0:
		at.Faultf("%s needs a workload that can have several application servers, such as {kind: auction, stack: full}", at)
	case p.Search != nil || len(p.Study.Scale.Sizes) > 0:
		at.Faultf("%s needs a fixed load or a path, and no search or scale", at)
	case elastic != nil:
		p.planElastic(u, u.description.Nodes[replicated].Role)
	default:
		p.planFailover(u)
	}
}

func (p *Plan) planElastic(u *unit, application node.Role) {
	e, r := p.Study.Elastic, u.roles[application]
	if e.Rule != nil && r.checkCount(e.At.Key("cpu").Key("max_count"), e.Rule.Most) {
		if r.most = max(r.count, e.Rule.Most); r.CPUs == 0 || r.most == r.count {
			e.At.Key("cpu").Faultf(`a rule needs servers with a ceiling on their CPUs, and "max_count" above the %d that they start as`, r.count)
		}
	}
	for i, resize := range e.Schedule {
		at := e.At.Key("schedule").Index(i)
		if p.checkWithinWindow(at.Key("at"), resize.At, 0); r.checkCount(at.Key("count"), resize.Count) {
			r.most = max(r.most, resize.Count)
		}
	}
	u.checkOwnNodes(e.At, r)
	r.Replica = true
	u.roles[application], p.changing, p.change = r, application, &record.Change{Nodes: r.count}
}

// checkOwnNodes refuses a role whose nodes hold more or less than its servers.
func (u *unit) checkOwnNodes(at study.Section, r role) {
	for _, other := range u.roles {
		if other.with == r.Role || r.with != "" {
			at.Faultf(`%s needs the servers of %q to have nodes to themselves; remove "with"`, at, r.Role)
			return
		}
	}
}

func (p *Plan) checkWithinWindow(at study.Section, after, room time.Duration) {
	if window := p.Study.Timing.Measure; after+room >= window {
		at.Faultf("%s counts from the start of the window, which is %v, and must be under %v; raise timing.measure", at, window, max(0, window-room))
	}
}

func (p *Plan) planFailover(u *unit) {
	f := p.Study.Failover
	// The limits are met again once a whole interval keeps them.
	p.checkWithinWindow(f.At.Key("at"), p.failoverAt(), record.IntervalSeconds*time.Second)
	var names []string
	for _, spec := range u.description.Nodes {
		r := u.roles[spec.Role]
		for n := 1; n <= r.count; n++ {
			name := fmt.Sprintf("%s-%d", r.Role, n)
			if names = append(names, name); name != string(f.Node) {
				continue
			}
			if u.checkOwnNodes(f.At, r); r.tier.Most < 2 {
				f.At.Key("node").Faultf("%s has no other to take over from it; choose an application server, a web server or a balancer", name)
			} else if r.count < 2 {
				f.At.Key("node").Faultf("%s has no other to take over from it; set nodes.%s.count to 2", name, r.Role)
			}
			if r.Replica = f.Evict; f.Evict && !r.tier.Leads {
				f.At.Key("evict").Faultf("only an application server can be evicted, which %s is not", name)
			}
			r.loses = true
			u.roles[r.Role] = r
			p.changing, p.change = r.Role, &record.Change{Nodes: r.count, Destroys: name}
			return
		}
	}
	f.At.Key("node").Faultf("there is no node %q%s", f.Node, study.Suggest(string(f.Node), names))
}

func (p *Plan) failoverAt() time.Duration {
	return *cmp.Or(p.Study.Failover.After, new(p.Study.Timing.Measure/4))
}
