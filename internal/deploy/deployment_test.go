package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"tilemark/internal/agent"
	"tilemark/internal/deploy"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

// stacks returns a step of some instances. Each has a database, and an application server with room for a second.
func stacks(numbers ...int) (topology.Topology, record.StepPlan) {
	roles := map[node.Role]topology.Role{
		"db": {Spec: node.Spec{Role: "db"}, Count: 1, Most: 1},
		"app": {
			Spec: node.Spec{Role: "app"}, Count: 1, Most: 2,
			Tier: workload.Tier{After: []node.Role{"db"}, Leads: true, Most: 2},
		},
	}
	topology.Link(roles)
	wanted, step := topology.Topology{Drivers: 1}, record.StepPlan{Number: 1}
	for _, number := range numbers {
		in := topology.Instance{Agent: agent.Instance{Name: fmt.Sprint("stack-", number)}, Number: number}
		for _, role := range []topology.Role{roles["db"], roles["app"]} {
			for index := range role.Most {
				spec := role.Spec
				spec.Name = node.Name(fmt.Sprintf("%s-%d-%d", role.Role, number, index+1))
				in.Nodes = append(in.Nodes, node.Demand{Spec: spec, Spare: index >= role.Count})
				in.Servers = append(in.Servers, topology.Slot{Name: spec.Name, NodeName: spec.Name, Role: role, Index: index})
			}
		}
		wanted.Instances = append(wanted.Instances, in)
		step.Rules = append(step.Rules, record.Rules{Instance: in.Name()})
	}
	return wanted, step
}

// useAndClose does all that can be done with a deployment, up to the first error, and then closes it.
func useAndClose(ctx context.Context, p *fake.Platform) error {
	d := deploy.New(deploy.NewID(), p, platform.Capabilities{})
	first, step := stacks(1)
	second, nextStep := stacks(2)
	var added *deploy.Member
	var err error
	for _, do := range []func() error{
		func() error { return d.Open(ctx, nil) },
		func() error { return d.Provision(ctx, first, step) },
		func() error { return d.LoadData(ctx, step) },
		func() error { return d.ConnectUsers(ctx, step) },
		func() (err error) {
			added, err = d.Add(ctx, first.Instances[0].Nodes[2].Spec, d.Node("app-1-1"))
			return err
		},
		func() error { return d.StartServing(ctx, added, step) },
		func() error { return d.Drain(ctx, added) },
		func() error { return d.Quiesce(ctx, added, step) },
		func() error { return d.Destroy(ctx, added) },
		func() error {
			_, err := d.Clone(ctx, d.Node("db-1-1"), "db-clone", step)
			return err
		},
		func() error { return d.Audit(ctx, step, &record.Account{Audits: make([]record.Audit, 1)}) },
		func() error { return d.Provision(ctx, second, nextStep) },
	} {
		if err = do(); err != nil {
			break
		}
	}
	_, unclosed := d.Close(ctx)
	return errors.Join(err, unclosed)
}

var errInjected = errors.New("injected")

// disturbAt fails the nth call of a deployment's life, or cancels at it. It returns that call, or "" if there were fewer.
func disturbAt(t *testing.T, n int64, cancelling bool) string {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int64
	var disturbed atomic.Value
	p := &fake.Platform{Before: func(call string) error {
		if calls.Add(1) != n {
			return nil
		}
		disturbed.Store(call)
		if cancelling {
			cancel()
			return nil
		}
		return errInjected
	}}
	defer p.Close()
	err := useAndClose(ctx, p)
	call, _ := disturbed.Load().(string)
	removalFailed := (call == "list" || strings.HasPrefix(call, "destroy")) && errors.Is(err, errInjected)
	if left := p.Left(); len(left) > 0 && !removalFailed {
		t.Errorf("at %q, with the error %v, these were left: %v", call, err, left)
	}
	if call == "" && err != nil {
		t.Errorf("undisturbed, it ended with %v", err)
	}
	return call
}

func TestNothingIsLeftWhicheverCallFailsOrIsCancelled(t *testing.T) {
	for name, cancelling := range map[string]bool{"failure": false, "cancellation": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var n int64
			for more := true; more; {
				n++
				synctest.Test(t, func(t *testing.T) { more = disturbAt(t, n, cancelling) != "" })
			}
			if n < 30 {
				t.Errorf("it made only %d calls", n)
			}
		})
	}
}

func TestInstancesThatAreStillWantedAreKeptAndSeeOnlyTheirOwnPeers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, p := t.Context(), &fake.Platform{}
		d := deploy.New(deploy.NewID(), p, platform.Capabilities{})
		before, step := stacks(1, 2)
		after, nextStep := stacks(2, 3)
		err := errors.Join(d.Open(ctx, nil), d.Provision(ctx, before, step))
		kept := d.Node("app-2-1")
		err = errors.Join(err, d.Provision(ctx, after, nextStep), d.LoadData(ctx, nextStep))
		if d.Node("app-2-1") != kept || kept.Instance != 0 || d.Node("app-1-1") != nil || len(d.Nodes()) != 4 {
			t.Errorf("the nodes are %v", d.Nodes())
		}
		const want = "app-3-1: serve app-3-1 as number 0 with [db-3-1:7001]"
		if !slices.ContainsFunc(p.Log(), func(c fake.Call) bool { return c.Text == want }) {
			t.Errorf("there is no %q among %v", want, p.Log())
		}
		leftovers, unclosed := d.Close(ctx)
		if err != nil || unclosed != nil || leftovers.Logs["app-1-1"] == nil || len(p.Left()) > 0 {
			t.Errorf("%v and %v, with the logs %q; these are left: %v", err, unclosed, leftovers.Logs, p.Left())
		}
	})
}

func TestNodesThatMeetALimitAreCountedAndRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		d := deploy.New(deploy.NewID(), &fake.Platform{Addresses: 3}, platform.Capabilities{})
		wanted, step := stacks(1, 2)
		err := errors.Join(d.Open(ctx, nil), d.Provision(ctx, wanted, step))
		if platform.OnlyLimit(err) == nil || d.NodesAtLimit() != 3 || len(d.Nodes()) != 0 {
			t.Errorf("%v at %d nodes, of which %v remain", err, d.NodesAtLimit(), d.Nodes())
		}
		if _, err := d.Close(ctx); err != nil {
			t.Error(err)
		}
	})
}
