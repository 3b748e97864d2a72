//go:build linux

package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"tilemark/internal/node"
)

// cgroupTree is the cgroups that one run makes below our own. All its nodes are
// in one group, so that their weight against the drivers does not grow with their number.
type cgroupTree struct {
	cgroups
	system  system
	journal *journal
	name    string
	// aside is the v2 cgroup into which this process has stepped, if any.
	aside cgroup
}

// nodeCgroups are those of one node. Under v2 they are the same one.
type nodeCgroups struct{ cpu, memory cgroup }

func (c nodeCgroups) distinct() []cgroup {
	var groups []cgroup
	if c.cpu.exists() {
		groups = append(groups, c.cpu)
	}
	if c.memory.exists() && c.memory.dir != c.cpu.dir {
		groups = append(groups, c.memory)
	}
	return groups
}

// switches returns what turns our controllers on ("+") or off ("-") for the children of a v2 cgroup.
func (t *cgroupTree) switches(sign string) string {
	var words []string
	if t.cpu.version == 2 {
		words = append(words, sign+"cpu")
	}
	if t.memory.version == 2 {
		words = append(words, sign+"memory")
	}
	return strings.Join(words, " ")
}

// stepAside moves this process into a child of its v2 cgroup, since a cgroup that holds
// a process cannot give controllers to its children. If that fails, the run does without them.
func (t *cgroupTree) stepAside() error {
	own := t.cpu
	if !own.occupied {
		own = t.memory
	}
	if !own.occupied {
		return nil
	}
	if own.oursAlone() {
		aside := cgroup{t.system, filepath.Join(own.dir, t.name+controllerSuffix), 2}
		if t.make(aside) == nil {
			t.aside = aside
			if aside.admit(os.Getpid()) == nil && t.own().set("cgroup.subtree_control", t.switches("+")) == nil {
				return nil
			}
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
	if off := t.switches("-"); off != "" {
		if err := t.own().set("cgroup.subtree_control", off); err != nil {
			return err
		}
	}
	for word := range strings.FieldsSeq(readText(filepath.Join(t.aside.dir, "cgroup.procs"))) {
		if pid, err := strconv.Atoi(word); err == nil {
			_ = t.own().admit(pid) // it may have ended; the removal shows whether any is left
		}
	}
	if err := unlessGone(t.system.rmdir(t.aside.dir)); err != nil {
		return err
	}
	t.aside = cgroup{}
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
			if err := group.set("cgroup.subtree_control", t.switches("+")); err != nil {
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
