package platformtest

import (
	"errors"
	"net"
	"slices"
	"sync"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func (s suite) describe() {
	hosts, err := s.open().Describe(s.Context())
	s.must(err)
	if len(hosts) == 0 || hosts[0].Name == "" {
		s.Errorf("Describe = %+v, want a named host", hosts)
	}
}

func (s suite) checkLeavesNothing() {
	p, run := s.open(), NewRun()
	for _, id := range []node.RunID{"", run} {
		findings := p.Check(s.Context(), id, []node.Demand{{Spec: s.spec("a")}})
		if len(findings) == 0 {
			s.Error("Check found nothing for doctor to print")
		}
		for _, finding := range findings {
			if finding.Severity == platform.Blocker || finding.Topic == "" || finding.Message == "" {
				s.Errorf("Check of one small node: %#v", finding)
			}
		}
	}
	s.wantGone(run)
}

func (s suite) checkRefusesTheImpossible() {
	spec := s.spec("a")
	spec.CPUs, spec.Memory, spec.Disk = 1e6, 1<<60, 1<<60
	huge := node.Demand{Spec: spec, Needs: node.Needs{Memory: 1 << 60, Disk: 1 << 60}}
	findings := s.open().Check(s.Context(), "", []node.Demand{huge})
	for _, topic := range []platform.Topic{platform.CPU, platform.Memory, platform.Disk} {
		if !slices.ContainsFunc(findings, func(f platform.Finding) bool {
			return f.Topic == topic && f.Severity == platform.Blocker && f.Remedy != ""
		}) {
			s.Errorf("no blocker with a remedy on %s among %v", topic, findings)
		}
	}
}

func (s suite) life() {
	p := s.open()
	run, created := s.start(p)
	s.must(p.Lease(s.Context(), run, []node.Spec{s.spec("a")}))
	s.wantAnswer(created, run, "a")
	s.wantAnswer(created, run, "a")
	if host, _, _ := net.SplitHostPort(created.Address(platform.FirstPort + 1)); host == "" {
		s.Error("the node has no address")
	}
	got := created.Describe()
	if got.Name != "a" || got.Role != string(s.site.Node.Role) || got.CPUs != float64(s.site.Node.CPUs) {
		s.Errorf("Describe = %+v, want what was asked for: %+v", got, s.spec("a"))
	}
	if state, err := created.Inspect(s.Context()); err != nil || !state.Running || state.Exit != "" {
		s.Errorf("Inspect of a running node = %+v, %v", state, err)
	}
	if len(s.site.Traces(run)) == 0 {
		s.Error("the site finds no trace of a running node, so it would miss a leak")
	}

	resources := s.list(p, run)
	for _, resource := range resources {
		if resource.Kind == "" || resource.ID == "" {
			s.Errorf("listed %+v, want a kind and an id", resource)
		}
		s.must(p.Destroy(s.Context(), resource))
		s.must(p.Destroy(s.Context(), resource))
	}
	for _, resource := range resources {
		s.must(s.open().Destroy(s.Context(), resource))
	}
	s.wantGone(run)
	if state, err := created.Inspect(s.Context()); err != nil || state.Running || state.Exit == "" {
		s.Errorf("Inspect of a destroyed node = %+v, %v", state, err)
	}
	if conn, err := created.Dial(s.Context()); err == nil {
		conn.Close()
		s.Error("a destroyed node can be dialled")
	}
}

// parallelCreate also adds nodes that the lease did not mention.
func (s suite) parallelCreate() {
	p := s.open()
	run := s.newRun(p)
	s.must(p.Lease(s.Context(), run, []node.Spec{s.spec("a"), s.spec("b")}))
	names := []node.Name{"a", "b", "c", "d"}
	nodes, errs := make([]platform.Node, len(names)), make([]error, len(names))
	var creating sync.WaitGroup
	for i, name := range names {
		creating.Go(func() { nodes[i], errs[i] = p.Create(s.Context(), s.spec(name), s.identity(run, name)) })
	}
	creating.Wait()
	s.must(errors.Join(errs...))
	for i, name := range names {
		s.wantAnswer(nodes[i], run, name)
	}
	s.must(platform.DestroyRun(s.Context(), p, run))
	s.wantGone(run)
}

func (s suite) removeOneNode() {
	p := s.open()
	run, stays := s.start(p)
	before := s.site.Traces(run)
	goes, err := p.Create(s.Context(), s.spec("b"), s.identity(run, "b"))
	s.must(err)
	s.must(goes.Remove(s.Context()))
	if state, err := goes.Inspect(s.Context()); err != nil || state.Running {
		s.Errorf("Inspect of a removed node = %+v, %v", state, err)
	}
	if after := s.site.Traces(run); len(after) != len(before) {
		s.Errorf("the run had %v before the node, and has %v after it", before, after)
	}
	again, err := p.Create(s.Context(), s.spec("b"), s.identity(run, "b"))
	s.must(err)
	s.must(goes.Remove(s.Context()))
	s.Log("the old node b has been removed a second time, which must leave the new node b alone")
	s.wantAnswer(stays, run, "a")
	s.wantAnswer(again, run, "b")
	s.must(platform.DestroyRun(s.Context(), p, run))
	s.wantGone(run)
}

func (s suite) runsApart() {
	first, second := s.open(), s.open()
	firstRun, firstNode := s.start(first)
	secondRun, secondNode := s.start(second)
	s.wantAnswer(firstNode, firstRun, "a")
	before := s.list(second, secondRun)

	s.must(platform.DestroyRun(s.Context(), first, firstRun))
	s.wantGone(firstRun)
	s.wantAnswer(secondNode, secondRun, "a")
	if after := s.list(first, secondRun); !slices.Equal(before, after) {
		s.Errorf("destroying one run changed another from %v to %v", before, after)
	}
}

func (s suite) liveAndDead() {
	controller, cleaner := s.open(), s.open()
	run, _ := s.start(controller)
	wantLive := func(live bool) {
		s.Helper()
		resources := s.list(cleaner, run)
		differs := func(r platform.Resource) bool { return r.Live != live }
		if len(resources) == 0 || slices.ContainsFunc(resources, differs) {
			s.Fatalf("another controller lists %+v, want all with Live = %v", resources, live)
		}
	}
	wantLive(true)
	s.site.Abandon(controller, run)
	wantLive(false)
	s.must(platform.DestroyRun(s.Context(), cleaner, run))
	s.wantGone(run)
}
