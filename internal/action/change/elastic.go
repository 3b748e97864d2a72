package change

import (
	"context"
	"sync"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

const elasticKey = "elastic"

// resize sets the number of servers, at a time that counts from the start of the window.
type resize struct {
	At    time.Duration `study:"at,required,max=30d"`
	Count int           `study:"count,required,min=1,max=10000"`
}

// cpuRule adds a server when the servers use more than Above of their CPUs, and removes one when the rest would use
// less than Below.
type cpuRule struct {
	Above study.Percent `study:"above,min=1%,max=100%"`
	Below study.Percent `study:"below,max=100%"`
	Every time.Duration `study:"every,min=1s,max=1h"`
	// Most bounds the servers. The fewest are those that the step starts with.
	Most int `study:"max_count,required,min=2,max=10000"`
}

// Elastic returns the kind of action that has application servers join and leave, on a schedule or else by a rule.
func Elastic() plan.ActionKind { return plan.ActionKind{Key: elasticKey, Plan: planElastic} }

// elastic is both a plan.Action and a step.Action.
type elastic struct {
	role node.Role
	// least is how many servers a step starts with.
	least    int
	schedule []resize
	// rule is nil if there is a schedule.
	rule *cpuRule
}

func decodeElastic(s study.Section) elastic {
	var given struct {
		Schedule []resize      `study:"schedule"`
		CPU      study.Section `study:"cpu"`
	}
	s.Decode(&given)
	e := elastic{schedule: given.Schedule}
	if s.Exists() && given.CPU.Exists() == (s.Key("schedule").Len() > 0) {
		s.Faultf("elastic needs either a schedule, such as [{at: 30s, count: 2}], " +
			"or a rule, such as cpu: {max_count: 4}")
	}
	for i := 1; i < len(e.schedule); i++ {
		if e.schedule[i].At <= e.schedule[i-1].At {
			s.Key("schedule").Index(i).Key("at").Faultf("the times of a schedule must rise")
		}
	}
	if given.CPU.Exists() {
		e.rule = &cpuRule{Above: 0.8, Below: 0.5, Every: 5 * time.Second}
		given.CPU.Decode(e.rule)
		if e.rule.Below >= e.rule.Above {
			given.CPU.Faultf(`"below" must be less than "above", or servers would come and go for ever`)
		}
	}
	return e
}

func planElastic(section study.Section, draft *plan.Draft) plan.Action {
	e := decodeElastic(section)
	if !section.Exists() {
		return nil
	}
	u, role, ok := replicated(section, draft, func(t workload.Tier) bool { return t.Leads })
	if !ok {
		return nil
	}
	if severalInstances(draft) {
		section.Faultf("%s resizes one workload's servers, so it cannot go with tiles or scale", section)
		return nil
	}
	if at := section.Key("cpu"); e.rule != nil && plan.CheckCount(at.Key("max_count"), role, e.rule.Most) {
		role.Most = max(role.Count, e.rule.Most)
		if role.CPUs == 0 || role.Most == role.Count {
			at.Faultf(`a rule needs servers with a ceiling on their CPUs, `+
				`and "max_count" above the %d that they start as`, role.Count)
		}
	}
	for i, resize := range e.schedule {
		at := section.Key("schedule").Index(i)
		checkWithinWindow(at.Key("at"), draft, resize.At, 0)
		if plan.CheckCount(at.Key("count"), role, resize.Count) {
			role.Most = max(role.Most, resize.Count)
		}
	}
	checkOwnNodes(section, u, role)
	role.Replica = true
	u.Roles[role.Role] = role
	e.role, e.least = role.Role, role.Count
	return e
}

// AddTo implements plan.Action.
func (e elastic) AddTo(s *step.Step, _ plan.Facts) {
	s.Change = &record.Change{Nodes: e.least}
	s.Actions = append(s.Actions, e)
}

// Prepare implements step.Action.
func (elastic) Prepare(context.Context, *step.Window) error { return nil }

// Run implements step.Action. A change that is under way when the load stops is finished, but no other is begun.
func (e elastic) Run(ctx context.Context, w *step.Window) error {
	if e.rule != nil {
		return e.followRule(ctx, w)
	}
	for _, resize := range e.schedule {
		if !w.WaitUntil(ctx, resize.At) {
			break
		}
		if err := e.resize(ctx, w, resize.Count); err != nil {
			return err
		}
	}
	return nil
}

// resize changes one node at a time. The last to come is the first to go.
func (e elastic) resize(ctx context.Context, w *step.Window, count int) error {
	var planned []node.Spec
	for _, n := range w.Deployment.Instances()[w.Plan().Changing()].Nodes {
		if n.Spec.Role == e.role {
			planned = append(planned, n.Spec)
		}
	}
	for {
		present := w.Deployment.NodesOf(e.role)
		if len(present) == count || !w.WaitUntil(ctx, 0) {
			return nil
		}
		var err error
		if last := present[len(present)-1]; len(present) > count {
			err = timed(w, record.Left, last.Spec.Name, func() error { return leave(ctx, w, last) })
		} else {
			spec := planned[len(present)]
			err = timed(w, record.Joined, spec.Name, func() error { return join(ctx, w, spec, last) })
		}
		if err != nil {
			return err
		}
	}
}

func (e elastic) followRule(ctx context.Context, w *step.Window) error {
	for w.WaitUntil(ctx, 0) {
		present := w.Deployment.NodesOf(e.role)
		busy, known := busyNodes(ctx, w, present, e.rule.Every)
		count := len(present)
		switch {
		case !known:
			continue
		case busy > float64(e.rule.Above)*float64(count) && count < e.rule.Most:
			count++
		case busy < float64(e.rule.Below)*float64(count-1) && count > e.least:
			count--
		}
		if err := e.resize(ctx, w, count); err != nil {
			return err
		}
	}
	return nil
}

// busyNodes watches nodes for a time, and returns how many nodes' worth of CPU they used.
func busyNodes(ctx context.Context, w *step.Window, nodes []*deploy.Member, period time.Duration) (float64, bool) {
	start, end := time.Now(), w.Elapsed()+period
	shares := make([]*float64, len(nodes))
	// Each is watched for the whole period, so none can wait its turn as in deploy.InParallel.
	var sampling sync.WaitGroup
	for i, m := range nodes {
		sampling.Go(func() {
			if usage, sampled := m.Usage(ctx, start, period, w.IsOver()); sampled {
				shares[i] = new(usage.CPUs / float64(m.Spec.CPUs))
			}
		})
	}
	sampling.Wait()
	if !w.WaitUntil(ctx, end) {
		return 0, false
	}
	var sum float64
	for _, share := range shares {
		if share == nil {
			return 0, false
		}
		sum += *share
	}
	return sum, true
}
