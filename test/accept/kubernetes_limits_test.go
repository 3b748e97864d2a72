//go:build accept && linux

package accept

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/kubernetes"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/record"
)

// likeOpenShift has the cluster serve OpenShift's security group, and hold pods to their namespace's range of ids
// as the constraint restricted-v2 does.
const likeOpenShift = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitycontextconstraints.security.openshift.io}
spec:
  group: security.openshift.io
  scope: Cluster
  names: {plural: securitycontextconstraints, kind: SecurityContextConstraints}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: id-range}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {id-range: "yes"}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    - name: first
      expression: int(namespaceObject.metadata.annotations['openshift.io/sa.scc.uid-range'].split('/')[0])
    - {name: ids, expression: object.spec.securityContext}
  validations:
    - message: unable to validate against any security context constraint
      expression: >
        variables.ids.runAsUser >= variables.first && variables.ids.runAsUser < variables.first + 10000 &&
        variables.ids.fsGroup == variables.first
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: id-range}
spec: {policyName: id-range, validationActions: [Deny]}
`

func namespaceLikeOpenShifts(t *testing.T) (place, string) {
	p, namespace := givenNamespace(t)
	kubectl(t, likeOpenShift, "create", "-f-")
	t.Cleanup(func() { kubectl(t, likeOpenShift, "delete", "-f-") })
	kubectl(t, "", "annotate", "namespace", namespace, "openshift.io/sa.scc.uid-range=1000680000/10000")
	kubectl(t, "", "label", "namespace", namespace, "id-range=yes")
	eventually(t, "the security group is served", func() bool {
		return strings.Contains(kubectl(t, "", "get", "--raw", "/apis"), "security.openshift.io")
	})
	return p, namespace
}

func TestAReplicaIsEvictedAndReplacedOnKubernetesLikeOpenShiftInLab(t *testing.T) {
	place, namespace := namespaceLikeOpenShifts(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings, run := kubernetes.Defaults(), platformtest.NewRun()
	settings.Image, settings.Namespace = lab(t, "LAB_KUBE_IMAGE"), namespace
	p, spec := kubernetes.New(settings, staticBuild(t), nil), node.Spec{Name: "app-1", Role: "app", Replica: true}
	authority, err := agent.NewAuthority(run)
	must(err)
	identity, err := authority.Identity(spec.Name)
	must(err)
	must(p.Lease(t.Context(), run, []node.Spec{spec}))
	first, err := p.Create(t.Context(), spec, identity)
	must(err)
	must(first.Capabilities().Evictor.Evict(t.Context()))
	if state, err := first.Inspect(t.Context()); err != nil || state.Interrupted {
		t.Errorf("after our own eviction it is %+v, %v", state, err)
	}
	must(first.Remove(t.Context()))
	_, err = p.Create(t.Context(), spec, identity)
	must(err)
	user := kubectl(t, "", "get", "pods", "-n", namespace, "--output=jsonpath={..securityContext.runAsUser}")
	if user != "1000680000" {
		t.Errorf("the replacement runs as %q", user)
	}
	must(platform.DestroyRun(t.Context(), p, run))
	place.expectOnly(t)
}

func TestLabTaintedHostsOfKubernetesLikeOpenShift(t *testing.T) {
	p, namespace := namespaceLikeOpenShifts(t)
	kubectl(t, "", "taint", "nodes", "--all", "dedicated=bench:NoSchedule")
	defer kubectl(t, "", "taint", "nodes", "--all", "dedicated-")
	binary, study := build(t), sets("platform="+p.platform, "load.users=30", "timing={ramp: 0s, warmup: 0s, measure: 5m}")
	eventually(t, "the policy and the taints refuse a pod of another user", func() bool {
		said, _ := exec.Command(binary,
			slices.Concat([]string{"plan"}, study, sets("platform.run_as=65534"))...).CombinedOutput()
		return strings.Contains(string(said), "Without platform.run_as") &&
			strings.Contains(string(said), "dedicated=bench:NoSchedule")
	})

	r := start(t, []string{binary},
		append(study, sets("platform.tolerations=dedicated=bench", "platform.shared=true")...)...)
	r.awaitSeconds(1)
	name := strings.TrimPrefix(podOf(t, namespace, "auction-1"), "pod/")
	eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, name)
	kubectl(t, eviction, "create", "--raw", "/api/v1/namespaces/"+namespace+"/pods/"+name+"/eviction", "-f-")
	result, _ := r.end(4)
	step := result.Summary.Steps[0]
	if step.Verdict != record.Invalid || !strings.Contains(fmt.Sprint(step.Reasons), "auction-1 was") {
		t.Errorf("after an eviction by others, the step is %s: %v", step.Verdict, step.Reasons)
	}
	p.expectOnly(t)
}

var pastable = regexp.MustCompile(`(?m)^ +((env \S+ )?kubectl .*)$`)

// paste runs the commands in what tilemark said, as the lab's administrator.
func paste(t *testing.T, said string) {
	for _, line := range pastable.FindAllStringSubmatch(said, -1) {
		shell := exec.Command("sh", "-c", line[1])
		shell.Env = append(os.Environ(), "HOME="+t.TempDir(),
			"PATH="+filepath.Dir(lab(t, "LAB_KUBECTL"))+":"+os.Getenv("PATH"))
		if output, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%s: %s", line[1], output)
		}
	}
}

func TestDoctorsCommandsMendKubernetesInLab(t *testing.T) {
	p, namespace := givenNamespace(t)
	binary := build(t)
	doctor := func(exit int, settings ...string) string {
		return command(t, binary, exit, append([]string{"doctor"},
			sets(append([]string{"platform=" + p.platform, "load.users=30"}, settings...)...)...)...)
	}
	kubectl(t, "", "create", "quota", "small", "-n", namespace, "--hard=pods=1,requests.storage=1Gi")
	kubectl(t, "", "cordon", "node1", "node2")
	defer kubectl(t, "", "uncordon", "node1", "node2")
	paste(t, doctor(4))

	nothing := strings.NewReplacer("create, ", "", ", create", "", "list, ", "", "deletecollection", "watch")
	user, _ := leastUser(t, namespace, nothing)
	paste(t, doctor(4, user))
	doctor(0, user)
	p.expectOnly(t)
}

// No provisioner answers for this class, so its claim has only notices until the test makes a volume.
func TestASlowClaimIsWaitedForOnKubernetesInLab(t *testing.T) {
	p, namespace := givenNamespace(t)
	const class = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: slow},
  provisioner: example.com/slow}`
	const volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: late}, spec: {storageClassName: slow,
  accessModes: [ReadWriteOnce], capacity: {storage: 32Gi}, hostPath: {path: /tmp}}}`
	kubectl(t, class, "create", "-f-")
	defer kubectl(t, class, "delete", "-f-")
	r := start(t, []string{build(t)}, sets("platform="+p.platform, "platform.datastores=slow", "platform.patience=10s",
		"platform.shared=true", "relax=100", "load.users=30", briefTiming)...)
	eventually(t, "the claim is made", func() bool {
		return kubectl(t, "", "get", "pvc", "-n", namespace, "--output=name") != ""
	})
	time.Sleep(20 * time.Second)
	kubectl(t, volume, "create", "-f-")
	defer kubectl(t, volume, "delete", "-f-", "--wait=false")
	result, _ := r.end(0)
	if held := result.Summary.Setup.Nodes[0].Held; !strings.Contains(held, "a claim of class slow") {
		t.Errorf("the node is a %s", held)
	}
	p.expectOnly(t)
}

// A tile has five pods and four claims, and its clone and the driver are two more pods.
func TestAQuotaEndsASearchOnKubernetesInLab(t *testing.T) {
	binary := build(t)
	for name, c := range map[string]struct {
		hard     string
		readable bool
	}{
		"found by the check":   {"persistentvolumeclaims=4", true},
		"met by a step's node": {"pods=7", false},
	} {
		t.Run(name, func(t *testing.T) {
			p, namespace := givenNamespace(t)
			kubectl(t, "", "create", "quota", "small", "-n", namespace, "--hard="+c.hard)
			study := sets("platform="+p.platform, "platform.patience=8s", "platform.shared=true", "workload.size=tiny",
				"relax=100", briefTiming)
			if !c.readable {
				user, _ := leastUser(t, namespace, strings.NewReplacer("resourcequotas", "limitranges"))
				study = append(study, sets(user)...)
			}
			r, _ := run(t, binary, 0, append(study, "tiles")...)
			if ceiling := r.Summary.Search.Ceiling; ceiling == nil || ceiling.Resource != "quota" || ceiling.Load.Tiles != 1 {
				t.Errorf("the ceiling is %+v", ceiling)
			}
			p.expectOnly(t)
		})
	}
}
