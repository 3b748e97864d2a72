package vsphere

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// VM is the settings of a node's virtual machine. What is zero is left to vSphere.
type VM struct {
	// A reservation is a share of what the node has.
	CPUReservation     *study.Percent `study:"cpu_reservation,max=100%"`
	MemoryReservation  *study.Percent `study:"memory_reservation,max=100%"`
	CPUShares          string         `study:"cpu_shares"`
	MemoryShares       string         `study:"memory_shares"`
	LatencySensitivity string         `study:"latency_sensitivity,oneof=normal|high"`
	CPUAffinity        []int32        `study:"cpu_affinity,max=4095"`

	CoresPerSocket  int32   `study:"cores_per_socket,min=1,max=1024"`
	CPUsPerNUMANode int32   `study:"cpus_per_numa_node,min=1,max=1024"`
	NUMANodes       []int32 `study:"numa_nodes,max=1023"`

	// SRIOV is the PCI address of a physical function, which makes the last card one of its virtual functions.
	SRIOV string `study:"sriov"`
	// Passthrough holds PCI devices, each as VENDOR:DEVICE.
	Passthrough []string `study:"passthrough"`

	DiskProvisioning string `study:"disk_provisioning,oneof=thin|thick|eager-zeroed"`
	StoragePolicy    string `study:"storage_policy"`

	Advanced map[string]string `study:"advanced"`
}

var (
	pciAddress = regexp.MustCompile(`^(?i)[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	pciDevice  = regexp.MustCompile(`^(?i)[0-9a-f]{4}:[0-9a-f]{4}$`)
)

func (v VM) check(at study.Section) {
	for key, shares := range map[string]string{"cpu_shares": v.CPUShares, "memory_shares": v.MemoryShares} {
		if shares != "" && sharesOf(shares) == nil {
			at.Key(key).Faultf("%s must be low, normal, high or a number from 1 to 1000000, and not %q",
				at.Key(key), shares)
		}
	}
	if v.SRIOV != "" && !pciAddress.MatchString(v.SRIOV) {
		at.Key("sriov").Faultf("%s must be a PCI address such as 0000:3b:00.1, and not %q", at.Key("sriov"), v.SRIOV)
	}
	for i, device := range v.Passthrough {
		if !pciDevice.MatchString(device) {
			at.Key("passthrough").Index(i).Faultf("a device must be its vendor's id and its own, "+
				"such as 15b3:101e, and not %q", device)
		}
	}
	for key := range v.Advanced {
		if lower := strings.ToLower(key); strings.HasPrefix(lower, guestinfo) || lower == labelKey {
			at.Key("advanced").Key(key).Faultf("the advanced setting %q is tilemark's own", key)
		}
	}
}

// vmOf returns a node's settings, with what they imply.
func (s Settings) vmOf(spec node.Spec) VM {
	v, whole := s.with(s.Roles[string(spec.Role)]).with(s.Roles[string(spec.Name)]), new(study.Percent(1))
	if spec.Reserve {
		v.CPUReservation = whole
	}
	// Without its memory reserved such a VM does not start, and high sensitivity gives it cores of its own only if it
	// has reserved those.
	if v.LatencySensitivity == "high" {
		v.CPUReservation, v.MemoryReservation = cmp.Or(v.CPUReservation, whole), whole
	}
	if v.hasDevices() {
		v.MemoryReservation = whole
	}
	return v
}

func (v VM) with(own VM) VM {
	advanced := map[string]string{}
	maps.Copy(advanced, v.Advanced)
	maps.Copy(advanced, own.Advanced)
	return VM{
		CPUReservation:     cmp.Or(own.CPUReservation, v.CPUReservation),
		MemoryReservation:  cmp.Or(own.MemoryReservation, v.MemoryReservation),
		CPUShares:          cmp.Or(own.CPUShares, v.CPUShares),
		MemoryShares:       cmp.Or(own.MemoryShares, v.MemoryShares),
		LatencySensitivity: cmp.Or(own.LatencySensitivity, v.LatencySensitivity),
		CPUAffinity:        either(own.CPUAffinity, v.CPUAffinity),
		CoresPerSocket:     cmp.Or(own.CoresPerSocket, v.CoresPerSocket),
		CPUsPerNUMANode:    cmp.Or(own.CPUsPerNUMANode, v.CPUsPerNUMANode),
		NUMANodes:          either(own.NUMANodes, v.NUMANodes),
		SRIOV:              cmp.Or(own.SRIOV, v.SRIOV),
		Passthrough:        either(own.Passthrough, v.Passthrough),
		DiskProvisioning:   cmp.Or(own.DiskProvisioning, v.DiskProvisioning),
		StoragePolicy:      cmp.Or(own.StoragePolicy, v.StoragePolicy),
		Advanced:           advanced,
	}
}

func either[T any](own, general []T) []T {
	if own != nil {
		return own
	}
	return general
}

// all returns the general settings, and those of each role and node.
func (s Settings) all() []VM { return append(slices.Collect(maps.Values(s.Roles)), s.VM) }

func (v VM) hasDevices() bool { return v.SRIOV != "" || len(v.Passthrough) > 0 }

func (v VM) thin() bool { return v.DiskProvisioning == "" || v.DiskProvisioning == "thin" }

// reserved returns a reservation's part of an amount.
func reserved(share *study.Percent, amount float64) float64 {
	if share == nil {
		return 0
	}
	return float64(*share) * amount
}

// listed reads like "2,3".
func listed(numbers []int32) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(int(n))
	}
	return strings.Join(texts, ",")
}
