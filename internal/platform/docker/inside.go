package docker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/moby/moby/client"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// Keys makes the identity of an engine, and the TLS settings of the only client that it obeys.
type Keys func(run node.RunID, name node.Name) (node.Identity, *tls.Config, error)

// engineMemory is what an engine adds to a node.
const engineMemory = 256 * node.MiB

// imageSize is the most that a node's image takes in its engine.
func imageSize(spec node.Spec) node.Bytes {
	if spec.Flavour != "" || spec.Image.Name != "" {
		return 4 * node.GiB
	}
	return 256 * node.MiB
}

// inside runs containers in another platform's nodes. Everything that it makes lies within those nodes, so the other
// platform keeps the leases.
type inside struct {
	platform.Platform
	settings Settings
	keys     Keys
}

func openInside(
	section study.Section, s Settings, nodes []study.NodeSettings, keys Keys, kinds []platform.Kind,
) platform.Platform {
	for _, key := range []string{"hosts", "addresses", "pin", "image", "mounts"} {
		if at := section.Key(key); at.Exists() {
			at.Faultf("%s cannot go with platform.inside, whose nodes have the engines; set it there", at)
		}
	}
	choice := s.Inside.ChoiceLike("libvirt")
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
		if kind.Name == choice.Kind {
			return inside{kind.Open(choice.Settings, nodes), s, keys}
		}
	}
	s.Inside.Key("kind").Faultf("containers cannot run inside %q%s", choice.Kind, study.Suggest(choice.Kind, names))
	return platform.Join(nil)
}

// outerSpec returns the node that holds a container.
func outerSpec(spec node.Spec) node.Spec {
	if spec.Memory > 0 {
		spec.Memory += engineMemory
	}
	if spec.Disk > 0 {
		spec.Disk += imageSize(spec)
	}
	spec.CPUs, spec.Flavour = node.CPUs(platform.CeilCPUs(spec.CPUs)), ""
	spec.Image = node.Image{}
	return spec
}

func (i inside) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	outer := make([]node.Demand, len(demands))
	for n, d := range demands {
		outer[n] = d
		outer[n].Spec, outer[n].Programs = outerSpec(d.Spec), nil
		outer[n].Needs = d.Needs.Plus(node.Needs{Memory: engineMemory, Disk: imageSize(d.Spec)})
	}
	return append(i.Platform.Check(ctx, run, outer), i.settings.checkAppliance(demands)...)
}

func outerSpecs(nodes []node.Spec) []node.Spec {
	outer := make([]node.Spec, len(nodes))
	for n, spec := range nodes {
		outer[n] = outerSpec(spec)
	}
	return outer
}

func (i inside) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	return i.Platform.Lease(ctx, run, outerSpecs(nodes))
}

// Capabilities returns the outer platform's, except that a container cannot hold another engine.
func (i inside) Capabilities() platform.Capabilities {
	c := i.Platform.Capabilities()
	c.CreateEngine, c.Images = nil, true
	if pinBeside := c.PinBeside; pinBeside != nil {
		c.PinBeside = func(ctx context.Context, run node.RunID, nodes []node.Spec) (cpuset.CPUSet, error) {
			return pinBeside(ctx, run, outerSpecs(nodes))
		}
	}
	return c
}

func (i inside) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	engineIdentity, secure, err := i.keys(identity.Run, spec.Name)
	if err != nil {
		return nil, err
	}
	outer, err := i.Platform.Capabilities().CreateEngine(ctx, outerSpec(spec), engineIdentity)
	if err != nil {
		return nil, err
	}
	e := newEngine(i.settings, payload.Own, nil, client.WithHost("tcp://"+string(spec.Name)),
		client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := outer.Dial(ctx)
			if err != nil {
				return nil, err
			}
			return tls.Client(conn, secure), nil
		}))
	e.address, _, _ = net.SplitHostPort(outer.Address(platform.FirstPort)) // it is HOST:PORT
	e.borrows = true
	var inner platform.Node
	// An engine listens before it is ready, and is slow to start in an emulated guest.
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// If it never answers, Lease says why.
	_ = platform.Poll(starting, time.Second, func() (bool, error) {
		_, err := e.info(starting)
		return err == nil, nil
	})
	err = e.Lease(ctx, identity.Run, nil)
	if err == nil {
		l, _ := e.leases.Find(identity.Run)
		l.release() // nobody else looks at this engine, so its keeper can go
		inner, err = e.Create(ctx, spec, identity)
	}
	if err != nil {
		return nil, errors.Join(err, outer.Remove(ctx))
	}
	return nested{inner, outer}, nil
}

// nested is a container, and the node that it runs in.
type nested struct {
	platform.Node
	outer platform.Node
}

func (n nested) Describe() record.Node {
	described, outer := n.Node.Describe(), n.outer.Describe()
	described.Host, described.Held = outer.Host, described.Held+", in: "+outer.Held
	described.Emulated, described.Pinned, described.Simulated = outer.Emulated, outer.Pinned, outer.Simulated
	described.Placement, described.Settings = outer.Placement, outer.Settings
	return described
}

func (n nested) Inspect(ctx context.Context) (platform.State, error) {
	if state, err := n.outer.Inspect(ctx); err != nil || !state.Running {
		return state, err
	}
	return n.Node.Inspect(ctx)
}

func (n nested) Remove(ctx context.Context) error { return n.outer.Remove(ctx) }

// Capabilities returns the outer node's, since that is what moves and what the host sees.
func (n nested) Capabilities() platform.NodeCapabilities { return n.outer.Capabilities() }
