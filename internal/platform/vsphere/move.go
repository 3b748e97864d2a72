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
	"tilemark/internal/platform/vm"
	"tilemark/internal/record"
)

func (c *cluster) unsupportedOps(context.Context, node.RunID) map[record.InfraKind]string {
	inv, _ := c.inventory.Known() // the run has a node
	return c.obstacles(inv).Unsupported()
}

// obstacles returns what in the study or the cluster keeps VMs from moving.
func (c *cluster) obstacles(inv *inventory) (o vm.Obstacles) {
	all := c.settings.all()
	if slices.ContainsFunc(all, VM.hasDevices) {
		const devices = "VMs with devices passed through cannot be moved"
		o = vm.Obstacles{Hosts: devices, Datastores: devices}
	}
	if len(inv.hosts) < 2 {
		o.Hosts = "the cluster has only one host in service"
	} else if slices.ContainsFunc(all, func(v VM) bool { return len(v.CPUAffinity) > 0 }) {
		o.Hosts = "VMs with a CPU affinity cannot leave their host"
	}
	if len(inv.datastores) < 2 {
		o.Datastores = "platform.datastores has only one datastore"
	}
	return o
}

// locate returns the VM with its devices, and its datastore. A VM with a task under way has no settled place.
func (g *guest) locate(ctx context.Context) (mo.VirtualMachine, datastore, error) {
	props, err := g.look(ctx, "datastore", "config.hardware.device", "recentTask")
	if err == nil {
		err = g.inventory.requireIdle(ctx, props)
	}
	if err != nil {
		return props, datastore{}, err
	}
	if props.Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn || props.Config == nil {
		return props, datastore{}, fmt.Errorf("the VM %s is not running", g.Name)
	}
	// A linked clone also uses the template's, which may be another.
	used := props.Datastore
	if disk := dataDisk(props.Config.Hardware.Device); len(used) > 1 && disk != nil {
		file, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo)
		if ok && file.GetVirtualDeviceFileBackingInfo().Datastore != nil {
			used = []ref{*file.GetVirtualDeviceFileBackingInfo().Datastore}
		}
	}
	for _, d := range g.inventory.datastores {
		if slices.Equal(used, []ref{d.ref}) {
			return props, d, nil
		}
	}
	return props, datastore{}, fmt.Errorf("the VM %s has been moved off the study's datastores", g.Name)
}

// Locate implements platform.Movable.
func (g *guest) Locate(ctx context.Context) (record.Location, error) {
	_, d, err := g.locate(ctx)
	if err != nil {
		return record.Location{}, err
	}
	return record.Location{
		Host: g.host.Load().Name, Datastore: d.summary.Name, Disk: d.ref.Value + "/" + g.Name,
	}, nil
}

// Move implements platform.Movable. vSphere does not tell how long it was paused.
func (g *guest) Move(ctx context.Context, kind record.InfraKind) (*time.Duration, error) {
	inv := g.inventory
	props, on, err := g.locate(ctx)
	if err != nil {
		return nil, err
	}
	var spec types.VirtualMachineRelocateSpec
	if kind != record.StorageMigration {
		spec.Host = &vm.TargetHost(inv.hosts, g.home, g.host.Load()).ref
	}
	if kind != record.LiveMigration {
		spec.Datastore = new(vm.TargetDatastore(inv.datastores, func(d datastore) bool { return d.ref == on.ref }).ref)
		// All of the disk is copied, even a linked clone's base.
		spec.DiskMoveType = string(types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing)
		spec.Profile = g.profile()
		if disk := dataDisk(props.Config.Hardware.Device); disk != nil && spec.Profile != nil {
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
		return nil, unseen{fmt.Errorf("the move of the VM %s had to wait for another task", g.Name)}
	}
	return nil, classify(while("moving the VM", err))
}
