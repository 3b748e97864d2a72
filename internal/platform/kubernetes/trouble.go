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

	"tilemark/internal/platform"
)

// trouble returns the cluster's reasons why a pod has not started, or "" if it is on its way.
func (p *pod) trouble(ctx context.Context, found corev1.Pod) string {
	var reasons []string
	for _, condition := range found.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			reasons = append(reasons, said(condition.Reason, condition.Message))
		}
	}
	for _, status := range found.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			reasons = append(reasons, said(waiting.Reason, waiting.Message))
		}
	}
	// The scheduler's complaints are among the conditions for as long as they hold.
	all := slices.DeleteFunc(p.api.eventsOf(ctx, p.at.namespace, found.UID), func(e corev1.Event) bool { return e.Reason == "FailedScheduling" })
	if warning := lastWarning(all); warning != "" && !strings.Contains(strings.Join(reasons, ""), all[len(all)-1].Message) {
		reasons = append(reasons, warning)
	}
	reasons = append(reasons, p.api.unbound(ctx, p.claim())...)
	for _, volume := range found.Spec.Volumes {
		if shared := volume.PersistentVolumeClaim; shared != nil {
			reasons = append(reasons, p.api.unbound(ctx, claims.in(p.at.namespace, shared.ClaimName))...)
		}
	}
	return strings.Join(reasons, "; ")
}

// unbound returns the reason why a claim has no volume, if it has none.
func (a *api) unbound(ctx context.Context, at ref) []string {
	claim, err := get[corev1.PersistentVolumeClaim](ctx, a, at, nil)
	if err != nil || claim.Status.Phase == corev1.ClaimBound {
		return nil
	}
	reason, all := fmt.Sprintf("claim %s is %s", at.name, claim.Status.Phase), a.eventsOf(ctx, at.namespace, claim.UID)
	// A provisioner's failure stands among the notices that it is being waited for.
	if warnings := slices.DeleteFunc(slices.Clone(all), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning }); len(warnings) > 0 {
		all = warnings
	}
	if len(all) > 0 {
		reason += ": " + said(all[len(all)-1].Reason, all[len(all)-1].Message)
	}
	return []string{reason}
}

func said(reason, message string) string {
	return strings.TrimSuffix(reason+": "+strings.TrimSuffix(strings.TrimSpace(message), "."), ": ")
}

// eventsOf returns an object's events, the latest last. They only add to an explanation, so a failure gives none.
func (a *api) eventsOf(ctx context.Context, namespace string, uid types.UID) []corev1.Event {
	all, _ := list[corev1.Event](ctx, a, events.in(namespace, ""), query{"fieldSelector": "involvedObject.uid=" + string(uid)})
	latest := func(e corev1.Event) time.Time { return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time) }
	slices.SortStableFunc(all, func(a, b corev1.Event) int { return latest(a).Compare(latest(b)) })
	return all
}

// lastWarning returns the last event, if nothing better has happened since.
func lastWarning(all []corev1.Event) string {
	if len(all) == 0 || all[len(all)-1].Type != corev1.EventTypeWarning {
		return ""
	}
	return said(all[len(all)-1].Reason, all[len(all)-1].Message)
}

// exitOf says how a pod's container ended, or returns "" if it has not.
func exitOf(found corev1.Pod) string {
	if found.Status.Phase == corev1.PodFailed && found.Status.Reason != "" {
		return fmt.Sprintf("was ended by the cluster (%s)", said(found.Status.Reason, found.Status.Message))
	}
	for _, status := range found.Status.ContainerStatuses {
		ended := cmp.Or(status.LastTerminationState.Terminated, status.State.Terminated)
		if ended == nil || status.Name != container {
			continue
		}
		exit := platform.Exit(int(ended.ExitCode))
		switch i := slices.IndexFunc(found.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }); {
		case ended.Reason == "OOMKilled":
			return exit + " (OOMKilled: out of memory)"
		case i >= 0:
			return fmt.Sprintf("%s (%s)", exit, said(found.Status.Conditions[i].Reason, found.Status.Conditions[i].Message))
		case ended.Message != "":
			return fmt.Sprintf("%s (%s)", exit, said(ended.Reason, ended.Message))
		}
		return exit
	}
	return ""
}
