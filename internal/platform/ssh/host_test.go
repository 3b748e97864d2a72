package ssh

import (
	"context"
	"net/http"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// crowding is a platform whose nodes are pinned until there are three.
type crowding struct {
	platform.Platform
	count int
}

type crowdedNode struct {
	platform.Node
	name string
	host *crowding
}

func (c *crowding) Create(_ context.Context, spec node.Spec, _ node.Identity) (platform.Node, error) {
	c.count++
	return crowdedNode{name: string(spec.Name), host: c}, nil
}

func (n crowdedNode) Describe() record.Node {
	return record.Node{Name: n.name, Pinned: n.host.count < 3, Yields: n.host.count >= 3}
}

func TestAHostSendsOnlyTheDescriptionsThatHaveChanged(t *testing.T) {
	h := &host{Platform: &crowding{}, ports: newHostPorts(PortRange{}, "127.0.0.1")}
	m := &machine{client: &http.Client{Transport: direct{h.routes()}}}
	create := func(name node.Name) platform.Node {
		created, err := m.Create(t.Context(), node.Spec{Name: name}, node.Identity{})
		if err != nil {
			t.Fatal(err)
		}
		return created
	}
	first := create("a")
	create("b")
	if !first.Describe().Pinned {
		t.Errorf("the first node of two is %+v", first.Describe())
	}
	// The controller never gets the reply for the node that moves the others.
	if _, err := h.create(t.Context(), createRequest{Spec: node.Spec{Name: "c"}, Known: 2}); err != nil {
		t.Fatal(err)
	}
	last := create("d")
	if a, d := first.Describe(), last.Describe(); a.Name != "a" || a.Pinned || d.Name != "d" {
		t.Errorf("the first and last nodes of four are %+v and %+v", a, d)
	}
	reply, err := h.create(t.Context(), createRequest{Spec: node.Spec{Name: "e"}, Known: len(m.nodes)})
	if err != nil || len(reply.Changed) != 1 {
		t.Errorf("a node that moves no other gave %+v, %v", reply, err)
	}
}
