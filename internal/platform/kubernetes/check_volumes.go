package kubernetes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// largestClaim is that of the largest block volumes on offer.
const largestClaim = 64 << 10 * node.GiB

// noProvisioner marks a class whose volumes an administrator makes beforehand.
const noProvisioner = "kubernetes.io/no-provisioner"

// withoutClaims is the remedy for claims that cannot be had.
const withoutClaims = "set platform.data_volume to emptyDir"

// migratedDrivers gives the CSI drivers that do the work of the provisioners which Kubernetes once had built in.
var migratedDrivers = map[string]string{
	"kubernetes.io/aws-ebs":         "ebs.csi.aws.com",
	"kubernetes.io/azure-disk":      "disk.csi.azure.com",
	"kubernetes.io/azure-file":      "file.csi.azure.com",
	"kubernetes.io/cinder":          "cinder.csi.openstack.org",
	"kubernetes.io/gce-pd":          "pd.csi.storage.gke.io",
	"kubernetes.io/vsphere-volume":  "csi.vsphere.vmware.com",
	"kubernetes.io/portworx-volume": "pxd.portworx.com",
}

func (s Settings) checkDiskSizes(demands []node.Demand) (findings []platform.Finding) {
	sized := slices.Clone(demands)
	for i, d := range sized {
		if s.hasClaim(d.Spec) {
			sized[i].Spec.Disk = cmp.Or(d.Spec.Disk, defaultDisk)
		}
	}
	tooLarge := func(d node.Demand) bool { return s.hasClaim(d.Spec) && d.Spec.Disk > largestClaim }
	for _, d := range platform.FirstOfEachRole(sized, tooLarge) {
		findings = append(findings, platform.Block(platform.Disk,
			fmt.Sprintf("Node %s asks for %v of disk, and a claim may have %v.",
				d.Spec.Name, d.Spec.Disk, largestClaim),
			fmt.Sprintf("Lower nodes.%s.disk.", d.Spec.Role)))
	}
	return append(findings, platform.CheckDiskCeilings(sized)...)
}

// class returns the storage class of a name or, for "", the default, which is the newest that is so marked.
// It returns nil if there is none, or if the classes cannot be read.
func (f *facts) class(name string) (found *storagev1.StorageClass) {
	for i, class := range f.classes {
		marked := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		newer := found == nil || class.CreationTimestamp.After(found.CreationTimestamp.Time)
		if name == class.Name || name == "" && marked && newer {
			found = &f.classes[i]
		}
	}
	return found
}

// className gives "" the name of the default class, if that is known.
func (f *facts) className(name string) string {
	if class := f.class(name); class != nil {
		return class.Name
	}
	return name
}

// claimsByClass counts the nodes' own claims by the class that the study names, which is "" for the default.
func (s Settings) claimsByClass(demands []node.Demand) map[string]int {
	counts := map[string]int{}
	for _, d := range demands {
		if s.hasClaim(d.Spec) {
			counts[s.classOf(d.Spec)]++
		}
	}
	return counts
}

func (s Settings) sharedClaimOf(demands []node.Demand) (spec node.Spec, needed bool) {
	i := slices.IndexFunc(demands, func(d node.Demand) bool { return d.Spec.Shares })
	if i < 0 || s.SharedDatastore == "" {
		return node.Spec{}, false
	}
	return demands[i].Spec, true
}

func (s Settings) checkClasses(f *facts, demands []node.Demand) (findings []platform.Finding) {
	if f.classes == nil {
		return nil
	}
	counts := s.claimsByClass(demands)
	if _, needed := s.sharedClaimOf(demands); needed {
		counts[s.SharedDatastore]++
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		class := f.class(name)
		switch {
		case class == nil || class.Provisioner == noProvisioner:
			findings = append(findings, f.checkReadyVolumes(name, counts[name])...)
		case name == "" && class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain:
			findings = append(findings, platform.Block(platform.System,
				fmt.Sprintf("The default storage class, %s, retains volumes, so every pod would leave one behind.",
					class.Name),
				"Under platform.datastores, name a class that deletes them, "+
					"or name this one and remove its volumes yourself."))
		}
	}
	return findings
}

// checkReadyVolumes is for claims that no provisioner serves, and that can have only the volumes that exist.
func (f *facts) checkReadyVolumes(name string, need int) []platform.Finding {
	have := 0
	for _, v := range f.volumes {
		if v.Spec.StorageClassName == f.className(name) && v.Status.Phase == corev1.VolumeAvailable {
			have++
		}
	}
	var names []string
	for _, class := range f.classes {
		names = append(names, class.Name)
	}
	const remedy = "Name a storage class under platform.datastores, or " + withoutClaims + "."
	finding := platform.Block(platform.System, "", remedy)
	switch {
	case f.volumes == nil || need <= have:
		return nil
	case have > 0 || f.class(name) != nil:
		finding.Topic = platform.Volumes
		finding.Message = fmt.Sprintf(
			"There would be %d claims of the storage class %q, which makes no volumes and has %d available.",
			need, f.className(name), have)
		finding.Remedy = "Add persistent volumes, lower the load, or " + withoutClaims + "."
	case name != "":
		finding.Message = fmt.Sprintf("The cluster has no storage class %q%s", name, study.Suggest(name, names))
	default:
		finding.Message = fmt.Sprintf("The cluster has no default storage class (it has: %s).",
			cmp.Or(strings.Join(names, ", "), "none"))
	}
	if !strings.HasSuffix(finding.Message, ".") && !strings.HasSuffix(finding.Message, "?") {
		finding.Message += "."
	}
	return []platform.Finding{finding}
}

// checkAttachLimits refuses more claims than the hosts can attach of their class's driver.
func (s Settings) checkAttachLimits(f *facts, p pool) (findings []platform.Finding) {
	if f.csiNodes == nil {
		return nil
	}
	needs := map[string]int{}
	for name, count := range s.claimsByClass(p.demands) {
		if class := f.class(name); class != nil {
			needs[cmp.Or(migratedDrivers[class.Provisioner], class.Provisioner)] += count
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(needs)) {
		free, installed := f.attachable(p.hosts, driver, needs[driver])
		switch {
		case !installed && strings.Contains(driver, "csi"): // a provisioner that is no CSI driver is on no host's list
			findings = append(findings, platform.Block(platform.System,
				fmt.Sprintf("The claims' storage class needs the driver %s, which none of the nodes' hosts has.",
					driver),
				"Install it, name another class under platform.datastores, or "+withoutClaims+"."))
		case installed && needs[driver] > free:
			findings = append(findings, platform.Block(platform.Volumes,
				fmt.Sprintf("There would be %d claims, and their hosts can attach only %d more volumes of %s.",
					needs[driver], free, driver),
				"Add a host, lower the load, or "+withoutClaims+"."))
		}
	}
	return findings
}

// attachable returns how many more volumes of a CSI driver some hosts can attach, and whether any has the driver.
// A host without a limit can attach all that are wanted.
func (f *facts) attachable(hosts []corev1.Node, driver string, wanted int) (free int, installed bool) {
	limits := map[string]*storagev1.VolumeNodeResources{}
	for _, n := range f.csiNodes {
		for _, d := range n.Spec.Drivers {
			if d.Name == driver {
				limits[n.Name] = cmp.Or(d.Allocatable, &storagev1.VolumeNodeResources{})
			}
		}
	}
	for _, h := range hosts {
		limit := limits[h.Name]
		if limit == nil {
			continue
		}
		if limit.Count == nil {
			return wanted, true
		}
		attached := 0
		for _, volume := range h.Status.VolumesAttached {
			if strings.HasPrefix(string(volume.Name), "kubernetes.io/csi/"+driver+"^") {
				attached++
			}
		}
		free += max(0, int(*limit.Count)-attached)
		installed = true
	}
	return free, installed
}
