package vsphere_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/vim25/mo"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
)

// against returns the blockers and warnings that a fresh platform has for a node.
func against(t *testing.T, v *vspheretest.VCenter, change func(*vsphere.Settings), d node.Demand) []platform.Finding {
	var found []platform.Finding
	for _, f := range rigOn(t, v, change).Check(t.Context(), "run", []node.Demand{d}) {
		if f.Severity != platform.OK && !strings.Contains(f.Message, "simulator") {
			found = append(found, f)
		}
	}
	return found
}

func createPolicy(t *testing.T, v *vspheretest.VCenter, name string, rules ...pbm.Property) {
	profile := pbm.CapabilityProfileCreateSpec{Name: name, Category: "REQUIREMENT"}
	for _, rule := range rules {
		profile.CapabilityList = append(profile.CapabilityList,
			pbm.Capability{ID: rule.ID, Namespace: "VSAN", PropertyList: []pbm.Property{rule}})
	}
	spec, err := pbm.CreateCapabilityProfileSpec(profile)
	v.Must(err)
	client, err := pbm.NewClient(t.Context(), v.Admin.Client)
	v.Must(err)
	_, err = client.CreateProfile(t.Context(), *spec)
	v.Must(err)
}

// The VM has 10 GiB of data and an 8 GiB swap file.
// With its home it takes 18.25 GiB, and the template and the record 4.56.
func TestADatastoreKeepsAMargin(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	number := func(id, value string) pbm.Property { return pbm.Property{ID: id, Value: value, DataType: "int"} }
	createPolicy(t, v, "three copies", number("hostFailuresToTolerate", "2"))
	createPolicy(t, v, "thick", number("proportionalCapacity", "100"))
	createPolicy(t, v, "stretched", number("hostFailuresToTolerate", "1"), number("subFailuresToTolerate", "1"),
		pbm.Property{ID: "replicaPreference", Value: "RAID-5/6 (Erasure Coding) - Capacity", DataType: "string"})
	for _, c := range []struct {
		name, policy string
		vsan         bool
		moves        []node.Move
		datastore    int
		leastGiB     node.Bytes
	}{
		{name: "at rest", leastGiB: 26},                                                    // 22.81 / 0.9
		{name: "a second swap file", moves: []node.Move{node.LiveMove}, leastGiB: 35},      // 30.81 / 0.9
		{name: "back as a full clone", moves: []node.Move{node.StorageMove}, leastGiB: 30}, // 26.88 / 0.9
		{name: "on the second", moves: []node.Move{node.StorageMove}, datastore: 1, leastGiB: 25},
		{name: "vSAN", vsan: true, leastGiB: 61},                         // 2 × 22.81 / 0.75
		{name: "vSAN", vsan: true, policy: "three copies", leastGiB: 86}, // (2 × 4.56 + 3 × 18.25) / 0.75
		{name: "vSAN", vsan: true, policy: "stretched", leastGiB: 86},
		{name: "vSAN", vsan: true, policy: "thick", leastGiB: 88}, // 2 × 32.81 / 0.75
	} {
		name := vspheretest.Datastores[c.datastore]
		if c.vsan {
			v.MakeVSAN(name)
		}
		demand := node.Demand{Spec: small, Needs: node.Needs{Disk: 10 * node.GiB}, Moves: c.moves}
		demand.Spec.Memory, demand.Spec.Disk = 8*node.GiB, 20*node.GiB
		for free, blockers := range map[node.Bytes]int{c.leastGiB: 0, c.leastGiB - 1: 1} {
			v.SetFree(name, free*node.GiB)
			found := against(t, v, func(s *vsphere.Settings) { s.StoragePolicy = c.policy }, demand)
			if len(found) != blockers || blockers > 0 && found[0].Topic != platform.Disk {
				t.Errorf("%s %s, with %d GiB free: %v", c.name, c.policy, free, found)
			}
		}
		v.SetFree(name, 1024*node.GiB)
	}
}

func TestAllThatAStudyMisnamesIsFoundAtOnce(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	v.ChangeHost(vspheretest.Hosts[1], func(h *mo.HostSystem) { h.Network = nil })
	found := against(t, v, func(s *vsphere.Settings) {
		s.Folder, s.ResourcePool, s.Datastores, s.Image = "absent", "absent", []string{"one", "two"}, v.CAFile
	}, node.Demand{Spec: small})
	expectText(t, found, "platform.folder", "platform.resource_pool", "'one'", "'two'", "is not an OVA",
		"VM Network is missing on DC0_C0_H1")
}

func TestWhatForbidsMigrationsIsFoundBeforehand(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	moving := node.Demand{Spec: small, Moves: []node.Move{node.LiveMove}}
	if found := against(t, v, nil, moving); found != nil {
		t.Fatal(found)
	}
	v.Deny("Resource.HotMigrate")
	for i, generation := range []string{"intel-icelake", "amd-zen3"} {
		v.ChangeHost(vspheretest.Hosts[i], func(h *mo.HostSystem) {
			h.Summary.Config.VmotionEnabled, h.Summary.MaxEVCModeKey, h.Summary.CurrentEVCModeKey = i == 0, generation, ""
		})
	}
	expectText(t, against(t, v, nil, moving), "vMotion is not enabled on DC0_C0_H1.", "govc host.vnic.service",
		"vmotion vmk0", "different makers", "on the folder, Resource.HotMigrate")
	if found := against(t, v, nil, node.Demand{Spec: small}); found != nil {
		t.Errorf("without migrations: %v", found)
	}
	if found := against(t, v, func(s *vsphere.Settings) { s.CPUAffinity = []int32{1} }, moving); found != nil {
		t.Errorf("with a VM that stays on its host: %v", found)
	}
}

func TestMissingPrivilegesComeWithTheirCommands(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	v.Deny("Network.Assign", "Datastore.AllocateSpace", "Host.Config.Power")
	said := fmt.Sprint(against(t, v, nil, node.Demand{Spec: small}))
	expectText(t, said, "on the datastore LocalDS_1, Datastore.AllocateSpace", "on the network VM Network, Network.Assign",
		"govc role.create", "-principal="+vspheretest.User, v.Find("Datastore", "LocalDS_0").String())
	if strings.Contains(said, "Host.Config.Power") || strings.Contains(said, vspheretest.Password) {
		t.Errorf("too much is in: %s", said)
	}
}

func TestASocketIsAsWideAsANUMANodeAllows(t *testing.T) {
	r := newRig(t, nil)
	for cpus, cores := range map[node.CPUs]int32{4: 4, 8: 8, 12: 6, 11: 1} {
		spec := small
		spec.CPUs = cpus
		created := r.create(spec)
		if got := *r.VM(r.nameOf(spec)).Config.Hardware.NumCoresPerSocket; got != cores {
			t.Errorf("%v have %d cores a socket, and not %d", cpus, got, cores)
		}
		expectText(t, created.Describe().Held, "paravirtual SCSI", "vmxnet3", fmt.Sprintf("%d-core sockets", cores))
		r.Must(created.Remove(t.Context()))
	}
}
