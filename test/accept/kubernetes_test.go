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

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/kubernetes"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/record"
)

// kubectl returns what it prints.
func kubectl(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := exec.Command(lab(t, "LAB_KUBECTL"), append(args, "--cache-dir=")...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if exit, failed := err.(*exec.ExitError); failed { //nolint:errorlint // Output does not wrap it
		t.Fatalf("kubectl %q: %s", args, exit.Stderr)
	}
	return string(output)
}

// kubernetesLab is the cluster, with runs in their own namespaces.
func kubernetesLab(t *testing.T) place {
	return place{fmt.Sprintf("{kind: kubernetes, image: %q}", lab(t, "LAB_KUBE_IMAGE")), func() []string {
		return named(strings.Fields(kubectl(t, "", "get", "namespaces,pods,pvc,statefulsets,leases", "--all-namespaces", "--output=name")))
	}}
}

// givenNamespace makes one under the restricted standard.
func givenNamespace(t *testing.T) (p place, namespace string) {
	p, namespace = kubernetesLab(t), string(platformtest.NewRun())
	kubectl(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}", namespace), "create", "-f-")
	t.Cleanup(func() { kubectl(t, "", "delete", "namespace", namespace, "--wait=false") })
	eventually(t, "it has its service account", func() bool { return kubectl(t, "", "get", "serviceaccounts", "-n", namespace, "--output=name") != "" })
	p.platform = strings.Replace(p.platform, "}", ", namespace: "+namespace+"}", 1)
	return p, namespace
}

// lapse makes a run's lease what it would be after its term.
func lapse(t *testing.T, namespace, name string) {
	anchor := []string{"namespace", name}
	if namespace != "" {
		anchor = []string{"lease", name, "-n", namespace}
	}
	kubectl(t, "", slices.Concat([]string{"annotate", "--overwrite"}, anchor, []string{"io.tilemark.renewed=" + time.Now().Add(-platform.LeaseTerm-2*time.Second).Format(time.RFC3339)})...)
}

func kubernetesConformance(t *testing.T, p place, namespace string) {
	program := staticBuild(t)
	platformtest.Run(t, func(t *testing.T) platformtest.Site {
		s, settings := site(t, p), kubernetes.Defaults()
		settings.Image, settings.Namespace = lab(t, "LAB_KUBE_IMAGE"), namespace
		s.Open = func(before func() error) platform.Platform { return kubernetes.New(settings, program, before) }
		s.Abandon = func(_ platform.Platform, run node.RunID) { lapse(t, namespace, "tilemark-"+string(run)) }
		return s
	})
}

func TestLabKubernetesConformance(t *testing.T) {
	p, namespace := givenNamespace(t)
	kubernetesConformance(t, p, namespace)
}

func TestKubernetesConformanceInOwnNamespacesInLab(t *testing.T) {
	kubernetesConformance(t, kubernetesLab(t), "")
}

func expectTwoDriverPods(t *testing.T, s record.Summary) (hosts map[bool][]string) {
	hosts = map[bool][]string{}
	for _, n := range s.Setup.Nodes {
		if hosts[n.Role == "driver"] = append(hosts[n.Role == "driver"], n.Host); !strings.Contains(n.Held, "pod") {
			t.Errorf("%+v is no pod", n)
		}
	}
	if len(hosts[true]) < 2 {
		t.Errorf("the drivers are on %v", hosts[true])
	}
	return hosts
}

// The cluster takes much of a small machine, so the short test has its limits relaxed.
func TestLabAPartOfATileOnKubernetes(t *testing.T) {
	tileOnKubernetes(t, "load.tiles=0.2", "relax=8", "timing={ramp: 0s, warmup: 2s, measure: 8s}")
}

func TestATileOnKubernetesInLab(t *testing.T) { tileOnKubernetes(t, "load.tiles=1") }

func tileOnKubernetes(t *testing.T, settings ...string) {
	p := kubernetesLab(t)
	r, took := run(t, build(t), 0, append(sets(append(settings, "platform="+p.platform, "drivers.count=2")...), "tiles")...)
	p.expectOnly(t)
	hosts, clones := expectTwoDriverPods(t, r.Summary), record.TimesOf(record.Clone, r.Summary.Steps[0].Infra)
	t.Logf("RESULT an app score of %.2f in %v; nodes on %v; a pod was deployed, served and destroyed in %v", figure(t, r.Summary.Steps[0], "app_score"), took, hosts[false], clones.Mean)
	if clones.Done == 0 || !slices.Contains(hosts[false], "node1") || !slices.Contains(hosts[false], "node2") {
		t.Error("no pod was cloned, or the nodes are not spread")
	}
}

func TestTheAuctionSearchOnKubernetesInLab(t *testing.T) {
	p := kubernetesLab(t)
	r, took := run(t, build(t), 0, sets("platform="+p.platform, "drivers.count=2", "nodes.auction.cpus=0.3")...)
	p.expectOnly(t)
	hosts := expectTwoDriverPods(t, r.Summary)
	t.Logf("RESULT %v users in %v; the node on %v, and drivers on %v", r.Summary.Metrics[0].Value, took, hosts[false], hosts[true])
	if slices.Contains(hosts[true], hosts[false][0]) || r.Summary.Metrics[0].AtLeast {
		t.Error("a driver shares the node's host, or the maximum is only a bound")
	}
}

const sharedClass = "platform.shared_datastore=standard"

// fullImage loads the appliance, unless the cluster has it.
func fullImage(t *testing.T, binary string) (setting string) {
	const tag = "localhost/appliance:full"
	if !strings.Contains(kubectl(t, "", "get", "nodes", "--output=json"), tag) {
		archive := filepath.Join(t.TempDir(), "full.tar")
		command(t, binary, 0, "image", "build", "--flavour", "full", "--tag", tag, "--out", archive)
		tool(t, "../lab/kubernetes", "load", filepath.Dir(filepath.Dir(lab(t, "KUBECONFIG"))), archive)
	}
	return "platform.image=" + tag
}

func expectNoFailures(t *testing.T, step record.Step) {
	t.Helper()
	if i := slices.IndexFunc(step.Operations, func(op record.Operation) bool { return op.Failed > 0 }); i >= 0 {
		t.Errorf("%+v", step.Operations[i])
	}
}

// The first server is the one that loaded the data.
func TestEvictionOnKubernetesInLab(t *testing.T) {
	p, binary := kubernetesLab(t), build(t)
	if said := command(t, binary, 4, "plan", "auction-full", "--set", "platform="+p.platform); !strings.Contains(said, "platform.shared_datastore") {
		t.Error("plan does not ask for a shared folder")
	}
	r, _ := startFull(t, binary, "platform="+p.platform, fullImage(t, binary), sharedClass, "drivers.count=2", "timing.measure=40s", "failover={node: auction-app-1, at: 3s, evict: true}").end(0)
	p.expectOnly(t)
	step := r.Summary.Steps[0]
	t.Logf("RESULT the replacement served after %.0f ms; intervals %v; %v writes lost", figure(t, step, record.Replacement), step.Intervals, figure(t, step, record.LostWrites))
	if expectNoFailures(t, step); slices.Contains(step.Intervals, false) || r.Summary.Setup.Packages["postgresql"] == "" {
		t.Error("limits were missed, or the packages are not disclosed")
	}
}

func TestElasticOnKubernetesInLab(t *testing.T) {
	p, namespace := givenNamespace(t)
	binary := build(t)
	user, _ := leastUser(t, namespace, nil)
	running := startFull(t, binary, "platform="+p.platform, fullImage(t, binary), sharedClass, user, "timing.measure=45s", "nodes.auction-app.count=1",
		"elastic.schedule=[{at: 1s, count: 3}, {at: 20s, count: 1}]")
	running.awaitSeconds(1)
	for _, replicas := range []string{"3", "1"} {
		eventually(t, "the set has "+replicas, func() bool {
			time.Sleep(2 * time.Second) // or kubectl would be another program that takes the run's CPU
			return kubectl(t, "", "get", "statefulsets", "-n", namespace, "--output=jsonpath={.items[0].status.replicas}") == replicas
		})
	}
	r, _ := running.end(0)
	p.expectOnly(t)
	step := r.Summary.Steps[0]
	if t.Logf("RESULT %+v", step.Events); len(step.Events) != 4 {
		t.Error("a change is missing")
	}
	expectNoFailures(t, step)
}

func TestAFullTileOnKubernetesInLab(t *testing.T) {
	p, binary := kubernetesLab(t), build(t)
	r, took := run(t, binary, 0, append(sets("platform="+p.platform, fullImage(t, binary), "workload.stack=full", "load.tiles=0.4", "timing.measure=10s"), "tiles")...)
	p.expectOnly(t)
	t.Logf("RESULT %d pods passed in %v", len(r.Summary.Setup.Nodes), took)
	for _, n := range r.Summary.Setup.Nodes {
		if strings.Contains(n.Held, "as root") != (n.Role == "mail") {
			t.Errorf("%s is a %s", n.Name, n.Held)
		}
	}
}

// leastUser returns the setting for a user with the manual's role, as edited. Its credentials come from a plugin, and
// last 12 s. Each token is bound to a secret that the next call deletes, so the server refuses an old one. calls counts them.
func leastUser(t *testing.T, namespace string, edit *strings.Replacer) (setting string, calls func() int) {
	manual, err := os.ReadFile("../../docs/kubernetes.md")
	if err != nil {
		t.Fatal(err)
	}
	role := regexp.MustCompile("(?s)apiVersion: rbac[^`]*").FindString(string(manual))
	if edit != nil {
		role = edit.Replace(role)
	}
	kubectl(t, strings.Replace(role, "name: tilemark", "name: least", 1), "create", "-n", namespace, "-f-")
	kubectl(t, "", "create", "rolebinding", "least", "-n", namespace, "--role=least", "--serviceaccount="+namespace+":default")
	dir, admin := t.TempDir(), fmt.Sprintf("%s --kubeconfig %s --cache-dir= -n %s", lab(t, "LAB_KUBECTL"), lab(t, "KUBECONFIG"), namespace)
	plugin := fmt.Sprintf(`set -e; echo >>%s/calls
%s delete secret key --ignore-not-found >/dev/null; %[2]s create secret generic key >/dev/null
token=$(%[2]s create token default --bound-object-kind Secret --bound-object-name key)
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%%s", "expirationTimestamp": "%%s"}}' $token $(date -u -d +12sec +%%FT%%TZ)`, dir, admin)
	cluster := kubectl(t, "", "config", "view", "--raw", "--output=jsonpath={.clusters[0].cluster}")
	config := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: least, clusters: [{name: lab, cluster: %s}],
  contexts: [{name: least, context: {cluster: lab, user: least}}],
  users: [{name: least, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: [-c, %q]}}}]}`, cluster, plugin)
	if err := os.WriteFile(dir+"/config", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return "platform.hosts=" + dir + "/config", func() int {
		text, _ := os.ReadFile(dir + "/calls")
		return len(text)
	}
}

func TestLabTheLeastUserOnKubernetes(t *testing.T) {
	p, namespace := givenNamespace(t)
	user, calls := leastUser(t, namespace, nil)
	run(t, build(t), 0, sets("platform="+p.platform, user, "load.users=30", "timing={ramp: 0s, warmup: 1s, measure: 15s}")...)
	if p.expectOnly(t); calls() < 2 {
		t.Errorf("the plugin was run %d times", calls())
	}
}

// The drivers come after the first step's nodes, and must not keep later ones from their host.
func TestLaterTilesAreSpreadOnKubernetesInLab(t *testing.T) {
	r, _ := run(t, build(t), 0, append(sets("platform="+kubernetesLab(t).platform, "workload.size=tiny", "load.tiles=[0.2, 1.2, 2.2]", "relax=100", "infra.skip=true", briefTiming), "tiles")...)
	counts := map[string]int{}
	for _, n := range r.Summary.Setup.Nodes {
		if n.Role != "driver" {
			counts[n.Host]++
		}
	}
	if t.Logf("RESULT %v", counts); min(counts["node1"], counts["node2"]) < 6 {
		t.Error("that is not even")
	}
}
