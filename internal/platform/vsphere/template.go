package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/nfc"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/ovf"
	"github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
)

// template is what a run's nodes are cloned from.
type template struct {
	vm *object.VirtualMachine
	// snapshot is nil unless clones are linked.
	snapshot *ref
	// controller is the key of its SCSI controller.
	controller int32
}

// Template implements vm.Machine. A run has one template, on the first datastore.
func (g *guest) Template() vm.Template {
	c, l := g.cluster, g.lease
	return vm.Template{
		Exists: func(context.Context) (bool, error) { return l.template != nil, nil },
		Import: func(ctx context.Context, image string) error {
			made, err := c.makeTemplate(ctx, g.inventory, l, image)
			if err == nil {
				l.template = made
			}
			return err
		},
		Discard: func(ctx context.Context) error { return c.removePartialTemplate(ctx, l.run) },
	}
}

// removePartialTemplate removes what a failed import left, which would keep the template's name from the next.
func (c *cluster) removePartialTemplate(ctx context.Context, run node.RunID) error {
	v, all, err := c.listOwned(ctx)
	for _, o := range all {
		if o.Run == run && o.Kind == kindTemplate {
			err = errors.Join(err, c.remove(ctx, v, o.ref))
		}
	}
	return while("removing the template of a failed import", err)
}

func (c *cluster) makeTemplate(ctx context.Context, inv *inventory, l *heldLease, path string) (*template, error) {
	image, err := openOVA(path)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if err := image.verify(); err != nil {
		return nil, err
	}
	imported, err := c.importOVA(ctx, inv, image, l.label(kindTemplate, "-template"))
	if err != nil {
		return nil, fmt.Errorf("importing the image: %w", explain(err))
	}
	t := &template{vm: object.NewVirtualMachine(inv.Client, imported)}
	props, err := read[mo.VirtualMachine](ctx, inv.vcenter, imported, "config.hardware.device")
	if err != nil {
		return nil, err
	}
	var controllers object.VirtualDeviceList
	if props.Config != nil {
		devices := object.VirtualDeviceList(props.Config.Hardware.Device)
		controllers = devices.SelectByType(&types.ParaVirtualSCSIController{})
	}
	if len(controllers) == 0 {
		return nil, errors.New("the imported image has no paravirtual SCSI controller")
	}
	t.controller = controllers[0].GetVirtualDevice().Key
	if c.settings.Clone == linked {
		take := func(ctx context.Context) (*object.Task, error) {
			return t.vm.CreateSnapshot(ctx, "base", "", false, false)
		}
		snapshot, err := c.perform(ctx, inv.vcenter, "taking the template's snapshot", take)
		t.snapshot = &snapshot
		if err != nil {
			return nil, err
		}
	}
	return t, while("marking the template", c.injector.Do(ctx, t.vm.MarkAsTemplate))
}

func (c *cluster) importOVA(ctx context.Context, inv *inventory, image *ova, l label) (imported ref, err error) {
	spec, items, err := c.importSpec(ctx, inv, image, l)
	if err != nil {
		return imported, err
	}
	var transfer *nfc.Lease
	err = c.injector.Do(ctx, func(ctx context.Context) (err error) {
		first := object.NewHostSystem(inv.Client, inv.hosts[0].ref)
		transfer, err = inv.pool.ImportVApp(ctx, spec, inv.folder, first)
		return err
	})
	if transfer == nil {
		return imported, err
	}
	// The VM is waited for even after ctx has ended, since List cannot find it before it is there.
	finishing, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	info, err := transfer.Wait(finishing, items)
	if err == nil {
		err = upload(ctx, transfer, info, image)
	}
	if err != nil {
		// This deletes the VM. If it fails, vCenter does so when the transfer times out.
		_ = transfer.Abort(finishing, nil)
		return imported, errors.Join(err, ctx.Err())
	}
	return info.Entity, transfer.Complete(finishing)
}

func (c *cluster) importSpec(
	ctx context.Context, inv *inventory, image *ova, l label,
) (*types.VirtualMachineImportSpec, []types.OvfFileItem, error) {
	params := &types.OvfCreateImportSpecParams{
		EntityName: l.Name, HostSystem: &inv.hosts[0].ref,
		DiskProvisioning:       string(types.OvfCreateImportSpecParamsDiskProvisioningTypeThin),
		OvfManagerCommonParams: types.OvfManagerCommonParams{Locale: "US"},
	}
	for _, n := range image.envelope.Network.Networks {
		mapping := types.OvfNetworkMapping{Name: n.Name, Network: inv.networks[0].ref}
		params.NetworkMapping = append(params.NetworkMapping, mapping)
	}
	manager := ovf.NewManager(inv.Client)
	result, err := manager.CreateImportSpec(ctx, string(image.descriptor), inv.pool, inv.datastores[0].ref, params)
	if err != nil {
		return nil, nil, err
	} else if len(result.Error) > 0 {
		return nil, nil, task.Error{LocalizedMethodFault: &result.Error[0]}
	}
	spec, ok := result.ImportSpec.(*types.VirtualMachineImportSpec)
	if !ok {
		return nil, nil, errors.New("it is not of a single VM")
	}
	config := &spec.ConfigSpec
	config.ExtraConfig = append(config.ExtraConfig, l.option())
	if version := c.settings.HardwareVersion; version > 0 {
		config.Version = fmt.Sprint("vmx-", version)
	}
	// Each node gets the cards that its own settings ask for.
	config.DeviceChange = slices.DeleteFunc(config.DeviceChange, func(change types.BaseVirtualDeviceConfigSpec) bool {
		_, card := change.GetVirtualDeviceConfigSpec().Device.(types.BaseVirtualEthernetCard)
		return card
	})
	return spec, result.FileItem, nil
}

// upload sends the disk straight to the host.
func upload(ctx context.Context, transfer *nfc.Lease, info *nfc.LeaseInfo, image *ova) error {
	if len(info.Items) == 0 {
		return errors.New("vCenter asked for none of its files")
	}
	defer transfer.StartUpdater(ctx, info).Done()
	for _, item := range info.Items {
		file := image.open(item.Path)
		if file == nil {
			return fmt.Errorf("it lacks the file %s", item.Path)
		}
		if err := transfer.Upload(ctx, item, file, soap.Upload{ContentLength: file.Size()}); err != nil {
			return fmt.Errorf("sending its disk to %s, "+
				"which must be reachable from here and have room on the datastore: %w", item.URL.Host, err)
		}
	}
	return nil
}
