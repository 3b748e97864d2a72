package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func pendingPod(status string) string {
	return fmt.Sprintf("{metadata: {uid: pod}, spec: {volumes: [{ephemeral: {}}]}, status: {phase: Pending, %s}}", status)
}

func unschedulable(message string) string {
	const form = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]`
	return pendingPod(fmt.Sprintf(form, message))
}

// event returns one that last happened in some second.
func event(second int, kind, reason, message string) string {
	return fmt.Sprintf(`{lastTimestamp: "2026-01-01T00:00:%02dZ", type: %s, reason: %s, message: %q}`, second, kind,
		reason, message)
}

const (
	pendingClaim = "{metadata: {uid: claim}, status: {phase: Pending}}"
	awaitsClaim  = "0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims."
)

// impatientAPI has a patience that has run out whenever it is looked at.
func impatientAPI(t *testing.T) *fakeAPI {
	f := newFakeAPI(t)
	f.settings.Patience = time.Nanosecond
	f.answer("persistentvolumeclaims/*", "")
	return f
}

func TestASlowVolumeIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		pod                    string
		podEvents, claimEvents []string
	}{
		"no word yet": {pod: pendingPod("")},
		"queued": {pod: unschedulable(awaitsClaim),
			claimEvents: []string{event(1, "Normal", "ExternalProvisioning", "Waiting")}},
		"a call timed out": {pod: pendingPod(""), claimEvents: []string{
			event(1, "Warning", "ProvisioningFailed", "rpc error: code = DeadlineExceeded desc = context deadline exceeded"),
		}},
		"tried again": {pod: pendingPod(""), claimEvents: []string{
			event(1, "Warning", "ProvisioningFailed", "throttled"), event(2, "Normal", "Provisioning", "is provisioning"),
		}},
		"attaching": {pod: pendingPod(""), podEvents: []string{
			event(1, "Warning", "FailedAttachVolume", "timed out waiting for external-attacher"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := impatientAPI(t)
			f.answer("pods/*", c.pod)
			f.answer("persistentvolumeclaims/*", pendingClaim)
			f.list("events of pod", c.podEvents...)
			f.list("events of claim", c.claimEvents...)
			go platform.Poll(t.Context(), 10*time.Millisecond, func() (bool, error) { //nolint:errcheck // it ends with the test
				done := f.timesAsked("events of claim") >= 3
				if done {
					f.answer("pods/*", runningPod)
				}
				return done, nil
			})
			if err := f.create(app); !errors.Is(err, errStarted) {
				t.Error(err)
			}
		})
	}
}

// verdictOn returns what the controller makes of a Create's error.
func verdictOn(err error) string {
	var verdicts []string
	if limit, ok := errors.AsType[*platform.Limit](err); ok {
		verdicts = append(verdicts, string(limit.Topic))
	}
	if errors.Is(err, platform.ErrSetup) {
		verdicts = append(verdicts, "refused")
	}
	if errors.Is(err, platform.ErrInconclusive) {
		verdicts = append(verdicts, "unseen")
	}
	return strings.Join(verdicts, " and ")
}

func TestWhyAPodDoesNotStartDecidesItsVerdict(t *testing.T) {
	const quota = `pods "x" is forbidden: exceeded quota: small, requested: pods=1`
	failed := func(reason string) string {
		return "{metadata: {uid: pod}, status: {phase: Failed, reason: " + reason + "}}"
	}
	for name, c := range map[string]struct {
		refusal, pod, podEvent string
		claimEvents            []string
		want                   string
	}{
		"attach limit":  {pod: unschedulable("0/2 nodes are available: 2 node(s) exceed max volume count."), want: "volumes"},
		"too many pods": {pod: unschedulable("0/2 nodes are available: 2 Too many pods."), want: "pods"},
		"kubelet full":  {pod: failed("OutOfpods"), want: "pods"},
		"no memory":     {pod: unschedulable("0/2 nodes are available: 2 Insufficient memory."), want: "memory"},
		"pod quota":     {refusal: quota, want: "quota"},
		"claim quota":   {pod: pendingPod(""), podEvent: event(1, "Warning", "FailedBinding", quota), want: "quota"},
		"no address": {pod: pendingPod(""), want: "addresses",
			podEvent: event(1, "Warning", "FailedCreatePodSandBox", "no IP addresses available in range set")},
		"full storage": {pod: unschedulable(awaitsClaim), want: "disk", claimEvents: []string{
			event(1, "Normal", "Provisioning", ""), event(1, "Warning", "ProvisioningFailed", "code = ResourceExhausted"),
			event(2, "Normal", "ExternalProvisioning", "Waiting"),
		}},
		"no volume": {pod: unschedulable(awaitsClaim), want: "volumes",
			claimEvents: []string{event(1, "Normal", "FailedBinding", "no persistent volumes available for this claim")}},
		"policy": {refusal: "a policy says no", want: "refused"},
		"no image": {pod: pendingPod("containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]"),
			want: "refused"},
		"preempted": {pod: failed("Preempting"), want: "unseen"},
		"deleted":   {want: "unseen"},
		"a miss": {pod: pendingPod(""),
			podEvent: event(1, "Warning", "FailedCreatePodSandBox", "context deadline exceeded")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := impatientAPI(t)
			f.refusal = c.refusal
			f.answer("pods/*", c.pod)
			f.list("events of pod", c.podEvent)
			if c.claimEvents != nil {
				f.answer("persistentvolumeclaims/*", pendingClaim)
				f.list("events of claim", c.claimEvents...)
			}
			if err := f.create(app); err == nil || verdictOn(err) != c.want {
				t.Errorf("it is %q, and not %q: %v", verdictOn(err), c.want, err)
			}
		})
	}
}

func TestOnlyAPodThatOthersEndedIsInterrupted(t *testing.T) {
	const (
		evicted = `conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}]`
		going   = `{metadata: {uid: pod, deletionTimestamp: "2026-01-01T00:00:00Z"}, status: {` + evicted + `}}`
		failed  = "{metadata: {uid: pod}, status: {phase: Failed, reason: %s, message: %q}}"
		ended   = "{metadata: {uid: pod}, status: {containerStatuses: [{name: node, state: {terminated: {%s}}}]}}"
	)
	for _, c := range []struct {
		pod, exit         string
		ours, interrupted bool
	}{
		{pod: runningPod},
		{pod: going, ours: true},
		{pod: going, exit: "EvictionByEvictionAPI", interrupted: true},
		{pod: "", exit: "removed from the cluster (Preempted: by a pod of others)", interrupted: true},
		{pod: "", exit: "removed from the cluster", ours: true},
		{pod: fmt.Sprintf(failed, "Evicted", "The node was low on resource: memory."), exit: "Evicted"},
		{pod: fmt.Sprintf(failed, "Evicted", "Usage of EmptyDir volume data exceeds the limit 1Gi."), exit: "Evicted"},
		{pod: fmt.Sprintf(failed, "Evicted", "low on resource: ephemeral-storage"), exit: "Evicted", interrupted: true},
		{pod: fmt.Sprintf(failed, "Terminated", "imminent node shutdown"), exit: "shutdown", interrupted: true},
		{pod: fmt.Sprintf(ended, "exitCode: 2"), exit: "status 2"},
		{pod: fmt.Sprintf(ended, "exitCode: 137, reason: OOMKilled"), exit: "out of memory"},
	} {
		f := newFakeAPI(t)
		f.answer("pods/*", c.pod)
		f.list("events of pod", event(1, "Normal", "Preempted", "by a pod of others"), event(2, "Normal", "Killing", ""))
		a, err := connect(f.settings)
		p := &pod{api: a, at: pods.in("bench", "app"), uid: "pod"}
		if c.ours && err == nil {
			err = p.Evict(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
		state, err := p.Inspect(t.Context())
		if err != nil || state.Interrupted != c.interrupted || state.Running != (c.exit == "") ||
			!strings.Contains(state.Exit, c.exit) {
			t.Errorf("%+v gave %+v, %v", c, state, err)
		}
	}
}

func TestPodsAndReplicasAreMadeAlike(t *testing.T) {
	const ranges = `{metadata: {annotations: {openshift.io/sa.scc.uid-range: 1000680000/10000,
		openshift.io/sa.scc.supplemental-groups: "5000-5999,7000/10"}}}`
	replica := app
	replica.Replica = true
	for want, prepare := range map[string]func(*fakeAPI){
		"65534 65534":     func(f *fakeAPI) { f.answer("apis", "{groups: [{name: apps}]}") },
		"1000680000 5000": func(f *fakeAPI) { f.answer("namespaces/*", ranges) },
		"1234 1234":       func(f *fakeAPI) { f.settings.RunAs = new(int64(1234)) },
		"left out":        func(*fakeAPI) {},
	} {
		f := newFakeAPI(t)
		f.settings.Tolerations = []string{"dedicated=bench:NoSchedule"}
		f.answer("apis", "{groups: [{name: security.openshift.io}]}")
		f.answer("persistentvolumeclaims/*", "")
		prepare(f)
		for _, spec := range []node.Spec{app, replica} {
			made := f.podFor(spec)
			security, got := made.Spec.SecurityContext, "left out"
			if security.RunAsUser != nil || security.FSGroup != nil {
				got = fmt.Sprint(*security.RunAsUser, *security.FSGroup)
			}
			if got != want || !*security.RunAsNonRoot {
				t.Errorf("the ids of %+v are %s, and not %s", spec, got, want)
			}
			expectText(t, fmt.Sprint(made.Annotations, made.Spec.Tolerations), "safe-to-evict:false",
				"do-not-disrupt:true", "prefer-no-eviction", "dedicated Equal bench NoSchedule")
		}
	}
}

func TestWhichNodesHaveClaims(t *testing.T) {
	for _, c := range []struct {
		volume VolumeKind
		spec   node.Spec
		claim  bool
	}{
		{Claim, app, true},
		{EmptyDir, app, false},
		{Claim, node.Spec{Role: node.Driver}, false},
		{Claim, node.Spec{Stateless: true}, false},
		{Claim, node.Spec{Stateless: true, Disk: node.GiB}, true},
	} {
		f := impatientAPI(t)
		f.settings.DataVolume = c.volume
		data := f.podFor(c.spec).Spec.Volumes[1]
		if (data.Ephemeral != nil) != c.claim || (data.EmptyDir != nil) == c.claim {
			t.Errorf("%+v has %+v", c, data)
		}
		learnt := &cluster{settings: f.settings}
		learnt.facts.Make = func(context.Context) (*facts, error) { return &facts{}, nil }
		_, _ = learnt.facts.Get(t.Context())
		held := learnt.describeData(c.spec)
		if strings.Contains(held, "emptyDir") == c.claim {
			t.Errorf("%+v is disclosed with %s", c, held)
		}
	}
}
