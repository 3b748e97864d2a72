//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// lease is a run of which we are the controller.
type lease struct {
	platform *Platform
	run      node.RunID
	system   system
	// home is the run's folder on the first datastore.
	home    string
	journal *journal
	// ending is cancelled when the run's folder is to be destroyed. creating counts the calls of Create under way.
	ending   context.Context
	end      context.CancelFunc
	creating sync.WaitGroup

	mu sync.Mutex
	// labels holds the locked label of each of the run's folders.
	labels  map[string]*os.File
	notices *notices
	tree    *cgroupTree
	layout  layout
	nodes   map[node.Name]*process
}

// begin takes the lease on a new run. It leaves nothing behind if it fails.
func (p *Platform) begin(run node.RunID, specs []node.Spec) (*lease, error) {
	if !runPattern.MatchString(string(run)) {
		return nil, errors.New("a run's id must be 1 to 64 lower-case letters and digits")
	}
	cpus, err := p.processors()
	if err != nil {
		return nil, err
	}
	l := &lease{
		platform: p,
		run:      run,
		system:   p.system,
		home:     folderPath(p.datastores.paths[0], run),
		nodes:    map[node.Name]*process{},
	}
	label, err := makeFolder(p.system, l.home, run)
	if err != nil {
		return nil, err
	}
	l.labels = map[string]*os.File{l.home: label}
	l.ending, l.end = context.WithCancel(context.Background())
	l.notices = p.board.announce(run)
	l.journal = &journal{system: p.system}
	l.tree = &cgroupTree{cgroups: p.cgroups(), system: p.system, journal: l.journal, name: filepath.Base(l.home)}

	l.journal.file, err = p.system.create(filepath.Join(l.home, journalFile))
	if err == nil {
		err = l.tree.open()
	}
	if err == nil {
		l.layout = newLayout(cpus, l.tree.cpu.exists())
		err = l.place(specs)
	}
	if err != nil {
		err = errors.Join(err, l.tree.close())
		l.release()
		return nil, errors.Join(err, removeFolder(context.Background(), l.home, func() {}))
	}
	if !l.layout.quotas {
		go l.govern(l.ending, cpus.topology)
	}
	return l, nil
}

func (l *lease) folder() folder { return folder{path: l.home, run: l.run, live: true} }

// renew touches the labels, for file systems without locks. It fails if one has been removed.
func (l *lease) renew() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for _, label := range l.labels {
		if err := os.Chtimes(label.Name(), now, now); err != nil {
			return fmt.Errorf("renew the lease: %w", err)
		}
	}
	return nil
}

// expect places the nodes that the layout does not have yet.
func (l *lease) expect(specs []node.Spec) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	specs = slices.DeleteFunc(slices.Clone(specs), l.layout.Has)
	if len(specs) == 0 {
		return nil
	}
	return l.place(specs)
}

// place adds nodes to the layout, and claims their CPUs. The caller holds mu.
func (l *lease) place(specs []node.Spec) error {
	if refusals := l.platform.refusals(l.layout, l.layout.Shared(), specs); len(refusals) > 0 {
		return refusal{refusals[0]}
	}
	// Of two runs that start together, the second to claim a CPU chooses again.
	var next placement.Layout
	for range 5 {
		taken := l.notices.taken()
		next = l.layout.With(specs, taken)
		if l.notices.claim(next.Exclusive().Difference(taken)) {
			break
		}
	}
	l.layout.Layout = next
	return nil
}

// Capabilities implements platform.Platform.
func (p *Platform) Capabilities() platform.Capabilities { return platform.Capabilities{Avoid: p.avoid} }

// avoid keeps a run's drivers off the cores of CPUs that another platform has pinned.
func (p *Platform) avoid(run node.RunID, cpus cpuset.CPUSet) error {
	l := p.leaseOf(run)
	if l == nil {
		return fmt.Errorf("run %q has no lease", run)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.layout.Layout = l.layout.Beside(cpus)
	return l.rearrange()
}

// avoidClaimed keeps drivers that were started over ssh off the cores that nodes on this host have claimed. Those nodes
// belong to another process, so they are known only from the board. A run with nodes of its own has placed its drivers.
func (l *lease) avoidClaimed() error {
	if !l.platform.overSSH {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if drivers, nodes := platform.SplitDrivers(l.layout.Specs()); len(drivers) == 0 || len(nodes) > 0 {
		return nil
	}
	l.layout.Layout = l.layout.Beside(l.notices.taken())
	return l.rearrange()
}

// rearrange gives each running node its share of the layout. The caller holds mu.
func (l *lease) rearrange() error {
	table := sync.OnceValue(readProcessTable)
	for name, running := range l.nodes {
		if !l.layout.Has(running.spec) {
			continue
		}
		if err := running.move(l.tree, l.layout.shareOf(running.spec), table); err != nil {
			return fmt.Errorf("move node %s to make room: %w", name, err)
		}
	}
	return nil
}

// restoreAffinities puts nodes and drivers back on their CPUs. Before Linux 6.2, every process loses its affinity when
// some program turns on the cpuset controller above it, as libvirt does for a host's first guest.
func (l *lease) restoreAffinities() (err error) {
	table := sync.OnceValue(readProcessTable)
	for _, running := range l.processes() {
		err = errors.Join(err, running.restoreAffinity(table))
	}
	return err
}

// refusal is a Blocker as an error.
type refusal struct{ finding platform.Finding }

func (r refusal) Error() string { return r.finding.String() }

// folderOn returns the run's folder on a datastore, and makes it if need be. The caller holds mu.
func (l *lease) folderOn(datastore string) (string, error) {
	path := folderPath(datastore, l.run)
	if l.labels[path] != nil {
		return path, nil
	}
	if err := l.journal.add(entry{Folder: path}); err != nil {
		return "", err
	}
	label, err := makeFolder(l.system, path, l.run)
	if err != nil {
		return "", err
	}
	l.labels[path] = label
	return path, nil
}

// processes returns the nodes that have been started, running or not.
func (l *lease) processes() []*process {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]*process, 0, len(l.nodes))
	for _, started := range l.nodes {
		all = append(all, started)
	}
	return all
}

// stopNodes refuses further nodes, waits for those being created, and stops all that match.
func (l *lease) stopNodes(ctx context.Context, match func(*process) bool) error {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.creating.Wait()
	var errs []error
	for _, started := range slices.DeleteFunc(l.processes(), func(p *process) bool { return !match(p) }) {
		errs = append(errs, started.stop(ctx))
	}
	return errors.Join(errs...)
}

// unlock lets go of one of the run's folders.
func (l *lease) unlock(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if label := l.labels[path]; label != nil {
		label.Close()
		delete(l.labels, path)
	}
}

// release lets go of all that shows the run to be live.
func (l *lease) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end()
	l.notices.withdraw()
	l.journal.file.Close()
	for _, label := range l.labels {
		label.Close()
	}
	clear(l.labels)
}
