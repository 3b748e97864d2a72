package vsphere

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// privilegeSet is some privileges on an object.
type privilegeSet struct {
	on ref
	// what reads like "the datastore x".
	what       string
	privileges []string
}

// A VM inherits privileges from its folder and from its resource pool.
var (
	vmPrivileges = []string{
		"VirtualMachine.Inventory.CreateFromExisting", "VirtualMachine.Inventory.Delete",
		"VirtualMachine.Provisioning.MarkAsTemplate",
		"VirtualMachine.Interact.PowerOn", "VirtualMachine.Interact.PowerOff",
		"VirtualMachine.Config.AddNewDisk", "VirtualMachine.Config.AddRemoveDevice",
		"VirtualMachine.Config.AdvancedConfig",
		"VirtualMachine.Config.CPUCount", "VirtualMachine.Config.Memory", "VirtualMachine.Config.Resource",
	}
	movePrivileges = []string{"Resource.HotMigrate", "Resource.ColdMigrate"}
	// furtherPrivileges are granted with the others, and not checked, since not every run needs them.
	furtherPrivileges = []string{"VirtualMachine.Config.Settings", "Global.CancelTask"}
)

// needed returns the privileges of a run.
func (inv *inventory) needed(s Settings) []privilegeSet {
	onFolder := slices.Concat(vmPrivileges, movePrivileges,
		[]string{"VirtualMachine.Inventory.Create", "VirtualMachine.Provisioning.DeployTemplate"})
	if s.Clone == linked {
		onFolder = append(onFolder, "VirtualMachine.State.CreateSnapshot")
	}
	all := []privilegeSet{
		{inv.folder.Reference(), "the folder", onFolder},
		{inv.pool.Reference(), "the resource pool", []string{"VApp.Import", "Resource.AssignVMToPool"}},
	}
	for _, d := range inv.datastores {
		all = append(all, privilegeSet{d.ref, "the datastore " + d.summary.Name, []string{"Datastore.AllocateSpace"}})
	}
	for i, n := range inv.networks {
		what := strings.TrimSpace("the network " + orDefault(s.Networks)[i])
		all = append(all, privilegeSet{n.ref, what, []string{"Network.Assign"}})
	}
	if s.PowerPolicy != "" {
		for _, h := range inv.hosts {
			all = append(all, privilegeSet{h.ref, "the host " + h.Name, []string{"Host.Config.Power"}})
		}
	}
	return all
}

// readPrivileges finds those that the user lacks. One that cannot be asked about shows when a call is refused.
func (inv *inventory) readPrivileges(ctx context.Context, s Settings) {
	own, err := session.NewManager(inv.Client).UserSession(ctx)
	if err != nil || own == nil {
		return
	}
	lacking := func(on ref, privileges []string) (missing []string) {
		reply, err := methods.HasPrivilegeOnEntities(ctx, inv.Client, &types.HasPrivilegeOnEntities{
			This: *inv.ServiceContent.AuthorizationManager, Entity: []ref{on}, SessionId: own.Key, PrivId: privileges,
		})
		if err != nil || len(reply.Returnval) != 1 {
			return nil
		}
		for _, privilege := range reply.Returnval[0].PrivAvailability {
			if !privilege.IsGranted {
				missing = append(missing, privilege.PrivId)
			}
		}
		return missing
	}
	inv.user = own.UserName
	inv.denied, _ = platform.Gather(inv.needed(s), func(d privilegeSet) ([]privilegeSet, error) {
		d.privileges = lacking(d.on, d.privileges)
		if d.on == inv.folder.Reference() && d.privileges != nil {
			d.privileges = lacking(inv.pool.Reference(), d.privileges)
		}
		return []privilegeSet{d}, nil
	})
}

func (c *cluster) checkPrivileges(inv *inventory, guests []node.Demand) []platform.Finding {
	moves := slices.ContainsFunc(guests, func(d node.Demand) bool {
		obstacles := c.obstacles(inv)
		betweenHosts, betweenDatastores := obstacles.WillChangeHost(d), obstacles.WillChangeDatastore(d)
		return betweenHosts || betweenDatastores
	})
	var lacks, objects []string
	for _, d := range inv.denied {
		missing := slices.DeleteFunc(slices.Clone(d.privileges), func(p string) bool {
			return !moves && slices.Contains(movePrivileges, p)
		})
		if len(missing) > 0 {
			lacks = append(lacks, fmt.Sprintf("on %s, %s", d.what, strings.Join(missing, ", ")))
			objects = append(objects, d.on.String())
		}
	}
	if lacks == nil {
		return nil
	}
	// A user has one role on an object, so the role has all that a run needs.
	all := slices.Clone(furtherPrivileges)
	for _, d := range inv.needed(c.settings) {
		all = append(all, d.privileges...)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	role := fmt.Sprintf("tilemark-%.4x", sha256.Sum256([]byte(strings.Join(all, " "))))
	finding := platform.Block(platform.System, fmt.Sprintf("The user lacks privileges: %s.", strings.Join(lacks, "; ")),
		"Have an administrator grant them, with their own login in GOVC_USERNAME and GOVC_PASSWORD.")
	return []platform.Finding{finding.WithCommands(
		c.settings.govc("role.create", append([]string{role}, all...)...),
		c.settings.govc("permissions.set", append([]string{"-principal=" + inv.user, "-role=" + role}, objects...)...))}
}
