package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// progress says why a pod has not started yet.
type progress struct {
	// obstacles are the cluster's reasons against starting it. delays are what is only slow, and is waited for.
	obstacles, delays []string
}

func (p *pod) progress(ctx context.Context, found corev1.Pod) (all progress) {
	for _, condition := range found.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			// Whether a claim that the scheduler waits for is healthy shows in the claim's own events.
			slow := containsAny(condition.Message, "unbound immediate PersistentVolumeClaims", "binding volumes: ")
			all.add(joinReason(condition.Reason, condition.Message), slow)
		}
	}
	for _, status := range slices.Concat(found.Status.InitContainerStatuses, found.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		if waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			all.add(joinReason(waiting.Reason, waiting.Message), false)
		}
	}
	// The scheduler's complaints are among the conditions for as long as they hold.
	own := slices.DeleteFunc(p.api.eventsOf(ctx, p.at.namespace, found.UID), func(e corev1.Event) bool {
		return e.Reason == "FailedScheduling"
	})
	if warning := lastWarning(own); warning != "" {
		last := own[len(own)-1]
		if !strings.Contains(strings.Join(all.obstacles, ""), last.Message) {
			all.add(warning, volumeIsSlow(last))
		}
	}
	for _, volume := range found.Spec.Volumes {
		if volume.Ephemeral != nil {
			all.add(p.api.claimProgress(ctx, p.claim()))
		} else if shared := volume.PersistentVolumeClaim; shared != nil {
			all.add(p.api.claimProgress(ctx, claims.in(p.at.namespace, shared.ClaimName)))
		}
	}
	return all
}

func (p *progress) add(reason string, slow bool) {
	if slow {
		p.delays = append(p.delays, nonEmpty(reason)...)
	} else {
		p.obstacles = append(p.obstacles, nonEmpty(reason)...)
	}
}

// claimProgress returns why a claim has no volume, if it has none, and whether that is only because it is slow.
func (a *api) claimProgress(ctx context.Context, at ref) (reason string, slow bool) {
	claim, err := get[corev1.PersistentVolumeClaim](ctx, a, at, nil)
	if err != nil || claim.Status.Phase == corev1.ClaimBound {
		return "", false
	}
	reason = fmt.Sprintf("claim %s is %s", at.name, claim.Status.Phase)
	all := a.eventsOf(ctx, at.namespace, claim.UID)
	var retried time.Time
	for _, e := range slices.Backward(all) {
		// FailedBinding is a Normal event, which says that no volume fits and none will be made.
		failed := e.Type == corev1.EventTypeWarning && !volumeIsSlow(e) || e.Reason == "FailedBinding"
		if failed && !timeOf(e).Before(retried) {
			return reason + ": " + joinReason(e.Reason, e.Message), false
		}
		if retried.IsZero() && (e.Reason == "Provisioning" || volumeIsSlow(e)) {
			retried = timeOf(e)
		}
	}
	if len(all) > 0 {
		reason += ": " + joinReason(all[len(all)-1].Reason, all[len(all)-1].Message)
	}
	return reason, true
}

// volumeIsSlow reports whether a warning only says that a call to a storage driver has not finished.
// Kubernetes gives each call some seconds, and repeats it while the driver works on.
func volumeIsSlow(e corev1.Event) bool {
	return slices.Contains([]string{"ProvisioningFailed", "FailedAttachVolume", "FailedMount"}, e.Reason) &&
		containsAny(e.Message, "DeadlineExceeded", "deadline exceeded", "timed out waiting", "code = Aborted")
}

func nonEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

func joinReason(reason, message string) string {
	return strings.TrimSuffix(reason+": "+strings.TrimSuffix(strings.TrimSpace(message), "."), ": ")
}

// eventsOf returns an object's events, the latest last. They only add to an explanation, so a failure gives none.
func (a *api) eventsOf(ctx context.Context, namespace string, uid types.UID) []corev1.Event {
	if uid == "" {
		return nil
	}
	ofObject := query{"fieldSelector": "involvedObject.uid=" + string(uid)}
	all, _ := list[corev1.Event](ctx, a, events.in(namespace, ""), ofObject)
	slices.SortStableFunc(all, func(a, b corev1.Event) int { return timeOf(a).Compare(timeOf(b)) })
	return all
}

func timeOf(e corev1.Event) time.Time { return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time) }

// lastWarning returns the last event, if nothing better has happened since.
func lastWarning(all []corev1.Event) string {
	if len(all) == 0 || all[len(all)-1].Type != corev1.EventTypeWarning {
		return ""
	}
	return joinReason(all[len(all)-1].Reason, all[len(all)-1].Message)
}
