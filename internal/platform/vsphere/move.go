package vsphere

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

func (c *cluster) unsupportedOps(context.Context, node.RunID) map[record.InfraKind]string {
	inv, _ := c.inventory.known() // the run has a node
	return c.lacks(inv)
}

// movesOf returns those of a node's migrations that the cluster can do.
func (c *cluster) movesOf(inv *inventory, d node.Demand) (betweenHosts, betweenDatastores bool) {
	for _, move := range d.Moves {
		if _, lacking := c.lacks(inv)[record.InfraKind(move)]; !lacking {
			betweenHosts = betweenHosts || move != node.StorageMove
			betweenDatastores = betweenDatastores || move != node.LiveMove
		}
	}
	return betweenHosts, betweenDatastores
}

func (c *cluster) lacks(inv *inventory) map[record.InfraKind]string {
	lacks := map[record.InfraKind]string{}
	lack := func(applies bool, kind record.InfraKind, why string) {
		if applies {
			lacks[kind], lacks[record.SharedNothingMigration] = why, why
		}
	}
	all := c.settings.all()
	const devices = "VMs with devices passed through cannot be moved"
	lack(slices.ContainsFunc(all, VM.hasDevices), record.StorageMigration, devices)
	lack(slices.ContainsFunc(all, VM.hasDevices), record.LiveMigration, devices)
	lack(slices.ContainsFunc(all, func(v VM) bool { return len(v.CPUAffinity) > 0 }),
		record.LiveMigration, "VMs with a CPU affinity cannot leave their host")
	lack(len(inv.datastores) < 2, record.StorageMigration, "platform.datastores has only one datastore")
	lack(len(inv.hosts) < 2, record.LiveMigration, "the cluster has only one host in service")
	return lacks
}

// locate returns the VM with its devices, and its datastore. A VM with a task under way has no settled place.
func (g *guest) locate(ctx context.Context) (mo.VirtualMachine, datastore, error) {
	vm, err := g.look(ctx, "datastore", "config.hardware.device", "recentTask")
	if err == nil {
		err = g.inventory.requireIdle(ctx, vm)
	}
	if err != nil {
		return vm, datastore{}, err
	}
	if vm.Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn || vm.Config == nil {
		return vm, datastore{}, fmt.Errorf("the VM %s is not running", g.label.Name)
	}
	// A linked clone also uses the template's, which may be another.
	used := vm.Datastore
	if disk := dataDisk(vm.Config.Hardware.Device); len(used) > 1 && disk != nil {
		file, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo)
		if ok && file.GetVirtualDeviceFileBackingInfo().Datastore != nil {
			used = []ref{*file.GetVirtualDeviceFileBackingInfo().Datastore}
		}
	}
	for _, d := range g.inventory.datastores {
		if slices.Equal(used, []ref{d.ref}) {
			return vm, d, nil
		}
	}
	return vm, datastore{}, fmt.Errorf("the VM %s has been moved off the study's datastores", g.label.Name)
}

// Locate implements platform.Movable.
func (g *guest) Locate(ctx context.Context) (record.Location, error) {
	_, d, err := g.locate(ctx)
	if err != nil {
		return record.Location{}, err
	}
	return record.Location{
		Host: g.host.Load().Name, Datastore: d.summary.Name, Disk: d.ref.Value + "/" + g.label.Name,
	}, nil
}

// Move implements platform.Movable.
// A VM goes to and fro: between its own host and the next, and between the first two datastores.
// vSphere does not tell how long it was paused.
func (g *guest) Move(ctx context.Context, kind record.InfraKind) (*time.Duration, error) {
	inv := g.inventory
	vm, on, err := g.locate(ctx)
	if err != nil {
		return nil, err
	}
	var spec types.VirtualMachineRelocateSpec
	if kind != record.StorageMigration {
		spec.Host = &g.home.ref
		if g.host.Load() == g.home {
			spec.Host = &inv.hosts[(slices.Index(inv.hosts, g.home)+1)%len(inv.hosts)].ref
		}
	}
	if kind != record.LiveMigration {
		spec.Datastore = &inv.datastores[1].ref
		if on.ref == *spec.Datastore {
			spec.Datastore = &inv.datastores[0].ref
		}
		// All of the disk is copied, even a linked clone's base.
		spec.DiskMoveType = string(types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing)
		spec.Profile = g.profile()
		if disk := dataDisk(vm.Config.Hardware.Device); disk != nil && spec.Profile != nil {
			spec.Disk = []types.VirtualMachineRelocateSpecDiskLocator{
				{DiskId: disk.Key, Datastore: *spec.Datastore, Profile: spec.Profile},
			}
		}
	}
	// It is not repeated after a collision, since the other task may have moved the VM.
	info, err := g.cluster.attempt(ctx, inv.vcenter, func(ctx context.Context) (*object.Task, error) {
		machine := object.NewVirtualMachine(inv.Client, g.ref)
		return machine.Relocate(ctx, spec, types.VirtualMachineMovePriorityDefaultPriority)
	})
	if inv.followedAnother(ctx, g.ref, info) {
		return nil, unseen{fmt.Errorf("the move of the VM %s had to wait for another task", g.label.Name)}
	}
	return nil, classify(while("moving the VM", err))
}
