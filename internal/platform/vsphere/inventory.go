package vsphere

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// inventory is what the study names, as it was before our first node.
type inventory struct {
	*vcenter
	simulated  bool
	folder     *object.Folder
	pool       *object.ResourcePool
	hosts      []*host
	spread     *platform.Spread
	datastores []datastore
	networks   []network
	// resting holds the cluster's hosts that were out of service.
	resting []ref
	// policies gives the id of each storage policy.
	policies map[string]string
}

type datastore struct {
	// name is the study's for it.
	name    string
	ref     ref
	summary types.DatastoreSummary
}

// instance is what the performance manager calls the datastore.
func (d datastore) instance() string { return path.Base(d.summary.Url) }

type network struct {
	ref     ref
	backing types.BaseVirtualDeviceBackingInfo
}

func (c *cluster) survey(ctx context.Context) (*inventory, error) {
	v, datacenter, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	s, finder := c.settings, find.NewFinder(v.Client).SetDatacenter(datacenter)
	inv := &inventory{vcenter: v, policies: map[string]string{}}
	if inv.simulated, err = v.isSimulator(ctx); err != nil {
		return nil, err
	}
	compute, err := finder.ComputeResourceOrDefault(ctx, s.Cluster)
	if err != nil {
		return nil, under("cluster", err)
	}
	if err := inv.findHosts(ctx, compute.Reference()); err != nil {
		return nil, err
	}
	for _, err := range []error{
		under("folder", inv.findFolder(ctx, finder, datacenter, s.Folder)), under("resource_pool", inv.findPool(ctx, finder, compute, s.ResourcePool)),
		under("datastores", inv.findDatastores(ctx, finder, s.Datastores)), under("network", inv.findNetworks(ctx, finder, s.Networks)),
		under("storage_policy", inv.findPolicies(ctx, s.all())),
	} {
		if err != nil {
			return nil, err
		}
	}
	return inv, nil
}

// isSimulator asks for a setting that govmomi's simulator always has. In all else it calls itself a vCenter.
func (v *vcenter) isSimulator(ctx context.Context) (bool, error) {
	found, err := object.NewOptionManager(v.Client, *v.ServiceContent.Setting).Query(ctx, "vcsim.server.url")
	if is[*types.InvalidName](err) || is[*types.NoPermission](err) {
		return false, nil
	}
	return len(found) > 0, while("reading vCenter's settings", err)
}

func (inv *inventory) findFolder(ctx context.Context, finder *find.Finder, datacenter *object.Datacenter, name string) error {
	folders, err := datacenter.Folders(ctx)
	if err != nil {
		return err
	}
	if inv.folder = folders.VmFolder; name == "" {
		return nil
	}
	root := folders.VmFolder.InventoryPath + "/"
	if !path.IsAbs(name) {
		name = root + strings.TrimPrefix(name, "vm/")
	}
	// List looks nowhere else.
	if inv.folder, err = finder.Folder(ctx, name); err == nil && !strings.HasPrefix(inv.folder.InventoryPath+"/", root) {
		return fmt.Errorf("%s is not under %s", name, root)
	}
	return err
}

func (inv *inventory) findPool(ctx context.Context, finder *find.Finder, compute *object.ComputeResource, name string) (err error) {
	if name == "" {
		inv.pool, err = compute.ResourcePool(ctx)
		return err
	}
	pools, err := finder.ResourcePoolList(ctx, name)
	if err != nil {
		return err
	}
	pools = slices.DeleteFunc(pools, func(p *object.ResourcePool) bool {
		return !strings.HasPrefix(p.InventoryPath, compute.InventoryPath+"/")
	})
	if len(pools) != 1 {
		return fmt.Errorf("%s has %d pools that match %q", compute.InventoryPath, len(pools), name)
	}
	inv.pool = pools[0]
	return nil
}

// orDefault makes an empty list one of the default alone.
func orDefault(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

func (inv *inventory) findDatastores(ctx context.Context, finder *find.Finder, names []string) error {
	for _, name := range orDefault(names) {
		found, err := finder.DatastoreOrDefault(ctx, name)
		if err != nil {
			return err
		}
		d, err := read[mo.Datastore](ctx, inv.vcenter, found.Reference(), "summary")
		if err != nil {
			return err
		}
		if !d.Summary.Accessible {
			return fmt.Errorf("%s is not accessible", d.Summary.Name)
		}
		for _, h := range inv.hosts {
			if !slices.Contains(h.datastores, d.Self) {
				return fmt.Errorf("the host %s does not have %s, which all of the cluster's must share", h.Name, d.Summary.Name)
			}
		}
		if slices.ContainsFunc(inv.datastores, func(other datastore) bool { return other.ref == d.Self }) {
			return fmt.Errorf("%s is listed twice", d.Summary.Name)
		}
		inv.datastores = append(inv.datastores, datastore{name, d.Self, d.Summary})
	}
	return nil
}

func (inv *inventory) findNetworks(ctx context.Context, finder *find.Finder, names []string) error {
	for _, name := range orDefault(names) {
		found, err := finder.NetworkOrDefault(ctx, name)
		if err != nil {
			return err
		}
		backing, err := found.EthernetCardBackingInfo(ctx)
		if err != nil {
			return err
		}
		inv.networks = append(inv.networks, network{found.Reference(), backing})
	}
	return nil
}

func (inv *inventory) findPolicies(ctx context.Context, settings []VM) error {
	for _, v := range settings {
		if v.StoragePolicy == "" || inv.policies[v.StoragePolicy] != "" {
			continue
		}
		client, err := pbm.NewClient(ctx, inv.Client)
		if err != nil {
			return err
		}
		if inv.policies[v.StoragePolicy], err = client.ProfileIDByName(ctx, v.StoragePolicy); err != nil {
			return err
		}
	}
	return nil
}

// datastoreOf returns the one that a node names, or else the first.
func (inv *inventory) datastoreOf(spec node.Spec) datastore {
	return inv.datastores[max(0, slices.IndexFunc(inv.datastores, func(d datastore) bool { return d.name == spec.Datastore }))]
}

// hostAt fails for a host that was not in service when the run began, and so is in neither its disclosure nor its power.
func (inv *inventory) hostAt(at *ref) (*host, error) {
	if i := slices.IndexFunc(inv.hosts, func(h *host) bool { return at != nil && h.ref == *at }); i >= 0 {
		return inv.hosts[i], nil
	}
	return nil, errors.New("it is on none of the hosts that the run began with")
}

func (inv *inventory) hostNames() (names []string) {
	for _, h := range inv.hosts {
		names = append(names, h.Name)
	}
	return names
}
