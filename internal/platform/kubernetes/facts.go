package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/version"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// facts is what is known of the cluster from before our first pod.
type facts struct {
	version   string
	openShift bool
	hosts     []corev1.Node
	// hidden is the refusal to list the hosts, which a run can do without.
	hidden error
	// denied holds the rights that the user lacks.
	denied []right

	// Each of these is nil if it could not be read, and then limits nothing.
	classes  []storagev1.StorageClass
	csiNodes []storagev1.CSINode
	quotas   []corev1.ResourceQuota
	// volumes are the persistent volumes, and others are the pods that were running.
	volumes []corev1.PersistentVolume
	others  []otherPod
}

// otherPod holds those fields of a pod that say what it takes of its host.
type otherPod struct {
	Spec struct {
		NodeName   string
		Priority   int32
		Containers []struct{ Resources corev1.ResourceRequirements }
	}
}

// right is a permission that a run needs.
type right struct {
	verb string
	ref
	// replicas is true if only a run with replicas needs the right.
	replicas bool
}

func (r right) String() string { return strings.TrimSuffix(r.verb+" "+r.plural+"/"+r.part, "/") }

func (c *cluster) rights() (all []right) {
	need := func(k kind, part, verbs string, replicas bool) {
		for verb := range strings.FieldsSeq(verbs) {
			all = append(all, right{verb, k.in(c.settings.Namespace, "").sub(part), replicas})
		}
	}
	need(pods, "", "create get delete", false)
	need(pods, "exec", "create", false)
	need(pods, "portforward", "create", false)
	need(pods, "log", "get", false)
	need(claims, "", "get", false)
	if c.settings.SharedDatastore != "" {
		need(claims, "", "create", false)
	}
	need(events, "", "list", false)
	need(statefulSets, "", "create", true)
	need(statefulSets, "scale", "patch", true)
	need(pods, "eviction", "create", true)
	if c.settings.Namespace == "" {
		need(namespaces, "", "create patch list delete", false)
		return all
	}
	need(leases, "", "create patch", false)
	for _, k := range append(slices.Clone(contents), leases) {
		need(k, "", "list deletecollection", false)
	}
	return all
}

// known returns the facts, for a caller whose run has its lease.
func (c *cluster) known() *facts {
	f, _ := c.facts.Known()
	return f
}

func (c *cluster) readFacts(ctx context.Context) (*facts, error) {
	a, err := c.api()
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	result := a.client.Get().AbsPath("version").Do(asking)
	reply, _ := result.Raw()
	var server version.Info
	if err := result.Error(); err != nil {
		return nil, err
	} else if json.Unmarshal(reply, &server) != nil || server.GitVersion == "" {
		return nil, fmt.Errorf("%s is no Kubernetes API server", a.config.Host)
	}
	f := &facts{version: server.GitVersion}
	err = platform.Each([]func() error{
		func() error { return f.readHosts(ctx, a) },
		func() error { return f.readFlavour(ctx, a) },
		func() error { return f.readRights(ctx, a, c.rights()) },
		func() error { return f.readClasses(ctx, a) },
		func() error {
			f.readLimits(ctx, a, c.settings.Namespace)
			return nil
		},
	}, func(read func() error) error { return read() })
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *facts) readHosts(ctx context.Context, a *api) error {
	f.hosts, f.hidden = list[corev1.Node](ctx, a, hosts.in("", ""), nil)
	return unlessForbidden(f.hidden)
}

func (f *facts) readClasses(ctx context.Context, a *api) (err error) {
	f.classes, err = list[storagev1.StorageClass](ctx, a, classes.in("", ""), nil)
	return unlessForbidden(err)
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// readFlavour looks for OpenShift's security API among the server's groups, which every user may list.
func (f *facts) readFlavour(ctx context.Context, a *api) error {
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	reply, err := a.client.Get().AbsPath("apis").DoRaw(ctx)
	if err != nil {
		return unlessForbidden(err)
	}
	var served metav1.APIGroupList
	err = json.Unmarshal(reply, &served)
	f.openShift = slices.ContainsFunc(served.Groups, func(g metav1.APIGroup) bool {
		return g.Name == "security.openshift.io"
	})
	return err
}

func (f *facts) readRights(ctx context.Context, a *api, rights []right) (err error) {
	f.denied, err = platform.Gather(rights, func(r right) ([]right, error) {
		review, err := send(ctx, a, http.MethodPost, reviews.in("", ""), nil, authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: r.namespace, Verb: r.verb, Group: r.group, Resource: r.plural, Subresource: r.part,
			}},
		})
		if err != nil || review.Status.Allowed {
			return nil, err
		}
		return []right{r}, nil
	})
	return err
}

// readLimits reads what a run can do without. A limit that is not read here shows when a pod is made.
func (f *facts) readLimits(ctx context.Context, a *api, namespace string) {
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout/2)
	defer cancel()
	running := query{"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed", "resourceVersion": "0"}
	var reading sync.WaitGroup
	reading.Go(func() { f.csiNodes, _ = list[storagev1.CSINode](ctx, a, csiNodes.in("", ""), nil) })
	reading.Go(func() { f.volumes, _ = list[corev1.PersistentVolume](ctx, a, volumes.in("", ""), nil) })
	reading.Go(func() { f.others, _ = list[otherPod](ctx, a, pods.in("", ""), running) })
	if namespace != "" {
		reading.Go(func() { f.quotas, _ = list[corev1.ResourceQuota](ctx, a, quotas.in(namespace, ""), nil) })
	}
	reading.Wait()
}

// host returns the host of a name, or an empty host if there is none.
func (f *facts) host(name string) *corev1.Node {
	if i := slices.IndexFunc(f.hosts, func(h corev1.Node) bool { return h.Name == name }); i >= 0 {
		return &f.hosts[i]
	}
	return &corev1.Node{}
}

// selected returns the hosts that a node's selector and its "host" allow.
func (f *facts) selected(s Settings, spec node.Spec) []corev1.Node {
	selector := labels.SelectorFromSet(s.selectorOf(spec))
	return slices.DeleteFunc(slices.Clone(f.hosts), func(h corev1.Node) bool {
		return !selector.Matches(labels.Set(h.Labels)) || spec.Host != "" && spec.Host != h.Name
	})
}

// taking returns the hosts on which the scheduler could put a node's pod.
func (f *facts) taking(s Settings, spec node.Spec) []corev1.Node {
	return slices.DeleteFunc(f.selected(s, spec), func(h corev1.Node) bool {
		return h.Spec.Unschedulable || len(s.untolerated(h)) > 0
	})
}

// Describe returns the hosts that can take nodes.
func (c *cluster) Describe(ctx context.Context) (described []record.Host, err error) {
	f, err := c.facts.Get(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range f.taking(c.settings, node.Spec{}) {
		info := h.Status.NodeInfo
		described = append(described, record.Host{
			Name:   h.Name,
			CPUs:   int(h.Status.Capacity.Cpu().Value()),
			Memory: h.Status.Capacity.Memory().Value(),
			Kernel: "Linux " + info.KernelVersion,
			Engine: fmt.Sprintf("Kubernetes %s, with kubelet %s and %s, on %s",
				f.version, info.KubeletVersion, info.ContainerRuntimeVersion, info.OSImage),
		})
	}
	return described, nil
}
