package kubernetes

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

const sharedVolume, sharedFolder = "shared", "/shared"

func (s Settings) checkShared(demands []node.Demand) []platform.Finding {
	if s.SharedDatastore != "" {
		return nil
	}
	const remedy = "Name a storage class that offers ReadWriteMany under platform.shared_datastore."
	return platform.CheckUnshared(demands, remedy)
}

// share gives a pod the run's one shared claim, which the first to need it makes.
func (c *cluster) share(ctx context.Context, a *api, l *heldLease, spec node.Spec, pod *corev1.Pod) error {
	claim := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:   l.name + "-" + sharedVolume,
			Labels: map[string]string{runLabel: string(l.run)},
		},
		Spec: claimOf(spec, corev1.ReadWriteMany, c.settings.SharedDatastore),
	}
	source := corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: sharedVolume, VolumeSource: source})
	mount := corev1.VolumeMount{Name: sharedVolume, MountPath: sharedFolder}
	pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, mount)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shares {
		return nil
	}
	err := c.gate.Do(ctx, func(ctx context.Context) error {
		_, err := send(ctx, a, http.MethodPost, claims.in(l.namespace, ""), nil, claim)
		return err
	})
	l.shares = err == nil
	return err
}
