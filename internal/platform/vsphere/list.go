package vsphere

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// The kinds of resource.
const kindPolicy, kindVM, kindTemplate, kindRecord = "change of power policy", "VM", "template", "record VM"

// owned is a VM with our label.
type owned struct {
	label
	ref ref
}

// id reads like "tilemark-x-auction-1 (vm-42)".
func (o owned) id() string { return fmt.Sprintf("%s (%s)", o.Name, o.ref.Value) }

func refOf(id string) ref {
	return ref{Type: "VirtualMachine", Value: strings.TrimSuffix(id[strings.LastIndex(id, "(")+1:], ")")}
}

// owned looks through the whole datacenter, in a number of calls that does not depend on its size.
func (c *cluster) owned(ctx context.Context) (v *vcenter, all []owned, err error) {
	v, datacenter, err := c.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	children := []types.BaseSelectionSpec{&types.SelectionSpec{Name: "children"}}
	folders := []types.BaseSelectionSpec{
		&types.TraversalSpec{Type: "Datacenter", Path: "vmFolder", SelectSet: children},
		&types.TraversalSpec{
			SelectionSpec: types.SelectionSpec{Name: "children"},
			Type:          "Folder", Path: "childEntity", SelectSet: children,
		},
	}
	filter := types.PropertyFilterSpec{
		PropSet:   []types.PropertySpec{{Type: "VirtualMachine", PathSet: []string{"name"}}},
		ObjectSet: []types.ObjectSpec{{Obj: datacenter.Reference(), Skip: new(true), SelectSet: folders}},
	}
	request := types.RetrieveProperties{SpecSet: []types.PropertyFilterSpec{filter}}
	reply, err := property.DefaultCollector(v.Client).RetrieveProperties(ctx, request)
	if err != nil {
		return v, nil, while("listing the VMs", err)
	}
	var named []ref
	for _, vm := range reply.Returnval {
		for _, p := range vm.PropSet {
			if name, _ := p.Val.(string); strings.HasPrefix(name, lease.NamePrefix) {
				named = append(named, vm.Obj)
			}
		}
	}
	vms, err := readAll[mo.VirtualMachine](ctx, v, named, "name", "config.extraConfig")
	for _, vm := range vms {
		if l, ours := labelOf(vm); ours {
			all = append(all, owned{l, vm.Self})
		}
	}
	return v, all, while("reading the VMs' labels", err)
}

// listOwned returns the VMs with our label. It asks again if a live run removed a VM in the meantime.
func (c *cluster) listOwned(ctx context.Context) (v *vcenter, all []owned, err error) {
	for range 10 {
		v, all, err = c.owned(ctx)
		if !gone(err) {
			break
		}
	}
	return v, all, err
}

// Resources implements vm.Hypervisor.
func (c *cluster) Resources(ctx context.Context) (resources []platform.Resource, err error) {
	v, all, err := c.listOwned(ctx)
	for _, o := range all {
		resources = append(resources, platform.Resource{
			Run: o.Run, Kind: o.Kind, ID: o.id(), Live: o.Live(time.Now()), Independent: o.Kind == kindVM,
		})
		for _, p := range o.Policies {
			changed, failed := v.inForce(ctx, p)
			err = errors.Join(err, failed)
			if changed {
				resources = append(resources, platform.Resource{
					Run: o.Run, Kind: kindPolicy, ID: "by " + o.id(), Host: p.Name,
				})
			}
		}
	}
	return resources, err
}
