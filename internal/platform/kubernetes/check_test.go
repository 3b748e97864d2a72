package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// hostYAML returns a host of 64 CPUs that takes 110 pods, with its name as the label "pool".
func hostYAML(name, spec, status string) string {
	return fmt.Sprintf(`{metadata: {name: %s, labels: {pool: %[1]s, kubernetes.io/os: linux, kubernetes.io/arch: %s}},
		spec: {%s},
		status: {capacity: {cpu: 64}, allocatable: {cpu: 64, memory: 64Gi, pods: 110, ephemeral-storage: 10Gi}, %s}}`,
		name, node.Remote(), spec, status)
}

func defaultClassYAML(provisioner, policy string) string {
	return fmt.Sprintf(`{metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}},
		provisioner: %s, reclaimPolicy: %s}`, provisioner, policy)
}

// expectLimit checks that so many like nodes fit beside some others, and that one more is blocked for a topic.
func (f *fakeAPI) expectLimit(most int, spec node.Spec, topic platform.Topic, beside ...node.Demand) (said string) {
	f.t.Helper()
	if _, said := f.blockers(append(times(most, spec), beside...)); said != "" {
		f.t.Errorf("%d do not fit: %s", most, said)
	}
	topics, said := f.blockers(append(times(most+1, spec), beside...))
	if !slices.Equal(topics, []platform.Topic{topic}) {
		f.t.Errorf("%d are blocked for %v, and not for %s: %s", most+1, topics, topic, said)
	}
	return said
}

func TestWhatMayNotBeReadBlocksNothing(t *testing.T) {
	if _, said := newFakeAPI(t).blockers(times(1000, app)); said != "" {
		t.Error(said)
	}
}

func TestTheHostsAttachLimitsAreACeiling(t *testing.T) {
	const limited = "{metadata: {name: %s}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 25}}]}}"
	for _, provisioner := range []string{"ebs.csi.aws.com", "kubernetes.io/aws-ebs"} {
		f := newFakeAPI(t)
		attached := `volumesAttached: [{name: "kubernetes.io/csi/ebs.csi.aws.com^vol-1"},
			{name: "kubernetes.io/csi/other^1"}]`
		f.list("nodes", hostYAML("a", "", attached), hostYAML("b", "", ""), hostYAML("cordoned", "unschedulable: true", ""))
		f.list("csinodes", fmt.Sprintf(limited, "a"), fmt.Sprintf(limited, "b"), fmt.Sprintf(limited, "cordoned"))
		f.list("storageclasses", defaultClassYAML(provisioner, "Delete"))
		unclaimed := slices.Concat(times(5, node.Spec{Role: node.Driver}), times(5, node.Spec{Role: "idle", Stateless: true}))
		expectText(t, f.expectLimit(49, app, platform.Volumes, unclaimed...), "only 49 more volumes of ebs.csi.aws.com")

		placed := app
		placed.Host = "a"
		f.expectLimit(24, placed, platform.Volumes, times(1, app)...)

		f.settings.DataVolume = EmptyDir
		f.expectLimit(220, app, podsTopic)

		f.settings.DataVolume = Claim
		f.list("csinodes", fmt.Sprintf(limited, "a"), "{metadata: {name: b}, spec: {drivers: [{name: ebs.csi.aws.com}]}}")
		f.expectLimit(220, app, podsTopic)
	}
}

func TestAQuotaIsACeiling(t *testing.T) {
	for hard, used := range map[string]string{
		"pods: 5":                   "pods: 2",
		"count/pods: 3":             "",
		"persistentvolumeclaims: 4": "persistentvolumeclaims: 1",
		"requests.storage: 100Gi":   "requests.storage: 4Gi",
		"requests.cpu: 300m":        "",
		"limits.cpu: 3":             "",
		"usual.storageclass.storage.k8s.io/requests.storage: 96Gi": "",
	} {
		f := newFakeAPI(t)
		f.list("storageclasses", defaultClassYAML("any", "Delete"))
		f.list("resourcequotas",
			fmt.Sprintf("{metadata: {name: small}, spec: {hard: {%s}}, status: {used: {%s}}}", hard, used),
			"{spec: {hard: {pods: 0}, scopes: [BestEffort]}}", "{spec: {hard: {services: 1}}, status: {used: {services: 2}}}")
		expectText(t, f.expectLimit(3, app, quotaTopic), "--namespace=bench patch resourcequota small")
	}
}

func TestOthersPodsTakeRoom(t *testing.T) {
	f := newFakeAPI(t)
	f.list("nodes", hostYAML("a", "", ""))
	others := []string{"{spec: {nodeName: a}}", "{spec: {nodeName: elsewhere}}", "{spec: {nodeName: a, priority: -1}}"}
	f.list("pods", others...)
	f.expectLimit(109, app, podsTopic)
	f.list("pods", "{spec: {nodeName: a, containers: [{resources: {requests: {cpu: 63, memory: 63Gi}}}]}}")
	f.expectLimit(10, app, platform.CPU)
	f.expectLimit(2, node.Spec{Role: "app", Memory: 5 * node.GiB}, platform.Memory)
}

func TestTheDriversHostsGiveNodesNoRoom(t *testing.T) {
	f := newFakeAPI(t)
	f.list("nodes", hostYAML("tested", "", ""), hostYAML("load", "", ""))
	f.settings.Selector, f.settings.DriverSelector = map[string]string{"pool": "tested"}, map[string]string{"pool": "load"}
	f.expectLimit(110, app, podsTopic, times(1, node.Spec{Role: node.Driver})...)
}

func TestEmptyDirsMustFitTheHostsDisks(t *testing.T) {
	f := newFakeAPI(t)
	f.list("nodes", hostYAML("a", "", ""))
	large := []node.Demand{{Spec: app, Needs: node.Needs{Disk: 11 * node.GiB}}}
	if _, said := f.blockers(large); said != "" {
		t.Error(said)
	}
	f.settings.DataVolume = EmptyDir
	_, said := f.blockers(large)
	expectText(t, said, "emptyDirs need 11")
}

func TestVolumesThatAreMadeBeforehandAreACeiling(t *testing.T) {
	f := newFakeAPI(t)
	const volume = "{spec: {storageClassName: usual}, status: {phase: %s}}"
	f.list("storageclasses", defaultClassYAML(noProvisioner, "Delete"))
	f.list("persistentvolumes", fmt.Sprintf(volume, "Available"), fmt.Sprintf(volume, "Available"),
		fmt.Sprintf(volume, "Bound"))
	f.expectLimit(2, app, platform.Volumes)
}

func TestOnlyToleratedHostsCount(t *testing.T) {
	f := newFakeAPI(t)
	f.list("nodes", hostYAML("a", "", ""),
		hostYAML("b", "taints: [{key: dedicated, value: bench, effect: NoSchedule}]", ""))
	for toleration, hosts := range map[string]int{
		"dedicated": 2, "dedicated=bench": 2, "dedicated:NoSchedule": 2, "dedicated=bench:NoSchedule": 2,
		"other": 1, "dedicated=other": 1, "dedicated:NoExecute": 1,
	} {
		f.settings.Tolerations = []string{toleration}
		f.expectLimit(110*hosts, app, podsTopic)
		if described, err := f.open().Describe(t.Context()); err != nil || len(described) != hosts {
			t.Errorf("with %s, %d hosts are disclosed: %v", toleration, len(described), err)
		}
	}
}

func TestANewClustersFaultsAreFoundAtOnce(t *testing.T) {
	f := newFakeAPI(t)
	f.settings.Image, f.refusal = "", "a policy says no"
	f.settings.Selector, f.settings.DriverSelector = map[string]string{"pool": "a"}, map[string]string{"pool": "b"}
	f.list("nodes", hostYAML("a", "taints: [{key: gpu, effect: NoSchedule}]", ""),
		hostYAML("b", "unschedulable: true", ""))
	f.list("storageclasses", "{metadata: {name: fast}}")
	f.list("persistentvolumes")
	demands := []node.Demand{{Spec: app}, {Spec: node.Spec{Role: node.Driver}}}
	_, said := f.blockers(demands)
	expectText(t, said, "platform.image", "a policy says no", "gpu:NoSchedule", "platform.tolerations",
		"kubectl --context=c uncordon b", "no default storage class (it has: fast)")

	f.settings.Patience = 10 * time.Minute
	if _, said = f.blockers(demands); strings.Contains(said, "uncordon") {
		t.Errorf("an autoscaler is not waited for: %s", said)
	}
}

func TestAStorageClassThatCannotServeIsRefused(t *testing.T) {
	for _, c := range []struct {
		class, want string
		datastores  []string
	}{
		{class: defaultClassYAML("rancher.io/local-path", "Delete")},
		{class: defaultClassYAML("any", "Retain"), datastores: []string{"usual"}},
		{class: defaultClassYAML("any", "Retain"), want: "usual, retains volumes"},
		{class: defaultClassYAML("any", "Delete"), datastores: []string{"usal"}, want: `did you mean "usual"?`},
		{class: defaultClassYAML("kubernetes.io/aws-ebs", "Delete"), want: "needs the driver ebs.csi.aws.com"},
	} {
		f := newFakeAPI(t)
		f.settings.Datastores = c.datastores
		f.list("nodes", hostYAML("a", "", ""))
		f.list("storageclasses", c.class)
		f.list("persistentvolumes")
		f.list("csinodes")
		if _, said := f.blockers(times(1, app)); !strings.Contains(said, c.want) || (said == "") != (c.want == "") {
			t.Errorf("%+v gave %q", c, said)
		}
	}
}

func TestARefusedRootPodGetsItsCommand(t *testing.T) {
	for refusal, command := range map[string]string{
		`violates PodSecurity "restricted:latest"`:                   "pod-security.kubernetes.io/enforce=baseline",
		"unable to validate against any security context constraint": "--clusterrole=system:openshift:scc:privileged",
	} {
		f := newFakeAPI(t)
		f.refusal = refusal
		_, said := f.blockers(times(1, node.Spec{Role: "mail", Privileges: node.OwnSystem}))
		expectText(t, said, command)
	}
}
