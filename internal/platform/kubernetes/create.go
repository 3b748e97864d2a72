package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/record"
)

const (
	pollEvery = 300 * time.Millisecond
	// startTimeout allows for pulling a large image, and for a slow volume.
	startTimeout = 15 * time.Minute
)

func (c *cluster) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	l, err := c.leases.Require(identity.Run)
	if err != nil {
		return nil, err
	}
	a, _ := c.api() // the lease was taken through it
	manifest := c.settings.manifest(l, spec)
	p := &pod{api: a, at: pods.in(l.namespace, manifest.Name)}
	if spec.Image.Name != "" {
		if identity.Image, err = configOf(ctx, spec.Image); err != nil {
			return nil, err
		}
		program, err := c.program()
		if err != nil {
			return nil, err
		}
		manifest.Spec.Containers[0].Command, p.ofImage = agentCommand(program), true
	}
	if spec.Replica {
		p.set, p.ordinal = l.replicasOf(a, manifest.Name)
	}
	if spec.Shares && c.settings.SharedDatastore != "" {
		if err := c.share(ctx, a, l, spec, &manifest); err != nil {
			return nil, classify(err)
		}
		identity.Shared = sharedFolder
	}
	limit := startTimeout + c.settings.Patience
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("pod %s had not started after %v", manifest.Name, limit))
	defer cancel()
	err = c.submit(ctx, p, manifest)
	if err == nil {
		err = c.startAgent(ctx, p, spec, identity)
	}
	if cause := context.Cause(ctx); errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, cause) {
		err = cmp.Or(cause, err)
	}
	err = classify(err)
	if err != nil && p.set == nil { // a pod that failed would keep its name from the next
		ctx, cancel := platform.WithGracePeriod(ctx)
		defer cancel()
		return nil, errors.Join(err, p.Remove(ctx))
	}
	return p, err
}

func (c *cluster) startAgent(ctx context.Context, p *pod, spec node.Spec, identity node.Identity) error {
	identity.Bind, identity.Data, identity.FirstPort = "0.0.0.0", dataFolder, platform.FirstPort
	if p.ofImage {
		return c.addAgentToImage(ctx, p, spec, identity)
	}
	if err := c.awaitStart(ctx, p, spec, isRunning); err != nil {
		return err
	}
	return c.installAgent(ctx, p, identity)
}

func isRunning(found corev1.Pod) bool {
	return found.Status.Phase == corev1.PodRunning && found.Status.PodIP != ""
}

// submit asks for the pod.
func (c *cluster) submit(ctx context.Context, p *pod, manifest corev1.Pod) error {
	if p.set != nil {
		return c.gate.Do(ctx, func(ctx context.Context) error { return p.set.add(ctx, p.ordinal, manifest) })
	}
	began := time.Now()
	return platform.Poll(ctx, pollEvery, func() (bool, error) {
		err := c.gate.Do(ctx, func(ctx context.Context) error {
			_, err := send(ctx, p.api, http.MethodPost, pods.in(p.at.namespace, ""), nil, manifest)
			return err
		})
		if refusedForNow(err) && time.Since(began) < c.settings.Patience {
			return false, nil
		}
		return true, err
	})
}

// refusedForNow reports whether a refusal may pass by itself. A new namespace has no service account for a moment,
// and a quota goes on counting a pod for a moment after it has gone.
func refusedForNow(err error) bool {
	if apierrors.IsConflict(err) { // several pods were counted against a quota at once
		return true
	}
	return apierrors.IsForbidden(err) &&
		containsAny(err.Error(), "error looking up service account", "exceeded quota", "status unknown for quota")
}

// awaitStart waits until a pod has come so far, or until the cluster has had a reason against that for too long.
func (c *cluster) awaitStart(ctx context.Context, p *pod, spec node.Spec, started func(corev1.Pod) bool) error {
	lastUnblocked, asked := time.Now(), time.Now()
	var waiting progress
	err := platform.Poll(ctx, pollEvery, func() (bool, error) {
		found, err := get[corev1.Pod](ctx, p.api, p.at, nil)
		p.uid = cmp.Or(found.UID, p.uid)
		gone := apierrors.IsNotFound(err) || found.DeletionTimestamp != nil
		switch {
		case gone && p.set != nil: // its StatefulSet makes the next
		case gone || exitOf(found) != "":
			return true, p.explainEarlyEnd(ctx)
		case err != nil && (!isTransient(err) || ctx.Err() != nil):
			return true, cmp.Or(ctx.Err(), err)
		case started(found):
			p.address, p.described = found.Status.PodIP, c.describe(spec, found)
			return true, nil
		}
		if time.Since(asked) < min(2*time.Second, c.settings.Patience/2) {
			return false, nil
		}
		asked = time.Now()
		switch {
		case gone:
			waiting = progress{obstacles: nonEmpty(p.set.trouble(ctx))}
		case err != nil:
			waiting = progress{obstacles: []string{err.Error()}}
		default:
			waiting = p.progress(ctx, found)
		}
		if waiting.obstacles == nil {
			lastUnblocked = asked
		} else if asked.Sub(lastUnblocked) >= c.settings.Patience {
			return true, fmt.Errorf("pod %s does not start: %s (to wait longer than %v, raise platform.patience)",
				p.at.name, strings.Join(waiting.obstacles, "; "), c.settings.Patience)
		}
		return false, nil
	})
	if errors.Is(err, context.DeadlineExceeded) && waiting.delays != nil {
		return fmt.Errorf("%w: %s", cmp.Or(context.Cause(ctx), err), strings.Join(waiting.delays, "; "))
	}
	return err
}

func (c *cluster) describe(spec node.Spec, found corev1.Pod) record.Node {
	held := fmt.Sprintf("%s pod", found.Status.QOSClass)
	if spec.Replica {
		held += " of a StatefulSet"
	}
	// An admission policy may have changed what we asked for.
	resources := found.Spec.Containers[0].Resources
	cpus := float64(resources.Limits.Cpu().MilliValue()) / 1000
	if cpus > 0 {
		held += " with a CPU quota"
	}
	held += fmt.Sprintf(", requesting %v", node.CPUs(resources.Requests.Cpu().MilliValue())/1000)
	if needsRoot(spec) {
		held += ", as root"
	}
	if spec.Role != node.Driver {
		held += ", " + c.describeData(spec)
	}
	described := record.Node{
		Name: string(spec.Name), Role: string(spec.Role), Host: found.Spec.NodeName, Held: held,
		CPUs: cpus, Memory: resources.Limits.Memory().Value(),
	}
	if spec.Image.Name != "" && len(found.Status.ContainerStatuses) > 0 {
		described.Image, described.ImageID = spec.Image.Name, found.Status.ContainerStatuses[0].ImageID
	}
	if spec.Role == node.Driver {
		described.CPUs = cmp.Or(cpus, float64(c.known().host(found.Spec.NodeName).Status.Capacity.Cpu().Value()))
	}
	return described
}

func (c *cluster) describeData(spec node.Spec) string {
	if !c.settings.hasClaim(spec) {
		return "its data in an emptyDir"
	}
	if class := c.known().className(c.settings.classOf(spec)); class != "" {
		return "its data on a claim of class " + class
	}
	return "its data on a claim"
}

// installAgent hands the agent and its identity to the loader, and waits until the agent listens.
// This way the cluster never stores the key.
func (c *cluster) installAgent(ctx context.Context, p *pod, identity node.Identity) error {
	program, err := c.program()
	if err != nil {
		return err
	}
	command := strings.Join(program.Command(func(name string) string { return nodeFolder + name }), " ")
	start := fmt.Appendf(nil, "mkdir %s && exec %s agent --identity identity >hello\n", dataFolder, command)
	archive, err := program.Archive("",
		payload.File{Name: "start", Content: start},
		payload.File{Name: "identity", Content: identity.Line()})
	if err != nil {
		return err
	}
	err = c.gate.Do(ctx, func(ctx context.Context) error {
		const unpack = "cd " + nodeFolder + " && tar -xmf - && : >ready && until [ -s hello ]; do sleep 0.1; done"
		_, err := p.exec(ctx, container, archive, unpack)
		return err
	})
	if err != nil && ctx.Err() == nil && p.awaitEnd(ctx, 3*time.Second) {
		return p.explainEarlyEnd(ctx)
	} else if err != nil {
		return fmt.Errorf("sending the agent to pod %s: %w", p.at.name, err)
	}
	return nil
}

// explainEarlyEnd returns the error of a pod that ended before it was ready.
func (p *pod) explainEarlyEnd(ctx context.Context) error {
	state, err := p.Inspect(ctx)
	if err != nil {
		return err
	}
	err = fmt.Errorf("pod %s %s before it was ready. %s", p.at.name, state.Exit, bytes.TrimSpace(state.Log))
	if _, exhausted := limitIn(state.Exit); state.Interrupted && !exhausted {
		return interruption{err}
	}
	return err
}

// unsupportedOps rules out every migration, which leaves cloning.
func unsupportedOps(context.Context, node.RunID) map[record.InfraKind]string {
	const why = "Kubernetes cannot move a running pod"
	return map[record.InfraKind]string{
		record.LiveMigration:          why,
		record.StorageMigration:       why,
		record.SharedNothingMigration: why,
	}
}
