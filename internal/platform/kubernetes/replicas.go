package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// replicas is a StatefulSet, through which the cluster itself adds, removes and replaces a role's pods.
// Its ordinals are the numbers that end the nodes' names.
type replicas struct {
	api *api
	at  ref

	mu  sync.Mutex
	uid types.UID
	// wanted holds the ordinals of the nodes.
	wanted map[int]bool
}

func (l *heldLease) replicasOf(a *api, pod string) (_ *replicas, ordinal int) {
	dash := strings.LastIndexByte(pod, '-')
	ordinal, _ = strconv.Atoi(pod[dash+1:]) // a replica's name ends in its number
	name := pod[:dash]
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sets[name] == nil {
		l.sets[name] = &replicas{api: a, at: statefulSets.in(l.namespace, name), wanted: map[int]bool{}}
	}
	return l.sets[name], ordinal
}

// highest must be called with the lock held.
func (r *replicas) highest() int { return slices.Max(append(slices.Collect(maps.Keys(r.wanted)), 0)) }

// add has the set reach as far as an ordinal.
func (r *replicas) add(ctx context.Context, ordinal int, like corev1.Pod) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted[ordinal] = true
	if r.uid != "" {
		return r.scale(ctx)
	}
	like.Labels[setLabel] = r.at.name
	like.Spec.RestartPolicy = corev1.RestartPolicyAlways
	like.Spec.TerminationGracePeriodSeconds = new(int64(drainSeconds + 1))
	drain := &corev1.ExecAction{Command: []string{"sleep", strconv.Itoa(drainSeconds)}}
	like.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: drain}}
	made, err := send(ctx, r.api, http.MethodPost, statefulSets.in(r.at.namespace, ""), nil, appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: r.at.name, Labels: like.Labels},
		Spec: appsv1.StatefulSetSpec{
			Replicas:            new(int32(r.highest())),
			Ordinals:            &appsv1.StatefulSetOrdinals{Start: 1},
			PodManagementPolicy: appsv1.ParallelPodManagement,
			ServiceName:         r.at.name,
			Selector:            &metav1.LabelSelector{MatchLabels: like.Labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: like.Labels, Annotations: like.Annotations}, Spec: like.Spec,
			},
		},
	})
	r.uid = made.UID
	return err
}

// drop gives up an ordinal, and reports whether the set now ends below it. If not, the caller deletes the pod,
// and an idle loader takes its place until it is wanted again or those above it go.
func (r *replicas) drop(ctx context.Context, ordinal int) (below bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.wanted, ordinal)
	return r.highest() < ordinal, r.scale(ctx)
}

func (r *replicas) scale(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, r.highest())
	_, err := r.api.do(ctx, http.MethodPatch, r.at.sub("scale"), nil, patch)
	return err
}

// trouble returns the cluster's reason for not making a pod, if it has one.
func (r *replicas) trouble(ctx context.Context) string {
	r.mu.Lock()
	uid := r.uid
	r.mu.Unlock()
	return lastWarning(r.api.eventsOf(ctx, r.at.namespace, uid))
}
