// Package deploy brings a topology about on a platform: nodes, the servers in them, and drivers.
// A deployment outlives its steps, and several can stand at once.
package deploy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/topology"
)

// Deployment is the nodes and drivers of one repeat. Under load, its methods may be called concurrently.
type Deployment struct {
	// ID labels all that it creates, and Secret is known to its nodes and drivers alone.
	ID     node.RunID
	Secret string
	// Capabilities are those of the platform under test.
	Capabilities platform.Capabilities
	// Unsettled is true while the user's own service has not recovered from an earlier step.
	Unsettled bool

	platform  platform.Platform
	authority *agent.Authority
	// stopLease ends the renewal of the lease, and waits for that.
	stopLease func()
	// topology is that of the present step, and dataSize the disk space that all of its nodes need.
	topology topology.Topology
	dataSize node.Bytes
	// unsupported is nil until the platform has been asked.
	unsupported map[record.InfraKind]string

	mu      sync.Mutex
	nodes   []*Member
	servers []*server
	// byInstance indexes nodes and servers by the name of their instance, so that a call to one server costs the same
	// however many instances there are.
	byInstance map[string]instanceMembers
	// drivers are in service. A lost one is replaced, and moves to lostDrivers.
	drivers, lostDrivers []*Member
	// nodesAtLimit is how many nodes there were when provisioning met a limit of the setup, or else 0.
	nodesAtLimit int
	leftovers    Leftovers
	// versions holds the version of each service that has been started.
	versions map[string]string
}

// instanceMembers is the nodes and servers of one instance. Its slices are replaced, and never changed.
type instanceMembers struct {
	nodes   []*Member
	servers []*server
}

// Leftovers is what is kept of nodes that have gone.
type Leftovers struct {
	Logs map[node.Name][]byte
	// Files holds what services left, such as their configuration and statistics.
	Files map[File][]byte
}

// File names a file that a server left.
type File struct {
	Server node.Name
	Name   string
}

// NewID returns an ID that no deployment has had.
func NewID() node.RunID { return node.RunID(strings.ToLower(rand.Text()[:10])) }

// New returns an empty deployment. The platform holds both nodes and drivers.
func New(id node.RunID, p platform.Platform, capabilities platform.Capabilities) *Deployment {
	return &Deployment{
		ID: id, Secret: rand.Text(), Capabilities: capabilities,
		platform: p, stopLease: func() {}, versions: map[string]string{},
		leftovers: Leftovers{Logs: map[node.Name][]byte{}, Files: map[File][]byte{}},
	}
}

// Open makes the run's keys and takes its lease, for the nodes that will be created first.
// Whether or not it succeeds, Close must follow.
func (d *Deployment) Open(ctx context.Context, first []node.Spec) error {
	var err error
	d.authority, err = agent.NewAuthority(d.ID)
	if err != nil {
		return err
	}
	if err := d.platform.Lease(ctx, d.ID, first); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() { d.renewLease(ctx) })
	d.stopLease = func() {
		cancel()
		renewing.Wait()
	}
	return nil
}

func (d *Deployment) renewLease(ctx context.Context) {
	for tick := time.Tick(platform.LeaseTerm / 4); ; {
		select {
		case <-tick:
			// Three more tries come before the lease runs out, and a platform that is gone fails other calls.
			ctx, cancel := context.WithTimeout(ctx, platform.LeaseTerm/8)
			_ = d.platform.Lease(ctx, d.ID, nil)
			cancel()
		case <-ctx.Done():
			return
		}
	}
}

// Close stops the servers, keeps the logs, and destroys all that was created, even after ctx has ended.
func (d *Deployment) Close(ctx context.Context) (Leftovers, error) {
	err := d.stopServers(ctx, d.allServers())
	d.keepLogs(ctx, d.Members())
	return d.leftovers, errors.Join(err, d.destroyAll(ctx))
}

func (d *Deployment) destroyAll(ctx context.Context) error {
	members := d.Members()
	patience := 5*time.Minute + time.Duration(len(members))*10*time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_ = abandonableDo(ctx, func() error { // a platform that hangs here fails the calls below too
		d.stopLease()
		return nil
	})
	for _, m := range members {
		m.Agent.Close()
	}
	resources, unlisted := abandonable(ctx, func() ([]platform.Resource, error) { return d.platform.List(ctx) })
	if unlisted != nil {
		unlisted = fmt.Errorf("could not look for what is left of run %s: %w", d.ID, unlisted)
	}
	own := slices.DeleteFunc(resources, func(r platform.Resource) bool { return r.Run != d.ID })
	err := abandonableDo(ctx, func() error {
		_, err := platform.DestroyAll(ctx, d.platform, own)
		return err
	})
	if errors.Is(err, errAbandoned) {
		err = fmt.Errorf("removing what is left of run %s: %w", d.ID, err)
	}
	return errors.Join(unlisted, err)
}

// Instances returns the instances of the present step.
func (d *Deployment) Instances() []topology.Instance { return d.topology.Instances }

func (d *Deployment) setTopology(t topology.Topology) {
	d.topology = t
	d.dataSize = 0
	for _, in := range t.Instances {
		for _, n := range in.Nodes {
			d.dataSize += n.Needs.Disk
		}
	}
}

// reindex must follow every change to the nodes or servers, while the lock is still held.
func (d *Deployment) reindex() {
	d.byInstance = map[string]instanceMembers{}
	for _, m := range d.nodes {
		members := d.byInstance[m.owner]
		members.nodes = append(members.nodes, m)
		d.byInstance[m.owner] = members
	}
	for _, s := range d.servers {
		members := d.byInstance[s.owner]
		members.servers = append(members.servers, s)
		d.byInstance[s.owner] = members
	}
}

// instanceOf returns the nodes and servers of a node's instance.
func (d *Deployment) instanceOf(m *Member) instanceMembers {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byInstance[m.owner]
}

// Nodes returns the nodes that exist, the earliest first.
func (d *Deployment) Nodes() []*Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.nodes)
}

// Node returns the node of a name, or nil.
func (d *Deployment) Node(name node.Name) *Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.nodes {
		if m.Spec.Name == name {
			return m
		}
	}
	return nil
}

// NodesOf returns a role's nodes, by instance and then the earliest first.
func (d *Deployment) NodesOf(role node.Role) []*Member {
	nodes := slices.DeleteFunc(d.Nodes(), func(m *Member) bool { return m.Spec.Role != role })
	slices.SortStableFunc(nodes, func(a, b *Member) int { return a.Instance - b.Instance })
	return nodes
}

// Drivers returns the drivers that are in service.
func (d *Deployment) Drivers() []*Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.drivers)
}

// Members returns the nodes, and all drivers that there have been.
func (d *Deployment) Members() []*Member {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Concat(d.nodes, d.lostDrivers, d.drivers)
}

// Versions returns the versions of the services that have been started.
func (d *Deployment) Versions() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.versions)
}

// UnsupportedOps returns the infrastructure operations that the platform cannot do, each with the reason.
// It asks the platform only once.
func (d *Deployment) UnsupportedOps(ctx context.Context) map[record.InfraKind]string {
	if d.unsupported == nil {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		d.unsupported = map[record.InfraKind]string{}
		maps.Copy(d.unsupported, d.Capabilities.UnsupportedOps(ctx, d.ID))
	}
	return d.unsupported
}
