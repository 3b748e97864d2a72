//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"tilemark/internal/node"
)

// Platform is this machine.
type Platform struct {
	datastores datastores
	// bind is the address on which agents listen.
	bind   string
	system system
	// proc is where the proc file system describes this machine and our own cgroups.
	proc string
	// manager is nil on a machine without systemd.
	manager manager
	uid     int
	// overSSH is true if a controller on another machine has started us.
	overSSH bool
	// board is where the machine's live runs announce themselves.
	board board
	// processors and cgroups look at the machine once, when they are first needed.
	processors func() (processors, error)
	cgroups    func() cgroups

	mu     sync.Mutex
	leases map[node.RunID]*lease
}

func newPlatform(stores datastores, bind string) *Platform {
	p := &Platform{
		bind:       bind,
		datastores: stores,
		system:     kernel{},
		proc:       "/proc",
		board:      "tilemark",
		leases:     map[node.RunID]*lease{},
	}
	p.processors = sync.OnceValues(func() (processors, error) {
		return readProcessors("/sys", ownCgroups(p.proc).cpu.quota())
	})
	p.uid = os.Geteuid()
	p.manager = findManager("/run", p.uid)
	p.cgroups = sync.OnceValue(p.findCgroups)
	return p
}

// Lease makes the run's folder, locks it, and shares out the CPUs among the
// given nodes. Later calls renew the lease, and place any new nodes.
func (p *Platform) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.leases[run]; held != nil {
		return errors.Join(held.renew(), held.expect(nodes), held.avoidClaimed(), held.restoreAffinities())
	}
	held, err := p.begin(run, nodes)
	if err != nil {
		return fmt.Errorf("start run %s on this machine: %w", run, err)
	}
	p.leases[run] = held
	return held.avoidClaimed()
}

// leaseOf returns the lease that this Platform holds on a run, or nil.
func (p *Platform) leaseOf(run node.RunID) *lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leases[run]
}
