//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
)

// cgroupTree is the cgroups that one run makes, below our own or in a scope. All its nodes are
// in one group, so that their weight against the drivers does not grow with their number.
type cgroupTree struct {
	cgroups
	system  system
	journal *journal
	name    string
	// aside is the v2 cgroup into which this process has stepped, if any, and
	// enabled the controllers that it then turned on in the one that it left.
	aside   cgroup
	enabled []string
	// scope is the run's, if it has one.
	scope *scope
}

// nodeCgroups are those of one node. Under v2 they are the same one.
type nodeCgroups struct {
	cpu, memory cgroup
	// plain holds a node that needs neither of those, in a run that has a scope.
	plain cgroup
}

func (c nodeCgroups) distinct() []cgroup {
	var groups []cgroup
	if c.cpu.exists() {
		groups = append(groups, c.cpu)
	}
	if c.memory.exists() && c.memory.dir != c.cpu.dir {
		groups = append(groups, c.memory)
	}
	if c.plain.exists() {
		groups = append(groups, c.plain)
	}
	return groups
}

// controllers names those of our controllers whose hierarchy matches.
func (c cgroups) controllers(match func(hierarchy) bool) []string {
	var names []string
	if match(c.cpu) {
		names = append(names, "cpu")
	}
	if match(c.memory) {
		names = append(names, "memory")
	}
	return names
}

// open gets the cgroup below which the run's others are made. If the run then fails to begin, close must follow.
func (t *cgroupTree) open() error {
	if t.scopes == nil {
		return t.stepAside()
	}
	started, err := t.scopes.start(t.name)
	if err != nil {
		return fmt.Errorf("get a cgroup from systemd: %w", err)
	}
	t.scope, t.system = started, scopeSystem{t.system, started}
	if t.cpu.exists() {
		t.cpu = started.hierarchy
	}
	if t.memory.exists() {
		t.memory = started.hierarchy
	}
	return t.journal.add(entry{Cgroup: started.dir})
}

// close undoes open.
func (t *cgroupTree) close() error {
	if t.scope != nil {
		return removeScope(context.Background(), t.scope.dir)
	}
	return t.stepBack()
}

// stepAside moves this process and its children into a child of its v2 cgroup, since a cgroup that
// holds a process cannot give controllers to its children. If that fails, the run does without them.
func (t *cgroupTree) stepAside() error {
	wanted := t.controllers(func(h hierarchy) bool { return h.occupied })
	if len(wanted) == 0 {
		return nil
	}
	own := t.cpu
	if !own.occupied {
		own = t.memory
	}
	aside := cgroup{t.system, filepath.Join(own.dir, t.name+controllerSuffix), 2}
	if own.oursAlone() && t.make(aside) == nil {
		t.aside = aside
		moved := aside.admit(os.Getpid()) == nil && moveMembers(own.dir, aside) == nil
		if moved && t.own().delegate("+", wanted) == nil {
			t.enabled = wanted
			return nil
		}
	}
	if t.cpu.occupied {
		t.cpu = hierarchy{}
	}
	if t.memory.occupied {
		t.memory = hierarchy{}
	}
	return t.stepBack()
}

func (t *cgroupTree) own() cgroup { return cgroup{t.system, filepath.Dir(t.aside.dir), 2} }

// stepBack leaves our own cgroup as stepAside found it. The run's other cgroups must be gone.
func (t *cgroupTree) stepBack() error {
	if !t.aside.exists() {
		return nil
	}
	if len(t.enabled) > 0 {
		if err := t.own().delegate("-", t.enabled); err != nil {
			return err
		}
		t.enabled = nil
	}
	if err := moveMembers(t.aside.dir, t.own()); err != nil {
		return err
	}
	if err := unlessGone(t.system.rmdir(t.aside.dir)); err != nil {
		return err
	}
	t.aside = cgroup{}
	return nil
}

// moveMembers moves all processes out of a cgroup.
func moveMembers(from string, to cgroup) error {
	for _, pid := range members(from) {
		if err := to.admit(pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

func (t *cgroupTree) make(g cgroup) error {
	if err := t.journal.add(entry{Cgroup: g.dir}); err != nil {
		return err
	}
	return t.system.mkdir(g.dir, 0o755)
}

func (t *cgroupTree) group(h hierarchy, role node.Role) cgroup {
	name := t.name
	if role == node.Driver {
		name += driversSuffix
	}
	return cgroup{t.system, filepath.Join(h.dir, name), h.version}
}

// plan names the cgroups that a node needs and can have.
func (t *cgroupTree) plan(spec node.Spec) nodeCgroups {
	leaf := func(h hierarchy) cgroup {
		// The prefix keeps a node named "tasks" apart from the control file.
		return cgroup{t.system, filepath.Join(t.group(h, spec.Role).dir, "node-"+string(spec.Name)), h.version}
	}
	var groups nodeCgroups
	if t.cpu.exists() && (spec.CPUs > 0 || spec.Role != node.Driver) {
		groups.cpu = leaf(t.cpu)
	}
	if t.memory.exists() && spec.Memory > 0 {
		groups.memory = leaf(t.memory)
	}
	// Every node needs a cgroup in the scope. Outside it, a node would escape the scope's limits,
	// and priorities would not hold between it and the others.
	if t.scope != nil && len(groups.distinct()) == 0 {
		groups.plain = leaf(t.scope.hierarchy)
	}
	return groups
}

// create makes a node's cgroups, and the groups above them.
func (t *cgroupTree) create(groups nodeCgroups) error {
	for _, leaf := range groups.distinct() {
		group := cgroup{t.system, filepath.Dir(leaf.dir), leaf.version}
		if _, err := os.Stat(group.dir); errors.Is(err, fs.ErrNotExist) {
			if err := t.make(group); err != nil {
				return err
			}
		}
		if group.version == 2 {
			if err := group.delegate("+", t.controllers(func(h hierarchy) bool { return h.version == 2 })); err != nil {
				return err
			}
		}
		if err := t.make(leaf); err != nil {
			return err
		}
	}
	return nil
}

// limit sets a node's quota, and the weight of its group.
func (t *cgroupTree) limit(groups nodeCgroups, role node.Role, s share) error {
	if !groups.cpu.exists() {
		return nil
	}
	if s.quota > 0 {
		if err := groups.cpu.setQuota(s.quota); err != nil {
			return err
		}
	}
	return t.group(t.cpu, role).setWeight(s.yields)
}

func (c nodeCgroups) remove(ctx context.Context) error {
	var errs []error
	for _, g := range c.distinct() {
		errs = append(errs, removeCgroup(ctx, g.system, g.dir))
	}
	return errors.Join(errs...)
}
