package kubernetes

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tilemark/internal/platform"
)

// The topics of the limits that only a cluster has.
const (
	podsTopic  platform.Topic = "pods"
	quotaTopic platform.Topic = "quota"
)

// limitPhrases are the words in which a cluster says that something has run out. Events and conditions have no codes.
var limitPhrases = []struct {
	topic   platform.Topic
	phrases []string
}{
	{quotaTopic, []string{"exceeded quota"}},
	{platform.Volumes, []string{
		"exceed max volume count", "didn't find available persistent volumes", "no persistent volumes available",
		"AttachmentLimitExceeded", "VolumeLimitExceeded",
	}},
	{platform.Disk, []string{
		"did not have enough free storage", "code = ResourceExhausted", "Insufficient ephemeral-storage",
		"low on resource: ephemeral-storage", "DiskPressure", "node.kubernetes.io/disk-pressure",
	}},
	// The network plugins have their own words: host-local, Cilium's two, Azure's and Amazon's.
	{platform.Addresses, []string{
		"no IP addresses available", "range is full", "CIDR ranges are exhausted", "no available address",
		"failed to assign an IP address",
	}},
	{podsTopic, []string{"Too many pods", "OutOfpods"}},
	{platform.Memory, []string{
		"Insufficient memory", "OutOfmemory", "low on resource: memory", "MemoryPressure",
		"node.kubernetes.io/memory-pressure",
	}},
	{platform.CPU, []string{"Insufficient cpu", "OutOfcpu"}},
}

// refusalPhrases are the words for what keeps a pod from starting at any load.
var refusalPhrases = []string{
	"is forbidden: ", "denied the request", "ErrImage", "ImagePullBackOff", "InvalidImageName",
	"CreateContainerConfigError",
}

// limitIn returns what a message says has run out.
func limitIn(message string) (topic platform.Topic, found bool) {
	for _, limit := range limitPhrases {
		if containsAny(message, limit.phrases...) {
			return limit.topic, true
		}
	}
	return "", false
}

// classify marks the error of a Create that is not the platform's miss.
func classify(err error) error {
	if err == nil || errors.Is(err, platform.ErrInconclusive) {
		return err
	}
	if topic, exhausted := limitIn(err.Error()); exhausted {
		return platform.Exhausted(topic, err)
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || containsAny(err.Error(), refusalPhrases...) {
		return platform.Refused(err)
	}
	return err
}

// interruption is the error of a pod that something else ended as it started. It is a platform.ErrInconclusive.
type interruption struct{ error }

func (i interruption) Unwrap() []error { return []error{i.error, platform.ErrInconclusive} }

func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(text, strings.ToLower(phrase))
	})
}
