package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"tilemark/internal/platform"
)

// exitOf says how a pod's container ended, or returns "" if it has not.
func exitOf(found corev1.Pod) string {
	if found.Status.Phase == corev1.PodFailed && found.Status.Reason != "" {
		return endedBy(joinReason(found.Status.Reason, found.Status.Message))
	}
	ended := terminationOf(found)
	if ended == nil {
		return ""
	}
	exit := platform.Exit(int(ended.ExitCode))
	switch disruption := disruptionOf(found); {
	case ended.Reason == oomKilled:
		return exit + " (OOMKilled: " + platform.OutOfMemory + ")"
	case disruption != "":
		return fmt.Sprintf("%s (%s)", exit, disruption)
	case ended.Message != "":
		return fmt.Sprintf("%s (%s)", exit, joinReason(ended.Reason, ended.Message))
	}
	return exit
}

const oomKilled = "OOMKilled"

func endedBy(reason string) string {
	return fmt.Sprintf("was ended by the cluster (%s)", cmp.Or(reason, "it is being deleted"))
}

// terminationOf returns nil unless the node's container has ended, even if it has been restarted since.
func terminationOf(found corev1.Pod) *corev1.ContainerStateTerminated {
	for _, status := range found.Status.ContainerStatuses {
		if status.Name == container {
			return cmp.Or(status.LastTerminationState.Terminated, status.State.Terminated)
		}
	}
	return nil
}

// disruptionOf returns the reason for which a pod is being evicted or preempted, or "".
func disruptionOf(found corev1.Pod) string {
	for _, condition := range found.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return joinReason(condition.Reason, condition.Message)
		}
	}
	return ""
}

// interrupted reports whether a pod that has ended was ended from outside, and not by its program, its own ceiling or
// a shortage on its host.
func interrupted(found corev1.Pod) bool {
	if ended := terminationOf(found); ended != nil && ended.Reason == oomKilled {
		return false
	}
	if evictedForLoad(found) {
		return false
	}
	return found.UID == "" || found.DeletionTimestamp != nil || found.Status.Reason != "" || disruptionOf(found) != ""
}

// evictedForLoad reports whether the kubelet evicted a pod because it outgrew a limit of its own, or because its host
// ran short of memory or processes. A host's full disk is left out, as that is a limit of the setup.
func evictedForLoad(found corev1.Pod) bool {
	topic, _ := limitIn(found.Status.Message)
	return found.Status.Reason == "Evicted" && topic != platform.Disk // no other eviction sets this reason
}

// removalReason returns, in brackets, what the events of a pod that is gone say of who removed it, or else "".
func (p *pod) removalReason(ctx context.Context) string {
	// These come from the scheduler, the kubelet or Karpenter, the cluster autoscaler and the taint manager.
	reasons := []string{"Preempted", "Evicted", "ScaleDown", "TaintManagerEviction"}
	for _, e := range slices.Backward(p.api.eventsOf(ctx, p.at.namespace, p.uid)) {
		if slices.Contains(reasons, e.Reason) || e.Action == "Descheduled" {
			return " (" + joinReason(e.Reason, e.Message) + ")"
		}
	}
	return ""
}
