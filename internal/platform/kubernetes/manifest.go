package kubernetes

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

const (
	container = "node"
	// A claim is named after its pod and dataVolume. It may hold "lost+found", so the agent has a folder within it.
	dataVolume, dataFolder, nodeFolder = "data", "/data/node", "/node/"
	defaultDisk                        = 32 * node.GiB
	// loader waits for the agent. A container that is restarted then waits for ever, and is seen to have died.
	loader = "cd " + nodeFolder + " && until [ -e ready ]; do sleep 0.2; done && rm ready && exec sh start"
	// drainSeconds is how long a replica goes on serving after it has been told to end.
	drainSeconds = 5
)

func needsRoot(spec node.Spec) bool { return spec.Privileges.Has(node.OwnSystem) }

// needsBaseline reports whether a node's pod takes more than the restricted standard allows.
func (s Settings) needsBaseline(spec node.Spec) bool {
	return needsRoot(spec) || spec.Image.Name != "" && s.RunAs == nil
}

func sideOf(spec node.Spec) string {
	if spec.Role == node.Driver {
		return "drivers"
	}
	return "nodes"
}

func (s Settings) selectorOf(spec node.Spec) map[string]string {
	selector := map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: string(node.Remote())}
	if spec.Role == node.Driver {
		maps.Copy(selector, s.DriverSelector)
	} else {
		maps.Copy(selector, s.Selector)
	}
	return selector
}

// noEvictionAnnotations returns the annotations that ask autoscalers and the descheduler to leave a pod alone.
// Unlike a disruption budget, they do not hinder an eviction that we ask for.
func noEvictionAnnotations() map[string]string {
	return map[string]string{
		"cluster-autoscaler.kubernetes.io/safe-to-evict":     "false",
		"karpenter.sh/do-not-disrupt":                        "true",
		"descheduler.alpha.kubernetes.io/prefer-no-eviction": "true",
	}
}

// manifest returns a node's pod.
func (s Settings) manifest(l *heldLease, spec node.Spec) corev1.Pod {
	labels := map[string]string{runLabel: string(l.run), sideLabel: sideOf(spec)}
	podName := l.name + "-" + string(spec.Name)
	named := metav1.ObjectMeta{Name: podName, Labels: labels, Annotations: noEvictionAnnotations()}
	pod := corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), NodeSelector: s.selectorOf(spec),
		Tolerations: s.tolerations(),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: l.owner.user, RunAsGroup: l.owner.group, FSGroup: l.owner.group,
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: container, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: dataVolume, VolumeSource: s.dataOf(spec, maps.Clone(labels))},
		},
		Containers: []corev1.Container{s.containerOf(spec)},
	}}
	if needsRoot(spec) {
		security := pod.Spec.SecurityContext
		security.RunAsUser, security.RunAsGroup = new(int64(0)), new(int64(0))
		security.RunAsNonRoot = nil
		security.FSGroup = nil
	}
	for _, name := range s.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if spec.Image.Name != "" {
		s.startFromImage(&pod, spec)
	}
	place(&pod, spec)
	return pod
}

func (s Settings) containerOf(spec node.Spec) corev1.Container {
	environment, value, _ := strings.Cut(payload.Environment, "=")
	c := corev1.Container{
		Name: container, Image: s.Image, Command: []string{"sh", "-c", loader}, Resources: s.resourcesOf(spec),
		Env: []corev1.EnvVar{{Name: environment, Value: value}, {Name: "HOME", Value: nodeFolder}},
		VolumeMounts: []corev1.VolumeMount{
			{Name: container, MountPath: nodeFolder},
			{Name: dataVolume, MountPath: "/" + dataVolume},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	if spec.CPUs > 0 {
		c.Env = append(c.Env, corev1.EnvVar{Name: "GOMAXPROCS", Value: strconv.Itoa(platform.CeilCPUs(spec.CPUs))})
	}
	if needsRoot(spec) {
		for _, name := range platform.LinuxCapabilities(spec.Privileges) {
			c.SecurityContext.Capabilities.Add = append(c.SecurityContext.Capabilities.Add, corev1.Capability(name))
		}
	}
	return c
}

// requested returns what the scheduler is to set aside. A pod without a ceiling on its CPUs is weighted like one
// with a ceiling of 1.
func (s Settings) requested(spec node.Spec) (node.CPUs, node.Bytes) {
	if spec.Reserve {
		return spec.CPUs, spec.Memory
	}
	return cmp.Or(spec.CPUs, 1) * node.CPUs(s.Requests), node.Bytes(float64(spec.Memory) * float64(s.Requests))
}

func (s Settings) resourcesOf(spec node.Spec) corev1.ResourceRequirements {
	amounts := func(cpus node.CPUs, memory node.Bytes) corev1.ResourceList {
		all := corev1.ResourceList{}
		if cpus > 0 {
			all[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(1, int64(cpus*1000+0.5)), resource.DecimalSI)
		}
		if memory > 0 {
			all[corev1.ResourceMemory] = *resource.NewQuantity(int64(memory), resource.BinarySI)
		}
		return all
	}
	return corev1.ResourceRequirements{Requests: amounts(s.requested(spec)), Limits: amounts(spec.CPUs, spec.Memory)}
}

// hasClaim reports whether a node's data is on a claim. One that stores nothing has a claim only if the study says
// how large or where, since a host can attach only so many volumes.
func (s Settings) hasClaim(spec node.Spec) bool {
	if s.DataVolume == EmptyDir || spec.Role == node.Driver {
		return false
	}
	return !spec.Stateless || spec.Disk > 0 || spec.Datastore != ""
}

// classOf returns the storage class that the study gives a node's claim, or "" for the cluster's default.
func (s Settings) classOf(spec node.Spec) string {
	if spec.Datastore == "" && len(s.Datastores) > 0 {
		return s.Datastores[0]
	}
	return spec.Datastore
}

// dataOf returns a volume that lives and dies with its pod.
func (s Settings) dataOf(spec node.Spec, labels map[string]string) corev1.VolumeSource {
	if !s.hasClaim(spec) {
		folder := &corev1.EmptyDirVolumeSource{}
		if spec.Disk > 0 {
			folder.SizeLimit = resource.NewQuantity(int64(spec.Disk), resource.BinarySI)
		}
		return corev1.VolumeSource{EmptyDir: folder}
	}
	claim := claimOf(spec, corev1.ReadWriteOnce, s.classOf(spec))
	template := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: claim}
	return corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}
}

// claimOf returns a claim of the size of a node's disk. Without a class, it gets the cluster's default class.
func claimOf(spec node.Spec, mode corev1.PersistentVolumeAccessMode, class string) corev1.PersistentVolumeClaimSpec {
	size := resource.NewQuantity(int64(cmp.Or(spec.Disk, defaultDisk)), resource.BinarySI)
	claim := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{mode},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *size}},
	}
	if class != "" {
		claim.StorageClassName = &class
	}
	return claim
}

// place asks the scheduler for the host with the fewest nodes, which spreads nodes and keeps drivers from them.
// An anti-affinity would also keep later nodes from the drivers' hosts, and so take those out of a search.
func place(pod *corev1.Pod, spec node.Spec) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector: &metav1.LabelSelector{
			MatchLabels: map[string]string{runLabel: pod.Labels[runLabel], sideLabel: sideOf(node.Spec{})},
		},
	}}
	if spec.Host != "" {
		onHost := &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.Host}},
			}}},
		}
		pod.Spec.Affinity = &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onHost},
		}
	}
}
