package kubernetes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// defaultClass returns the class that a claim without one gets, which is the newest that is so marked, or nil.
func defaultClass(all []storagev1.StorageClass) (newest *storagev1.StorageClass) {
	for i, class := range all {
		marked := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		if marked && (newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = &all[i]
		}
	}
	return newest
}

// checkDefaultClass refuses to leave a volume behind for every pod, unless the study has chosen a class that does.
func (s Settings) checkDefaultClass(all []storagev1.StorageClass, demands []node.Demand) []platform.Finding {
	class := defaultClass(all)
	retains := class != nil && class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain
	used := len(s.Datastores) == 0 && slices.ContainsFunc(demands, func(d node.Demand) bool {
		return d.Spec.Role != node.Driver && d.Spec.Datastore == ""
	})
	if !retains || !used {
		return nil
	}
	return []platform.Finding{platform.Block(platform.System,
		fmt.Sprintf("The default storage class, %s, retains volumes, so every pod would leave one behind.", class.Name),
		"Under platform.datastores, name a class that deletes them, or name this one and remove its volumes yourself.")}
}
