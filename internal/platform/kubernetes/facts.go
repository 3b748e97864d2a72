package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/version"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// facts is what is known of the cluster from before our first pod.
type facts struct {
	version string
	hosts   []corev1.Node
	// hidden is the refusal to list the hosts, which a run can do without.
	hidden error
	// classes is empty if the user may not list them.
	classes []storagev1.StorageClass
	// denied holds the rights that the user lacks.
	denied []right
}

// right is a permission that a run needs.
type right struct {
	verb string
	ref
	// replicas is true if only they need it.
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

func (c *cluster) known() *facts {
	c.learning.Lock()
	defer c.learning.Unlock()
	return c.facts
}

func (c *cluster) learn(ctx context.Context) (*facts, error) {
	c.learning.Lock()
	defer c.learning.Unlock()
	a, err := c.api()
	if err != nil || c.facts != nil {
		return c.facts, err
	}
	asking, cancel := context.WithTimeout(ctx, platform.Silence)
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
	if f.hosts, f.hidden = list[corev1.Node](ctx, a, hosts.in("", ""), nil); f.hidden != nil && !apierrors.IsForbidden(f.hidden) {
		return nil, f.hidden
	}
	f.classes, err = list[storagev1.StorageClass](ctx, a, classes.in("", ""), nil)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	f.denied, err = platform.Gather(c.rights(), func(r right) ([]right, error) {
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
	if err != nil {
		return nil, err
	}
	c.facts = f
	return f, nil
}

// host returns an empty one for a name that is not known.
func (f *facts) host(name string) *corev1.Node {
	if i := slices.IndexFunc(f.hosts, func(h corev1.Node) bool { return h.Name == name }); i >= 0 {
		return &f.hosts[i]
	}
	return &corev1.Node{}
}

// taking returns the hosts on which the scheduler could put a pod with a selector.
func (f *facts) taking(selector map[string]string) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(f.hosts), func(h corev1.Node) bool {
		return h.Spec.Unschedulable || !labels.SelectorFromSet(selector).Matches(labels.Set(h.Labels)) ||
			slices.ContainsFunc(h.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	})
}

// Describe returns the hosts that can take nodes.
func (c *cluster) Describe(ctx context.Context) (described []record.Host, err error) {
	f, err := c.learn(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range f.taking(c.settings.selectorOf(node.Spec{})) {
		info := h.Status.NodeInfo
		described = append(described, record.Host{
			Name: h.Name, CPUs: int(h.Status.Capacity.Cpu().Value()), Memory: h.Status.Capacity.Memory().Value(), Kernel: "Linux " + info.KernelVersion,
			Engine: fmt.Sprintf("Kubernetes %s, with kubelet %s and %s, on %s", f.version, info.KubeletVersion, info.ContainerRuntimeVersion, info.OSImage),
		})
	}
	return described, nil
}
