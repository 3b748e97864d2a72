package vsphere

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
)

// Delete implements vm.Hypervisor.
func (c *cluster) Delete(ctx context.Context, r platform.Resource) error {
	v, _, err := c.open(ctx)
	if err != nil {
		return err
	}
	vm, err := read[mo.VirtualMachine](ctx, v, refOf(r.ID), "name", "config.extraConfig")
	if err != nil {
		return unlessGone(err)
	}
	l, ours := labelOf(vm)
	if !ours || l.Run != r.Run {
		return fmt.Errorf("%s does not have the label of run %s", vm.Name, r.Run)
	}
	// A record stays for as long as a change that it lists.
	for _, p := range l.Policies {
		if r.Kind == kindRecord || p.Name == r.Host {
			err = errors.Join(err, v.putBack(ctx, p))
		}
	}
	if err != nil || r.Kind == kindPolicy {
		return err
	}
	if r.Kind == kindTemplate {
		if err := c.removeLateClones(ctx, v, owned{l, vm.Self}); err != nil {
			return err
		}
	}
	return c.remove(ctx, v, vm.Self)
}

// removeLateClones removes the clones that vCenter went on making after their controller had ended,
// and that List could not yet show.
func (c *cluster) removeLateClones(ctx context.Context, v *vcenter, template owned) error {
	if err := v.settle(ctx, template.ref); err != nil {
		return unlessGone(err)
	}
	_, all, err := c.listOwned(ctx)
	for _, o := range all {
		if o.Run == template.Run && o.Kind == kindVM {
			err = errors.Join(err, c.remove(ctx, v, o.ref))
		}
	}
	return err
}

// settle ends the tasks that are under way on a VM.
func (v *vcenter) settle(ctx context.Context, at ref) error {
	return watch(ctx, func() (bool, error) {
		vm, err := read[mo.VirtualMachine](ctx, v, at, "recentTask")
		if err != nil {
			return false, err
		}
		tasks, err := readAll[mo.Task](ctx, v, vm.RecentTask, "info.state")
		for _, t := range tasks {
			if underWay(t) {
				_, failed := v.abandon(ctx, t.Self)
				err = errors.Join(err, failed)
			}
		}
		return err == nil, unlessGone(err) // a task that has just been forgotten spoils the reading of the others
	})
}

// remove powers a VM off, and deletes it with its files.
func (c *cluster) remove(ctx context.Context, v *vcenter, at ref) error {
	err := unlessGone(c.inSlot(ctx, func() error {
		if err := v.settle(ctx, at); err != nil {
			return err
		}
		state, err := read[mo.VirtualMachine](ctx, v, at, "runtime.powerState")
		if err != nil {
			return err
		}
		vm := object.NewVirtualMachine(v.Client, at)
		if state.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn {
			_, err := c.perform(ctx, v, "powering it off", vm.PowerOff)
			if err != nil && !is[*types.InvalidPowerState](err) {
				return err
			}
		}
		_, err = c.perform(ctx, v, "deleting it", vm.Destroy)
		return err
	}))
	if err == nil {
		c.addresses.Release(at.Value)
	}
	return err
}
