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
	// outOfService holds the cluster's hosts that were disconnected or in maintenance mode.
	outOfService []ref
	// policies gives the id of each storage policy.
	policies map[string]string
	// vsanRules holds those of the storage policies, by id, if a datastore is vSAN.
	vsanRules map[string]vsanRules
	// user is vCenter's name for the user, and denied holds the privileges that it lacks.
	user   string
	denied []privilegeSet
}

type datastore struct {
	// name is the study's for it.
	name    string
	ref     ref
	summary types.DatastoreSummary
	// defaultPolicy is the id of a vSAN datastore's, if that is known.
	defaultPolicy string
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
	s := c.settings
	finder := find.NewFinder(v.Client).SetDatacenter(datacenter)
	inv := &inventory{vcenter: v, policies: map[string]string{}}
	inv.simulated, err = v.isSimulator(ctx)
	if err != nil {
		return nil, err
	}
	compute, err := finder.ComputeResourceOrDefault(ctx, s.Cluster)
	faults := surveyFaults{under("cluster", err)}
	if err == nil {
		faults = append(faults, inv.findHosts(ctx, compute.Reference()),
			under("resource_pool", inv.findPool(ctx, finder, compute, s.ResourcePool)))
	}
	faults = append(faults, under("folder", inv.findFolder(ctx, finder, datacenter, s.Folder)))
	for _, name := range orDefault(s.Datastores) {
		faults = append(faults, under("datastores", inv.findDatastore(ctx, finder, name)))
	}
	for _, name := range orDefault(s.Networks) {
		faults = append(faults, under("network", inv.findNetwork(ctx, finder, name)))
	}
	faults = append(faults, under("storage_policy", inv.findPolicies(ctx, s.all())))
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if len(faults) > 0 {
		return nil, faults
	}
	inv.readVSANRules(ctx)
	inv.readPrivileges(ctx, s)
	return inv, nil
}

// surveyFaults is all that is wrong with what a study names.
type surveyFaults []error

func (f surveyFaults) Error() string   { return errors.Join(f...).Error() }
func (f surveyFaults) Unwrap() []error { return f }

// isSimulator asks for a setting that govmomi's simulator always has. In all else it calls itself a vCenter.
func (v *vcenter) isSimulator(ctx context.Context) (bool, error) {
	found, err := object.NewOptionManager(v.Client, *v.ServiceContent.Setting).Query(ctx, "vcsim.server.url")
	if is[*types.InvalidName](err) || is[*types.NoPermission](err) {
		return false, nil
	}
	return len(found) > 0, while("reading vCenter's settings", err)
}

func (inv *inventory) findFolder(
	ctx context.Context, finder *find.Finder, datacenter *object.Datacenter, name string,
) error {
	folders, err := datacenter.Folders(ctx)
	if err != nil {
		return err
	}
	inv.folder = folders.VmFolder
	if name == "" {
		return nil
	}
	root := folders.VmFolder.InventoryPath + "/"
	if !path.IsAbs(name) {
		name = root + strings.TrimPrefix(name, "vm/")
	}
	// List looks nowhere else.
	inv.folder, err = finder.Folder(ctx, name)
	if err == nil && !strings.HasPrefix(inv.folder.InventoryPath+"/", root) {
		return fmt.Errorf("%s is not under %s", name, root)
	}
	return err
}

func (inv *inventory) findPool(
	ctx context.Context, finder *find.Finder, compute *object.ComputeResource, name string,
) (err error) {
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

func (inv *inventory) findDatastore(ctx context.Context, finder *find.Finder, name string) error {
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
	if slices.ContainsFunc(inv.datastores, func(other datastore) bool { return other.ref == d.Self }) {
		return fmt.Errorf("%s is listed twice", d.Summary.Name)
	}
	inv.datastores = append(inv.datastores, datastore{name: name, ref: d.Self, summary: d.Summary})
	return inv.requireShared(d.Summary.Name, func(h *host) bool { return slices.Contains(h.datastores, d.Self) })
}

func (inv *inventory) findNetwork(ctx context.Context, finder *find.Finder, name string) error {
	found, err := finder.NetworkOrDefault(ctx, name)
	if err != nil {
		return err
	}
	backing, err := found.EthernetCardBackingInfo(ctx)
	if err != nil {
		return err
	}
	inv.networks = append(inv.networks, network{found.Reference(), backing})
	has := func(h *host) bool { return slices.Contains(h.networks, found.Reference()) }
	return inv.requireShared(path.Base(found.GetInventoryPath()), has)
}

// requireShared fails unless every host has something.
func (inv *inventory) requireShared(what string, has func(*host) bool) error {
	var lacking []string
	for _, h := range inv.hosts {
		if !has(h) {
			lacking = append(lacking, h.Name)
		}
	}
	if lacking == nil {
		return nil
	}
	return fmt.Errorf("%s is missing on %s, and all of the cluster's hosts must have it", what,
		strings.Join(lacking, ", "))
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
		inv.policies[v.StoragePolicy], err = client.ProfileIDByName(ctx, v.StoragePolicy)
		if err != nil {
			return err
		}
	}
	return nil
}

// datastoreOf returns the one that a node names, or else the first.
func (inv *inventory) datastoreOf(spec node.Spec) datastore {
	i := slices.IndexFunc(inv.datastores, func(d datastore) bool { return d.name == spec.Datastore })
	return inv.datastores[max(0, i)]
}

// hostAt returns the host with a reference. It fails for one that was not in service when the run began,
// since the result neither describes that host nor counts its power.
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
