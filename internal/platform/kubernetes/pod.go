package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// pod is a node. A later one can have its name, but not its uid.
type pod struct {
	api       *api
	at        ref
	uid       types.UID
	address   string
	described record.Node
	// ofImage is true if it runs an image of the user's, which may have no shell.
	ofImage bool
	// set is nil unless it is a replica.
	set     *replicas
	ordinal int
	// refused is true if the last connection did not reach the agent.
	refused atomic.Bool
	// dismissed is true from just before we ask for its end, and evicted once the cluster has agreed to evict it.
	dismissed, evicted, removed atomic.Bool
}

func (p *pod) claim() ref { return claims.in(p.at.namespace, p.at.name+"-"+dataVolume) }

func (p *pod) Address(port int) string { return net.JoinHostPort(p.address, strconv.Itoa(port)) }

func (p *pod) Describe() record.Node { return p.described }

// look returns the pod, and how it ended if it has. One that is gone is empty.
func (p *pod) look(ctx context.Context) (found corev1.Pod, exit string, err error) {
	found, err = get[corev1.Pod](ctx, p.api, p.at, nil)
	if apierrors.IsNotFound(err) || err == nil && found.UID != p.uid {
		return corev1.Pod{}, "was removed from the cluster", nil
	}
	if found.DeletionTimestamp != nil && !p.dismissed.Load() {
		return found, cmp.Or(exitOf(found), endedBy(disruptionOf(found))), err
	}
	return found, exitOf(found), err
}

// awaitEnd reports whether the pod is soon known to have ended. The cluster learns of that some seconds after us.
func (p *pod) awaitEnd(ctx context.Context, limit time.Duration) (ended bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return platform.Poll(ctx, pollEvery, func() (bool, error) {
		_, exit, err := p.look(ctx)
		return exit != "", err
	}) == nil
}

func (p *pod) Dial(ctx context.Context) (net.Conn, error) {
	if p.refused.Swap(false) {
		p.awaitEnd(ctx, 8*time.Second) // so that the caller, which gives up next, finds the reason
	}
	if _, exit, err := p.look(ctx); err != nil {
		return nil, markUnreachable(err)
	} else if exit != "" {
		return nil, fmt.Errorf("pod %s %s", p.at.name, exit)
	}
	conn, err := p.forward(ctx)
	return conn, markUnreachable(err)
}

func (p *pod) Inspect(ctx context.Context) (platform.State, error) {
	found, exit, err := p.look(ctx)
	state := platform.State{Running: exit == "", Exit: exit}
	if err != nil {
		return state, err
	}
	state.Interrupted = !state.Running && !p.dismissed.Load() && interrupted(found)
	if found.UID == "" {
		if state.Interrupted {
			state.Exit += p.removalReason(ctx)
		}
		return state, nil
	}
	q := query{"container": container, "tailLines": "5000"}
	for _, status := range found.Status.ContainerStatuses {
		if status.Name == container && status.RestartCount > 0 {
			q["previous"] = "true"
		}
	}
	// A pod that never ran, or whose host is down, has a state but no log.
	if log, err := p.api.do(ctx, http.MethodGet, p.at.sub("log"), q, nil); err == nil {
		state.Log = log[max(0, len(log)-int(node.MiB)):]
	}
	return state, nil
}

func (p *pod) Capabilities() platform.NodeCapabilities {
	if p.ofImage {
		return platform.NodeCapabilities{Evictor: p}
	}
	return platform.NodeCapabilities{Evictor: p, Image: p}
}

// Evict implements platform.Evictable.
func (p *pod) Evict(ctx context.Context) error {
	eviction := policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Name: p.at.name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(p.uid)),
	}
	p.dismissed.Store(true)
	_, err := send(ctx, p.api, http.MethodPost, p.at.sub("eviction"), nil, eviction)
	p.evicted.Store(err == nil)
	return err
}

func (p *pod) Remove(ctx context.Context) error {
	if p.removed.Load() {
		return nil
	}
	p.dismissed.Store(true)
	err := retryTransient(ctx, func() error { return p.dismiss(ctx) })
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		err = awaitGone(ctx, func() ([]meta, error) { return p.remains(ctx) })
	}
	if err != nil {
		return fmt.Errorf("removing pod %s: %w", p.at.name, err)
	}
	p.removed.Store(true)
	return nil
}

// dismiss has the cluster begin to remove the pod.
func (p *pod) dismiss(ctx context.Context) error {
	if p.evicted.Load() {
		return nil // it is going already, and is to be replaced
	}
	if p.set != nil {
		if going, err := p.set.drop(ctx, p.ordinal); going || err != nil {
			return err
		}
	}
	if p.uid == "" { // its creation failed, at some point
		found, err := get[meta](ctx, p.api, p.at, nil)
		p.uid = found.UID
		if err != nil {
			return err
		}
	}
	onlyThisPod := deletion{Preconditions: &metav1.Preconditions{UID: &p.uid}}
	_, err := send(ctx, p.api, http.MethodDelete, p.at, nil, onlyThisPod)
	return err
}

// deletion is as much of DeleteOptions as we send. The reply, which is the pod, decodes into it harmlessly.
type deletion struct {
	Preconditions *metav1.Preconditions `json:"preconditions"`
}

// remains returns the pod or its claim, while either is there.
func (p *pod) remains(ctx context.Context) ([]meta, error) {
	if found, _, err := p.look(ctx); err != nil || found.UID != "" {
		return []meta{{ObjectMeta: found.ObjectMeta}}, err
	}
	claim, err := get[meta](ctx, p.api, p.claim(), nil)
	if owner := cmp.Or(metav1.GetControllerOf(&claim), &metav1.OwnerReference{}); err != nil || owner.UID != p.uid {
		return nil, err
	}
	return []meta{claim}, nil
}

// Packages implements platform.PackageLister.
func (p *pod) Packages(ctx context.Context) ([]byte, error) {
	return p.exec(ctx, container, nil, fmt.Sprintf("[ ! -e %s ] || cat %[1]s", platform.PackagesFile))
}
