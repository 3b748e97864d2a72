package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

const (
	runLabel = "io.tilemark.run"
	// sideLabel tells drivers from nodes, and setLabel names a pod's StatefulSet.
	sideLabel, setLabel = "io.tilemark.side", "io.tilemark.set"
	// renewed is the annotation that holds the server's time at a lease's last renewal.
	renewed = "io.tilemark.renewed"
	// holder is the annotation that holds its lease.Holder.
	holder = "io.tilemark.controller"
)

// meta is an object of any kind, as far as leases and cleaning need it.
type meta = metav1.PartialObjectMetadata

// heldLease is the state of a run whose lease this process holds.
type heldLease struct {
	run             node.RunID
	name, namespace string
	owner           owner

	mu   sync.Mutex
	sets map[string]*replicas
	// shares is true once the shared claim has been made.
	shares bool
}

func (c *cluster) newLease(run node.RunID) *heldLease {
	name := lease.Name(run)
	return &heldLease{run: run, name: name, namespace: cmp.Or(c.settings.Namespace, name), sets: map[string]*replicas{}}
}

// anchors returns what stands for leases: runs' own namespaces, or else Leases in the given one.
func (c *cluster) anchors() ref {
	if c.settings.Namespace == "" {
		return namespaces.in("", "")
	}
	return leases.in(c.settings.Namespace, "")
}

func (c *cluster) anchorOf(a *api, l *heldLease, nodes []node.Spec) meta {
	controller, _ := json.Marshal(lease.ThisProcess()) // it has only a text and a number
	anchor := meta{ObjectMeta: metav1.ObjectMeta{
		Name:        l.name,
		Labels:      map[string]string{runLabel: string(l.run)},
		Annotations: map[string]string{renewed: a.now().UTC().Format(time.RFC3339), holder: string(controller)},
	}}
	if c.settings.Namespace == "" && nodes != nil {
		standard := "restricted"
		if slices.ContainsFunc(nodes, c.settings.needsBaseline) {
			standard = "baseline"
		}
		anchor.Labels["pod-security.kubernetes.io/enforce"] = standard
	}
	return anchor
}

func (c *cluster) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	a, err := c.api()
	if err != nil {
		return err
	}
	at := c.anchors()
	if l, held := c.leases.Find(run); held {
		if !slices.ContainsFunc(nodes, c.settings.needsBaseline) {
			nodes = nil // the standard is never tightened under pods that run
		}
		_, err := send(ctx, a, http.MethodPatch, at.in(at.namespace, l.name), nil, c.anchorOf(a, l, nodes))
		return err
	}
	f, err := c.facts.Get(ctx) // which sets our clock too
	if err != nil {
		return err
	}
	l := c.newLease(run)
	if err := c.gate.Do(ctx, func(ctx context.Context) error {
		_, err := send(ctx, a, http.MethodPost, at, nil, c.anchorOf(a, l, append([]node.Spec{}, nodes...)))
		return err
	}); err != nil {
		return fmt.Errorf("taking the lease: %w", err)
	}
	l.owner = c.chooseOwner(ctx, a, f, l.namespace)
	c.leases.Hold(run, l)
	return nil
}

// contents is what a run makes in a given namespace beside its Lease, in the order in which it can be destroyed.
var contents = []kind{statefulSets, pods, claims}

// List gives all of a run's objects of one kind as one resource, which one call removes.
func (c *cluster) List(ctx context.Context) (resources []platform.Resource, err error) {
	a, err := c.api()
	if err != nil {
		return nil, err
	}
	kinds := []kind{namespaces}
	if c.settings.Namespace != "" {
		kinds = append(slices.Clone(contents), leases)
	}
	// Anchors are read last. A run that starts meanwhile is then live, if any of it is seen.
	var destroyOrder []string
	for _, k := range kinds {
		destroyOrder = append(destroyOrder, k.plural)
		objects, err := list[meta](ctx, a, k.in(c.settings.Namespace, ""), query{"labelSelector": runLabel})
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			run := node.RunID(object.Labels[runLabel])
			resource := platform.Resource{Run: run, Kind: k.plural, ID: "in namespace " + c.settings.Namespace}
			if k == namespaces {
				if object.Name != lease.Name(run) {
					continue // a copy of our label does not give us a namespace with all that it holds
				}
				resource.Kind, resource.ID = "namespace", object.Name
			}
			resource.Live = k == c.anchors().kind && termOf(object).Live(a.now())
			if !slices.Contains(resources, resource) {
				resources = append(resources, resource)
			}
		}
	}
	return lease.Listing(resources, destroyOrder), nil
}

// termOf returns the term that an anchor stores, which is by the server's clock.
func termOf(anchor meta) lease.Term {
	at, err := time.Parse(time.RFC3339, anchor.Annotations[renewed])
	if err != nil {
		return lease.Term{}
	}
	var controller lease.Holder
	_ = json.Unmarshal([]byte(anchor.Annotations[holder]), &controller) // without one, the time alone decides
	return lease.RenewedAt(at, controller)
}

func (c *cluster) Destroy(ctx context.Context, r platform.Resource) error {
	a, err := c.api()
	if err != nil {
		return err
	}
	ours := query{"labelSelector": runLabel + "=" + string(r.Run)}
	all, target, q := namespaces.in("", ""), namespaces.in("", r.ID), query{}
	for _, k := range append(slices.Clone(contents), leases) {
		if k.plural == r.Kind {
			all, target = k.in(c.settings.Namespace, ""), k.in(c.settings.Namespace, "")
			q = query{"labelSelector": ours["labelSelector"], "gracePeriodSeconds": "1"}
		}
	}
	// It is asked for until nothing is left, since a StatefulSet may make one last pod as it goes.
	return awaitGone(ctx, func() ([]meta, error) {
		left, err := list[meta](ctx, a, all, ours)
		left = slices.DeleteFunc(left, func(m meta) bool { return target.name != "" && m.Name != target.name })
		if slices.ContainsFunc(left, func(m meta) bool { return m.DeletionTimestamp == nil }) {
			_, err = a.do(ctx, http.MethodDelete, target, q, nil)
		}
		return left, err
	})
}

// awaitGone waits until nothing is left. It gives up when nothing has gone for some minutes.
func awaitGone(ctx context.Context, look func() ([]meta, error)) error {
	const stuck = 3 * time.Minute
	fewest, since := -1, time.Now()
	return platform.Poll(ctx, pollEvery, func() (bool, error) {
		var left []meta
		err := retryTransient(ctx, func() (err error) {
			left, err = look()
			return err
		})
		switch {
		case apierrors.IsNotFound(err) || err == nil && len(left) == 0:
			return true, nil
		case err != nil:
			return true, err
		case fewest < 0 || len(left) < fewest:
			fewest, since = len(left), time.Now()
		case time.Since(since) > stuck:
			return true, fmt.Errorf("%s is still there after %v; its host may be down, or a finalizer may hold it",
				left[0].Name, stuck)
		}
		return false, nil
	})
}
