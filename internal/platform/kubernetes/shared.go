package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

const sharedVolume, sharedFolder = "shared", "/shared"

// checkShared refuses nodes that need a folder in common, and would get none.
func (s Settings) checkShared(demands []node.Demand) []platform.Finding {
	i := slices.IndexFunc(demands, func(d node.Demand) bool { return d.Spec.Shares })
	// A role's nodes follow each other, and those of the next instance do not.
	if s.SharedDatastore != "" || i < 0 || i+1 == len(demands) || demands[i+1].Spec.Role != demands[i].Spec.Role {
		return nil
	}
	return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("The nodes of %s need a folder in common.", demands[i].Spec.Role),
		"Name a storage class that offers ReadWriteMany under platform.shared_datastore.")}
}

// share gives a pod the run's one shared claim, which the first to need it makes.
func (c *cluster) share(ctx context.Context, a *api, l *lease, spec node.Spec, pod *corev1.Pod) error {
	claim := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: l.name + "-" + sharedVolume, Labels: map[string]string{runLabel: string(l.run)}},
		Spec:       claimOf(spec, corev1.ReadWriteMany, c.settings.SharedDatastore),
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: sharedVolume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}},
	})
	pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: sharedVolume, MountPath: sharedFolder})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shares {
		return nil
	}
	err := c.gate.Make(ctx, func(ctx context.Context) error {
		_, err := send(ctx, a, http.MethodPost, claims.in(l.namespace, ""), nil, claim)
		return err
	})
	l.shares = err == nil
	return err
}
