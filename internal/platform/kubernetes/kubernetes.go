// Package kubernetes is the platform of one Kubernetes cluster. Each node is a pod with a volume for its data.
// The controller reaches nothing but the API server.
package kubernetes

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
	"tilemark/internal/platform/payload"
	"tilemark/internal/study"
)

// Settings is the "platform" section of a study.
type Settings struct {
	// Hosts are kubeconfig files, which are merged as those of KUBECONFIG are.
	Hosts   []string `study:"hosts"`
	Context string   `study:"context"`
	// Namespace is one that exists. Without it, each run makes its own.
	Namespace string `study:"namespace"`
	// Image needs sh and tar, through which it receives the agent.
	Image       string   `study:"image"`
	PullSecrets []string `study:"pull_secrets"`
	// DataVolume is what holds the nodes' data.
	DataVolume VolumeKind `study:"data_volume,oneof=claim|emptyDir"`
	// Datastores are storage classes, and SharedDatastore one whose volumes many hosts can write to.
	Datastores      []string `study:"datastores"`
	SharedDatastore string   `study:"shared_datastore"`
	// Selector and DriverSelector are labels of the hosts on which nodes and drivers may run.
	Selector       map[string]string `study:"selector"`
	DriverSelector map[string]string `study:"driver_selector"`
	// Tolerations are taints that do not keep pods from a host, each as KEY[=VALUE][:EFFECT].
	Tolerations []string `study:"tolerations"`
	// Requests is the share of its ceilings that a pod asks the scheduler for.
	Requests study.Percent `study:"requests,min=1%,max=100%"`
	// RunAs is the pods' user and group. Without it, one is chosen that the cluster admits.
	RunAs *int64 `study:"run_as,min=1,max=2147483647"`
	// Patience is how long the cluster may give a reason for not starting a pod.
	Patience time.Duration `study:"patience,min=1s,max=1h"`
}

// VolumeKind is a kind of volume for a node's data.
type VolumeKind string

// The kinds of volume. A claim comes from a storage class, and an emptyDir lies on the host's own disk.
const (
	Claim    VolumeKind = "claim"
	EmptyDir VolumeKind = "emptyDir"
)

// usualPatience is too short for an autoscaler to add a host.
const usualPatience = 20 * time.Second

// Defaults returns the settings of a study that gives none.
func Defaults() Settings { return Settings{DataVolume: Claim, Requests: 0.1, Patience: usualPatience} }

// Kind returns the kind "kubernetes".
func Kind() platform.Kind {
	return platform.Kind{Name: "kubernetes", Open: open}
}

func open(section study.Section, nodes []study.NodeSettings) platform.Platform {
	s := Defaults()
	section.Decode(&s)
	for i := range s.Hosts {
		s.Hosts[i], _ = section.Key("hosts").Index(i).Path()
	}
	if s.Namespace != "" {
		report(section.Key("namespace"), s.Namespace, validation.IsDNS1123Label(s.Namespace))
	}
	selectors := map[string]map[string]string{"selector": s.Selector, "driver_selector": s.DriverSelector}
	for key, selector := range selectors {
		for _, label := range slices.Sorted(maps.Keys(selector)) {
			report(section.Key(key), label, validation.IsQualifiedName(label))
			report(section.Key(key), selector[label], validation.IsValidLabelValue(selector[label]))
		}
	}
	checkTolerations(section.Key("tolerations"), s.Tolerations)
	s.checkDataVolume(section, nodes)
	return New(s, payload.Own, nil)
}

// checkDataVolume refuses storage classes that would not be used.
func (s Settings) checkDataVolume(section study.Section, nodes []study.NodeSettings) {
	const fault = "%s names a storage class, which platform.data_volume: emptyDir does not use; remove one of the two"
	if s.DataVolume != EmptyDir {
		return
	}
	if len(s.Datastores) > 0 {
		section.Key("datastores").Faultf(fault, section.Key("datastores"))
	}
	for _, n := range nodes {
		if n.Datastore != "" {
			n.At.Key("datastore").Faultf(fault, n.At.Key("datastore"))
		}
	}
}

func report(at study.Section, given string, faults []string) {
	if len(faults) > 0 {
		at.Faultf("%s cannot have %q: %s", at, given, strings.Join(faults, "; "))
	}
}

// cluster is the platform.
type cluster struct {
	settings Settings
	gate     platform.FaultInjector
	program  payload.Source
	// api connects when it is first used.
	api func() (*api, error)

	facts  platform.Lazy[*facts]
	leases lease.Registry[*heldLease]
}

// New returns the platform.
func New(s Settings, program payload.Source, gate platform.FaultInjector) platform.Platform {
	c := &cluster{
		settings: s, program: program, gate: gate,
		api: sync.OnceValues(func() (*api, error) { return connect(s) }),
	}
	c.facts.Make = c.readFacts
	return c
}

func (c *cluster) Capabilities() platform.Capabilities {
	return platform.Capabilities{Images: true, UnsupportedOps: unsupportedOps, Evicts: true, Outages: c}
}
