// Package fake is a platform for tests. Its nodes are scripted agents in this process, which are reached through pipes,
// so that a whole run takes milliseconds in the simulated time of testing/synctest. It logs every call, and a test can
// fail any one of them.
package fake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// CreateTime is how long a node takes to start.
const CreateTime = time.Second

// Platform is a cluster of two hosts. Set its fields before it is used.
type Platform struct {
	// Capacity is the users, or the rate, of all instances together beyond which every reply is late. 0 is no limit.
	Capacity float64
	// Room is the most nodes that Check allows, and Addresses the most that Create does.
	// Drivers do not count, and 0 is no limit.
	Room, Addresses int
	// Virtual makes its nodes guests, which it can migrate, clone, evict and meter.
	Virtual bool
	// Tunable lets its hosts take orders for their power settings.
	Tunable bool
	// Exclusive is what it needs to itself, and Lossy makes the first audit find a write missing.
	Exclusive string
	Lossy     bool
	// ColdFor is how long its nodes are slow at the start of each short turn.
	ColdFor time.Duration
	// Runaway makes its drivers go on for ever.
	Runaway bool
	// Secret is put in the names of its hosts, and in all that its nodes say.
	Secret string
	// Before is called before each call of the platform or of an agent, as the log names it. Its error fails the call.
	Before func(call string) error

	mu     sync.Mutex
	began  time.Time
	log    []Call
	leases map[node.RunID]bool
	nodes  map[resource]*Node
	// loads holds what each instance is driven at in each step, and losses when each instance last lost a node.
	loads  map[int]map[string]float64
	losses map[string]time.Time
}

type resource struct {
	run  node.RunID
	name node.Name
}

// Call is one entry of the log.
type Call struct {
	// At counts from the first call.
	At   time.Duration
	Text string
}

var hostNames = []string{"host-a", "host-b"}

// Kind returns the kind "fake". Opening it again gives the same platform.
func (p *Platform) Kind() platform.Kind {
	return platform.Kind{Name: "fake", Open: func(section study.Section, _ []study.NodeSettings) platform.Platform {
		section.Decode(&struct{}{})
		return p
	}}
}

// call logs a call, and returns the error with which the test fails it.
func (p *Platform) call(ctx context.Context, format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	p.mu.Lock()
	if p.began.IsZero() {
		p.began = time.Now()
		p.leases, p.nodes = map[node.RunID]bool{}, map[resource]*Node{}
		p.loads, p.losses = map[int]map[string]float64{}, map[string]time.Time{}
	}
	p.log = append(p.log, Call{At: time.Since(p.began), Text: text})
	p.mu.Unlock()
	if p.Before != nil {
		if err := p.Before(text); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Log returns all calls so far.
func (p *Platform) Log() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

// Left returns the leases and nodes that exist.
func (p *Platform) Left() []platform.Resource {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []platform.Resource
	for key := range p.nodes {
		all = append(all, platform.Resource{
			Run: key.run, Kind: "node", ID: string(key.name), Live: true, Independent: true,
		})
	}
	for _, run := range slices.Sorted(maps.Keys(p.leases)) {
		all = append(all, platform.Resource{Run: run, Kind: "lease", Live: true})
	}
	return all
}

// Close stops the agents of any nodes that are left, so that a test can end.
func (p *Platform) Close() {
	for _, r := range p.Left() {
		p.forget(r)
	}
}

// Check implements platform.Platform.
func (p *Platform) Check(ctx context.Context, _ node.RunID, demands []node.Demand) []platform.Finding {
	nodes := 0
	for _, demand := range demands {
		if demand.Spec.Role != node.Driver {
			nodes++
		}
	}
	if err := p.call(ctx, "check %d nodes", nodes); err != nil {
		return []platform.Finding{platform.Block(platform.System, err.Error(), "")}
	}
	if p.Room > 0 && nodes > p.Room {
		message := fmt.Sprintf("%d nodes do not fit.", nodes)
		return []platform.Finding{platform.Block(platform.Memory, message, "Add memory.")}
	}
	return nil
}

// Lease implements platform.Platform.
func (p *Platform) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	text := "renew"
	if len(nodes) > 0 {
		text = fmt.Sprintf("lease %d nodes", len(nodes))
	}
	if err := p.call(ctx, "%s", text); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leases[run] = true
	return nil
}

// hostOf deals nodes to the hosts by their names alone, so that the order of concurrent calls does not matter.
func hostOf(name node.Name) int {
	sum := 0
	for _, b := range []byte(name) {
		sum += int(b)
	}
	return sum % len(hostNames)
}

// Create implements platform.Platform. Like a real one, it leaves a node to be listed even if it fails.
func (p *Platform) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	if err := p.call(ctx, "create %s with %v", spec.Name, spec.CPUs); err != nil {
		return nil, err
	}
	created, err := p.add(spec, identity)
	if err != nil {
		return nil, err
	}
	select {
	case <-time.After(CreateTime):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p.Virtual && spec.Role != node.Driver {
		return guest{created}, nil
	}
	return created, nil
}

func (p *Platform) add(spec node.Spec, identity node.Identity) (*Node, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := resource{identity.Run, spec.Name}
	switch {
	case !p.leases[identity.Run]:
		return nil, errors.New("the run has no lease")
	case p.nodes[key] != nil:
		return nil, errors.New("a node of that name exists")
	case p.Addresses > 0 && spec.Role != node.Driver && p.addressesInUse() >= p.Addresses:
		return nil, platform.Exhausted(platform.Addresses, errors.New("the network has no address left"))
	}
	created, err := newNode(p, spec, identity)
	if err == nil {
		p.nodes[key] = created
	}
	return created, err
}

func (p *Platform) addressesInUse() (used int) {
	for _, n := range p.nodes {
		if n.spec.Role != node.Driver {
			used++
		}
	}
	return used
}

// List implements platform.Platform.
func (p *Platform) List(ctx context.Context) ([]platform.Resource, error) {
	if err := p.call(ctx, "list"); err != nil {
		return nil, err
	}
	return p.Left(), nil
}

// Destroy implements platform.Platform.
func (p *Platform) Destroy(ctx context.Context, r platform.Resource) error {
	if err := p.call(ctx, "destroy %s %s", r.Kind, r.ID); err != nil {
		return err
	}
	p.forget(r)
	return nil
}

func (p *Platform) forget(r platform.Resource) {
	p.mu.Lock()
	key := resource{r.Run, node.Name(r.ID)}
	n := p.nodes[key]
	delete(p.nodes, key)
	if r.Kind == "lease" {
		delete(p.leases, r.Run)
	}
	p.mu.Unlock()
	if n != nil {
		n.stop("was removed")
	}
}

// Describe implements platform.Platform.
func (p *Platform) Describe(ctx context.Context) ([]record.Host, error) {
	if err := p.call(ctx, "describe"); err != nil {
		return nil, err
	}
	var hosts []record.Host
	for _, name := range hostNames {
		hosts = append(hosts, record.Host{
			Name: name + p.Secret, CPUs: 8, Memory: int64(64 * node.GiB), CPUModel: "Fake", Kernel: "Fake 1",
		})
	}
	return hosts, nil
}

// Kill ends every node of a name without warning, as a crash would.
func (p *Platform) Kill(name node.Name) {
	p.mu.Lock()
	nodes := slices.Collect(maps.Values(p.nodes))
	p.mu.Unlock()
	for _, n := range nodes {
		if n.spec.Name == name {
			n.stop("was killed by SIGKILL")
		}
	}
}

// Stall fails an instance's operations for a few seconds, as the loss of a node does.
func (p *Platform) Stall(instance string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.losses[instance] = time.Now()
}
