package vsphere

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// labelKey is the advanced setting that makes a VM ours.
const labelKey = "tilemark.label"

// label is given to each VM by the call that makes it.
type label struct {
	Run  node.RunID `json:"run"`
	Kind string     `json:"kind"`
	// Name is the VM's, so that a copy which someone makes of it is not taken for ours.
	Name string `json:"name"`

	// Only a run's record has the rest. That is a VM without disks, which is never started.

	lease.Term
	Policies []policyChange `json:"policies,omitempty"`
}

func (l label) option() types.BaseOptionValue {
	text, _ := json.Marshal(l) // it has only strings and numbers
	return option(labelKey, string(text))
}

// labelOf returns a VM's label, and whether the VM is ours. Its name and advanced settings must have been read.
func labelOf(vm mo.VirtualMachine) (l label, ours bool) {
	ours = vm.Config != nil && json.Unmarshal([]byte(valueOf(vm.Config.ExtraConfig, labelKey)), &l) == nil &&
		l.Run != "" && l.Name == vm.Name
	return l, ours
}

// heldLease is the state of a run whose lease this process holds.
type heldLease struct {
	run node.RunID
	// template is nil until the image has been imported.
	template *template

	renewing sync.Mutex
	record   ref
	policies []policyChange

	mu     sync.Mutex
	guests map[ref]*guest
}

// label names the VM after the run.
func (l *heldLease) label(kind, suffix string) label {
	return label{Run: l.run, Kind: kind, Name: lease.Name(l.run) + suffix}
}

func (l *heldLease) renewed() label {
	renewed := l.label(kindRecord, "")
	renewed.Term = lease.Renew()
	renewed.Policies = l.policies
	return renewed
}

// NewState implements vm.Hypervisor.
func (*cluster) NewState(run node.RunID) *heldLease {
	return &heldLease{run: run, guests: map[ref]*guest{}}
}

// StoreLease implements vm.Hypervisor.
func (c *cluster) StoreLease(ctx context.Context, l *heldLease, nodes []node.Spec) error {
	inv, err := c.inventory.Get(ctx)
	if err != nil {
		return err
	}
	for _, spec := range nodes {
		inv.spread.Of(spec)
	}
	l.renewing.Lock()
	defer l.renewing.Unlock()
	if l.record == (ref{}) {
		return classify(c.begin(ctx, inv, l))
	}
	// A renewal runs to its end, since the next one would find the record busy.
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	change := types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{l.renewed().option()}}
	return c.reconfigure(ctx, inv.vcenter, "renewing the lease", l.record, change)
}

// begin makes the run's record, and then the changes to the hosts that it lists.
func (c *cluster) begin(ctx context.Context, inv *inventory, l *heldLease) (err error) {
	l.policies, err = c.planPolicy(ctx, inv)
	if err != nil {
		return err
	}
	create := func(ctx context.Context) (*object.Task, error) {
		folder := object.DatastorePath{Datastore: inv.datastores[0].summary.Name}
		label := l.renewed()
		return inv.folder.CreateVM(ctx, types.VirtualMachineConfigSpec{
			Name: label.Name, Annotation: "tilemark's record of a run; never started",
			ExtraConfig: []types.BaseOptionValue{label.option()},
			GuestId:     string(types.VirtualMachineGuestOsIdentifierOtherGuest64), NumCPUs: 1, MemoryMB: 128,
			Files: &types.VirtualMachineFileInfo{VmPathName: folder.String()},
		}, inv.pool, object.NewHostSystem(inv.Client, inv.hosts[0].ref))
	}
	l.record, err = c.perform(ctx, inv.vcenter, "making the run's record", create)
	if err != nil {
		return err
	}
	return platform.Each(l.policies, func(p policyChange) error {
		return c.injector.Do(ctx, func(ctx context.Context) error { return inv.setPolicy(ctx, p, p.To) })
	})
}
