package vsphere_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform/vsphere"
	"tilemark/internal/platform/vsphere/vspheretest"
	"tilemark/internal/study"
)

const vsanPolicy, vsanPolicyID = "vSAN Default Storage Policy", "aa6d5a82-1c88-45da-85d3-3d74b91a5bad"

// first keeps the first request of a method, for what the simulator takes and then ignores.
func first[Request any](r *rig, method string) *atomic.Pointer[Request] {
	var kept atomic.Pointer[Request]
	r.On(method, func(m *simulator.Method) types.BaseMethodFault {
		kept.CompareAndSwap(nil, m.Body.(*Request))
		return nil
	})
	return &kept
}

func policyOf(profiles []types.BaseVirtualMachineProfileSpec) string {
	if len(profiles) != 1 {
		return ""
	}
	return profiles[0].(*types.VirtualMachineDefinedProfileSpec).ProfileId
}

func TestClonesAreLinkedOrFull(t *testing.T) {
	for clone, want := range map[string]string{"linked": "true createNewChildDiskBacking", "full": "false "} {
		r := newRig(t, func(s *vsphere.Settings) { s.Clone = clone })
		request := first[types.CloneVM_Task](r, "CloneVM_Task")
		r.create(small)
		if spec := request.Load().Spec; fmt.Sprint(spec.Snapshot != nil, " ", spec.Location.DiskMoveType) != want {
			t.Errorf("a %s clone is %+v", clone, spec)
		}
		if !r.VM(fmt.Sprintf("tilemark-%s-template", r.run)).Config.Template {
			t.Error("its source is no template")
		}
	}
}

func TestEverySettingReachesTheVM(t *testing.T) {
	v := simulate(t, vspheretest.Echo)
	folder, err := object.NewFolder(v.Admin.Client, v.Find("Folder", "vm")).CreateFolder(t.Context(), "bench")
	v.Must(err)
	r := rigOn(t, v, func(s *vsphere.Settings) {
		s.Datacenter, s.Cluster, s.Folder, s.ResourcePool, s.HardwareVersion = "DC0", "DC0_C0", "bench", "DC0_C0_RP1", 19
		s.Networks = []string{"VM Network", "DC0_DVPG0"}
		s.VM = vsphere.VM{
			CPUReservation: new(study.Percent(0.5)), CPUShares: "low", MemoryShares: "1234", LatencySensitivity: "high", CoresPerSocket: 2,
			CPUsPerNUMANode: 2, NUMANodes: []int32{0, 1}, DiskProvisioning: "eager-zeroed", StoragePolicy: vsanPolicy, Advanced: map[string]string{"a.b": "1", "c": "2"},
		}
		s.Roles = map[string]vsphere.VM{
			"web":   {CPUShares: "High", CPUAffinity: []int32{2, 3}, Advanced: map[string]string{"c": "3"}},
			"web-1": {SRIOV: "0000:3B:00.1", Passthrough: []string{"15b3:a0ef"}},
		}
	})
	spec := small
	spec.CPUs, spec.Memory, spec.Host, spec.Datastore = 3.5, 257*node.MiB, vspheretest.Hosts[1], vspheretest.Datastores[1]
	r.Must(r.Lease(t.Context(), r.run, nil))
	request := first[types.ReconfigVM_Task](r, "ReconfigVM_Task")
	created, err := r.Create(t.Context(), spec, node.Identity{Run: r.run})
	r.Must(err)

	vm, asked := r.VM(r.nameOf(spec)), request.Load().Spec
	c, devices := vm.Config, object.VirtualDeviceList(vm.Config.Hardware.Device)
	disk := devices.SelectByType(&types.VirtualDisk{})[1].(*types.VirtualDisk)
	backing, cards := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo), devices.SelectByType(&types.VirtualEthernetCard{})
	passed := devices.SelectByType(&types.VirtualPCIPassthrough{})[0].GetVirtualDevice().Backing.(*types.VirtualPCIPassthroughDynamicBackingInfo).AllowedDevice[0]
	advanced := object.OptionValueList(c.ExtraConfig).StringMap()
	for want, got := range map[string]string{
		"placed true true true true": fmt.Sprint("placed ", *vm.Parent == folder.Reference(), *vm.ResourcePool == r.Find("ResourcePool", "DC0_C0_RP1"),
			*vm.Runtime.Host == r.Find("HostSystem", spec.Host), *backing.Datastore == r.Find("Datastore", spec.Datastore)),
		"vmx-19 4 2 260":            fmt.Sprint(c.Version, " ", c.Hardware.NumCPU, *c.Hardware.NumCoresPerSocket, c.Hardware.MemoryMB),
		"CPU 3500 7000 high [2 3]":  fmt.Sprintf("CPU %d %d %s %v", *c.CpuAllocation.Reservation, *c.CpuAllocation.Limit, c.CpuAllocation.Shares.Level, c.CpuAffinity.AffinitySet),
		"memory 260 1234 true":      fmt.Sprint("memory ", *c.MemoryAllocation.Reservation, c.MemoryAllocation.Shares.Shares, *c.MemoryReservationLockedToMax),
		"high":                      string(c.LatencySensitivity.Level),
		"disk 1.0 GiB false true":   fmt.Sprint("disk ", node.Bytes(disk.CapacityInBytes), *backing.ThinProvisioned, *backing.EagerlyScrub),
		"2 cards, 0000:3b:00.1":     fmt.Sprint(len(cards), " cards, ", cards[1].(*types.VirtualSriovEthernetCard).SriovBacking.PhysicalFunctionBacking.Id),
		"15b3 a0ef":                 fmt.Sprintf("%x %x", passed.VendorId, passed.DeviceId),
		"[1 3 2 0,1]":               fmt.Sprint([]string{advanced["a.b"], advanced["c"], advanced["numa.vcpu.maxPerVirtualNode"], advanced["numa.nodeAffinity"]}),
		vsanPolicyID + vsanPolicyID: policyOf(asked.VmProfile) + policyOf(asked.DeviceChange[0].GetVirtualDeviceConfigSpec().Profile),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expectText(t, created.Describe().Held, "50% of its CPUs reserved", "100% of its memory reserved", "pinned to CPU 2,3", "high latency sensitivity")
	r.end()
}
