package vsphere

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// dataUnit is the data disk's place on the controller, after the system's.
// A linked clone's own disk cannot be made larger.
const dataUnit = 1

// memoryMB is a multiple of 4, as vSphere requires.
func memoryMB(spec node.Spec) int64 {
	return int64((spec.Memory + 4*node.MiB - 1) / (4 * node.MiB) * 4)
}

// hardware returns what makes a clone of the template into the node.
func (g *guest) hardware(t *template) types.VirtualMachineConfigSpec {
	v := g.settings
	mhz := float64(g.Spec.CPUs) * float64(g.home.mhz)
	config := types.VirtualMachineConfigSpec{
		NumCPUs: int32(platform.CeilCPUs(g.Spec.CPUs)), MemoryMB: memoryMB(g.Spec),
		VmProfile: g.profile(), DeviceChange: g.devices(t),
		CpuAllocation:    allocation(reserved(v.CPUReservation, mhz), v.CPUShares),
		MemoryAllocation: allocation(reserved(v.MemoryReservation, float64(memoryMB(g.Spec))), v.MemoryShares),
	}
	if g.fractional() {
		config.CpuAllocation.Limit = new(int64(math.Round(mhz)))
	}
	if v.hasDevices() {
		config.MemoryReservationLockedToMax = new(true)
	}
	if v.LatencySensitivity != "" {
		config.LatencySensitivity = &types.LatencySensitivity{
			Level: types.LatencySensitivitySensitivityLevel(v.LatencySensitivity),
		}
	}
	if len(v.CPUAffinity) > 0 {
		config.CpuAffinity = &types.VirtualMachineAffinityInfo{AffinitySet: v.CPUAffinity}
	}
	config.NumCoresPerSocket = new(g.coresPerSocket())
	advanced := v.advanced()
	for _, key := range slices.Sorted(maps.Keys(advanced)) {
		config.ExtraConfig = append(config.ExtraConfig, option(key, advanced[key]))
	}
	return config
}

func (g *guest) fractional() bool { return g.Spec.CPUs != node.CPUs(platform.CeilCPUs(g.Spec.CPUs)) }

// advanced returns the VM's advanced settings. NUMA is set through them, since only vSphere 8 has an API for it.
func (v VM) advanced() map[string]string {
	all := map[string]string{}
	if n := strconv.Itoa(int(v.CPUsPerNUMANode)); v.CPUsPerNUMANode > 0 {
		all["numa.vcpu.maxPerVirtualNode"], all["numa.vcpu.min"] = n, n
	}
	if len(v.NUMANodes) > 0 {
		all["numa.nodeAffinity"] = listed(v.NUMANodes)
	}
	maps.Copy(all, v.Advanced)
	return all
}

func allocation(reservation float64, shares string) *types.ResourceAllocationInfo {
	return &types.ResourceAllocationInfo{
		Reservation: new(int64(math.Round(reservation))), Limit: new(int64(-1)),
		Shares: sharesOf(cmp.Or(shares, "normal")),
	}
}

// sharesOf returns nil for what is neither a level nor a number of shares.
func sharesOf(text string) *types.SharesInfo {
	if level := strings.ToLower(text); slices.Contains([]string{"low", "normal", "high"}, level) {
		return &types.SharesInfo{Level: types.SharesLevel(level)}
	}
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n >= 1 && n <= 1_000_000 {
		return &types.SharesInfo{Level: types.SharesLevelCustom, Shares: int32(n)}
	}
	return nil
}

// profile is empty without a storage policy.
func (g *guest) profile() []types.BaseVirtualMachineProfileSpec {
	if g.settings.StoragePolicy == "" {
		return nil
	}
	id := g.inventory.policies[g.settings.StoragePolicy]
	return []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: id}}
}

func (g *guest) devices(t *template) (changes []types.BaseVirtualDeviceConfigSpec) {
	v := g.settings
	add := func(device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
		device.GetVirtualDevice().Key = int32(-100 - len(changes)) // vSphere gives the real ones
		change := &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: device}
		changes = append(changes, change)
		return change
	}
	size := int64((g.Spec.Disk + node.MiB - 1) / node.MiB * node.MiB)
	placed := types.VirtualDevice{
		ControllerKey: t.controller, UnitNumber: new(int32(dataUnit)),
		Backing: &types.VirtualDiskFlatVer2BackingInfo{
			DiskMode: string(types.VirtualDiskModePersistent), ThinProvisioned: new(v.thin()),
			EagerlyScrub: new(v.DiskProvisioning == "eager-zeroed"),
		},
	}
	disk := add(&types.VirtualDisk{CapacityInBytes: size, CapacityInKB: size / 1024, VirtualDevice: placed})
	disk.FileOperation, disk.Profile = types.VirtualDeviceConfigSpecFileOperationCreate, g.profile()

	for i, network := range g.inventory.networks {
		card := types.VirtualEthernetCard{
			AddressType: string(types.VirtualEthernetCardMacTypeManual), MacAddress: g.Addresses.MACs[i],
			VirtualDevice: types.VirtualDevice{
				Backing: network.backing, Connectable: &types.VirtualDeviceConnectInfo{StartConnected: true},
			},
		}
		if v.SRIOV == "" || i < len(g.inventory.networks)-1 {
			add(&types.VirtualVmxnet3{VirtualVmxnet: types.VirtualVmxnet{VirtualEthernetCard: card}})
			continue
		}
		// BYPASS has the function found by its address on whichever host the VM starts.
		function := &types.VirtualPCIPassthroughDeviceBackingInfo{
			Id: strings.ToLower(v.SRIOV), DeviceId: "0", SystemId: "BYPASS",
		}
		backing := &types.VirtualSriovEthernetCardSriovBackingInfo{PhysicalFunctionBacking: function}
		add(&types.VirtualSriovEthernetCard{VirtualEthernetCard: card, SriovBacking: backing})
	}
	for _, ids := range v.Passthrough {
		var allowed types.VirtualPCIPassthroughAllowedDevice
		_, _ = fmt.Sscanf(ids, "%x:%x", &allowed.VendorId, &allowed.DeviceId) // the study's check has matched it
		add(&types.VirtualPCIPassthrough{VirtualDevice: types.VirtualDevice{
			Backing: &types.VirtualPCIPassthroughDynamicBackingInfo{
				AllowedDevice: []types.VirtualPCIPassthroughAllowedDevice{allowed},
			},
		}})
	}
	return changes
}

// dataDisk returns nil if a VM has none.
func dataDisk(devices object.VirtualDeviceList) *types.VirtualDisk {
	for _, device := range devices {
		if disk, ok := device.(*types.VirtualDisk); ok && disk.UnitNumber != nil && *disk.UnitNumber == dataUnit {
			return disk
		}
	}
	return nil
}

func (g *guest) Describe() record.Node {
	v := g.settings
	held := []string{
		"vSphere VM", g.cluster.settings.Clone + " clone", cmp.Or(v.DiskProvisioning, "thin") + " data disk",
	}
	held = append(held, g.describeHardware()...)
	say := func(applies bool, format string, args ...any) {
		if applies {
			held = append(held, fmt.Sprintf(format, args...))
		}
	}
	say(g.cluster.settings.HardwareVersion > 0, "hardware version %d", g.cluster.settings.HardwareVersion)
	say(g.fractional(), "with a CPU limit")
	say(v.CPUReservation != nil, "%v of its CPUs reserved", v.CPUReservation)
	say(v.MemoryReservation != nil, "%v of its memory reserved", v.MemoryReservation)
	say(v.CPUShares != "", "%s CPU shares", v.CPUShares)
	say(v.MemoryShares != "", "%s memory shares", v.MemoryShares)
	say(v.LatencySensitivity != "", "%s latency sensitivity", v.LatencySensitivity)
	say(len(v.CPUAffinity) > 0, "pinned to CPU %s", listed(v.CPUAffinity))
	say(v.CPUsPerNUMANode > 0, "up to %d CPUs a NUMA node", v.CPUsPerNUMANode)
	say(len(v.NUMANodes) > 0, "on NUMA node %s", listed(v.NUMANodes))
	say(v.SRIOV != "", "an SR-IOV card")
	say(len(v.Passthrough) > 0, "devices passed through")
	say(v.StoragePolicy != "", "a storage policy")
	say(len(v.Advanced) > 0, "advanced settings")
	return record.Node{
		Name: string(g.Spec.Name), Role: string(g.Spec.Role), Host: g.host.Load().Name,
		CPUs: float64(g.Spec.CPUs), Memory: memoryMB(g.Spec) * int64(node.MiB),
		Held: strings.Join(held, ", "), Pinned: len(v.CPUAffinity) > 0,
	}
}
