// Package platformtest is the conformance suite that every platform passes.
package platformtest

import (
	"context"
	"crypto/rand"
	"net"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// Site is somewhere to create nodes, as one test sees it.
type Site struct {
	// Open returns the platform as a new controller would have it. Every side effect
	// that makes something must first call before, and fail with its error, if any.
	Open func(before func() error) platform.Platform
	// Abandon ends a run as the death of its controller would, and returns once its lease has lapsed.
	Abandon func(controller platform.Platform, run node.RunID)
	// Traces returns whatever exists of a run, found without the platform's help.
	Traces func(run node.RunID) []string

	// Node is a small node that the site can hold four of. The suite names it.
	Node node.Spec
	// Identity returns the document for a node, as agent.Keys makes it. It is called again for the same node,
	// and must then return the same. If it is nil, nodes get their run and name alone.
	Identity func(run node.RunID, name node.Name) node.Identity
	// Greet fails unless the agent at the other end is the one with this identity.
	Greet func(conn net.Conn, identity node.Identity) error
}

// Run runs the suite. It calls newSite once for each test.
func Run(t *testing.T, newSite func(t *testing.T) Site) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"Describe", suite.describe},
		{"CheckLeavesNothing", suite.checkLeavesNothing},
		{"CheckRefusesTheImpossible", suite.checkRefusesTheImpossible},
		{"Life", suite.life},
		{"ParallelCreate", suite.parallelCreate},
		{"RemoveOneNode", suite.removeOneNode},
		{"RunsApart", suite.runsApart},
		{"LiveAndDead", suite.liveAndDead},
		{"CancelledBeforeCreate", suite.cancelledBeforeCreate},
		{"CancelledAtEachEffect", suite.cancelledAtEachEffect},
		{"FailedAtEachEffect", suite.failedAtEachEffect},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, newSite(t)}) })
	}
}

// NewRun returns the id of a run that has never existed.
func NewRun() node.RunID { return node.RunID(strings.ToLower(rand.Text()[:12]) + "test") }

// Resources returns what a platform lists of one run.
func Resources(ctx context.Context, p platform.Platform, run node.RunID) ([]platform.Resource, error) {
	all, err := p.List(ctx)
	return slices.DeleteFunc(all, func(r platform.Resource) bool { return r.Run != run }), err
}

// suite is one test at one site.
type suite struct {
	*testing.T
	site Site
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) open() platform.Platform { return s.site.Open(func() error { return nil }) }

func (s suite) spec(name node.Name) node.Spec {
	spec := s.site.Node
	spec.Name = name
	return spec
}

func (s suite) identity(run node.RunID, name node.Name) node.Identity {
	if s.site.Identity == nil {
		return node.Identity{Run: run, Node: name}
	}
	return s.site.Identity(run, name)
}

// newRun returns a run that is destroyed when the test ends, however it does.
func (s suite) newRun(p platform.Platform) node.RunID {
	run := NewRun()
	s.Cleanup(func() {
		ctx := context.WithoutCancel(s.Context())
		if platform.DestroyRun(ctx, p, run) == nil {
			return
		}
		// A controller that was abandoned may be of no more use.
		if err := platform.DestroyRun(ctx, s.open(), run); err != nil {
			s.Errorf("clean up: %v", err)
		}
	})
	return run
}

// start leases a new run and creates the node "a" in it.
func (s suite) start(p platform.Platform) (node.RunID, platform.Node) {
	s.Helper()
	const name = "a"
	run := s.newRun(p)
	s.must(p.Lease(s.Context(), run, []node.Spec{s.spec(name)}))
	created, err := p.Create(s.Context(), s.spec(name), s.identity(run, name))
	s.must(err)
	return run, created
}

func (s suite) list(p platform.Platform, run node.RunID) []platform.Resource {
	s.Helper()
	resources, err := Resources(s.Context(), p, run)
	s.must(err)
	return resources
}

func (s suite) wantAnswer(created platform.Node, run node.RunID, name node.Name) {
	s.Helper()
	conn, err := created.Dial(s.Context())
	s.must(err)
	defer conn.Close()
	s.must(s.site.Greet(conn, s.identity(run, name)))
}

func (s suite) wantGone(run node.RunID) {
	s.Helper()
	if left := s.list(s.open(), run); len(left) > 0 {
		s.Fatalf("List still shows %v", left)
	}
	if left := s.site.Traces(run); len(left) > 0 {
		s.Fatalf("List shows nothing, but these remain: %v", left)
	}
}
