//go:build accept && linux

package accept

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestKubernetesGivesItsReasonsInLab(t *testing.T) {
	binary := build(t)
	quota := func(hard string) func(*testing.T, string) string {
		return func(t *testing.T, namespace string) string {
			kubectl(t, "", "create", "quota", "small", "-n", namespace, "--hard="+hard)
			eventually(t, "the quota holds", func() bool {
				return kubectl(t, "", "get", "quota", "small", "-n", namespace, "--output=jsonpath={.status.used}") != ""
			})
			return "seed=1"
		}
	}
	set := func(setting string) func(*testing.T, string) string {
		return func(*testing.T, string) string { return setting }
	}
	without := func(old, edited string) func(*testing.T, string) string {
		return func(t *testing.T, namespace string) string {
			user, _ := leastUser(t, namespace, strings.NewReplacer(old, edited))
			return user
		}
	}
	for _, c := range []struct {
		name, reason string
		prepare      func(t *testing.T, namespace string) (setting string)
	}{
		{"unscheduled", "No host for the nodes has the labels", set("platform.selector={pool: none}")},
		{"unpulled", "ErrImageNeverPull", set("platform.image=localhost/absent:1")},
		{"unbound", `no storage class "absent"`, set("platform.datastores=absent")},
		{"pod-quota", "exceed the quota small", quota("pods=1")},
		{"claim-quota", "exceed the quota small", quota("requests.storage=1Gi")},
		{"no-pods", "--verb=create --resource=pods", without("[create, get, list, delete,", "[get, list, delete,")},
		{"no-exec", "create pods/exec", without("pods/exec, ", "")},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, namespace := givenNamespace(t)
			study, began := sets("platform="+p.platform, "load.users=30", c.prepare(t, namespace)), time.Now()
			said := command(t, binary, 4, append([]string{"run", "--out", outFolder(t)}, study...)...)
			if t.Logf("RESULT exit 4 after %.1f s", time.Since(began).Seconds()); !strings.Contains(said, c.reason) || time.Since(began) > 30*time.Second {
				t.Errorf("want %q within 30 s", c.reason)
			}
			p.expectOnly(t)
		})
	}
}

// podOf returns the name of a run's one pod for a node.
func podOf(t *testing.T, namespace, node string) string {
	all := strings.Fields(kubectl(t, "", "get", "pods", "-n", namespace, "--selector=io.tilemark.run", "--output=name"))
	return all[slices.IndexFunc(all, func(name string) bool { return strings.HasSuffix(name, node) })]
}

func TestOutOfMemoryOnKubernetesInLab(t *testing.T) {
	p, namespace := givenNamespace(t)
	r := start(t, []string{build(t)}, sets("platform="+p.platform, "load.users=30", "nodes.auction.memory=400MiB", "timing={ramp: 0s, warmup: 0s, measure: 5m}")...)
	r.awaitSeconds(2)
	// Each of these is smaller than the agent, which the kernel therefore picks. That ends the command too.
	_ = exec.Command(lab(t, "LAB_KUBECTL"), "exec", "--cache-dir=", "-n", namespace, podOf(t, namespace, "auction-1"), "--",
		"sh", "-c", "for i in $(seq 60); do dd if=/dev/zero bs=10M count=1 | sleep 20 & done; wait").Run()
	killed := time.Now()
	result, _ := r.end(4)
	reasons := fmt.Sprint(result.Summary.Steps[0].Reasons)
	if t.Logf("RESULT exit 4 after %.1f s", time.Since(killed).Seconds()); !strings.Contains(reasons, "OOMKilled") || time.Since(killed) > 30*time.Second {
		t.Errorf("the reasons are %s", reasons)
	}
	p.expectOnly(t)
}

const apiServer = "198.18.32.2"

// relay returns the setting for a way to the API server that can be cut, as if the server had been stopped.
func relay(t *testing.T) (setting string, cut, mend func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var open atomic.Pointer[context.Context]
	var end context.CancelFunc
	mend = func() {
		ctx, cancel := context.WithCancel(t.Context())
		open.Store(&ctx)
		end = cancel
	}
	mend()
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			ctx := *open.Load()
			far, err := new(net.Dialer).DialContext(ctx, "tcp", apiServer+":6443")
			if err != nil {
				near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				context.AfterFunc(ctx, func() { ends[0].Close() })
				go func() {
					_, _ = io.Copy(ends[0], ends[1])
					ends[0].Close()
				}()
			}
		}
	}()
	config := filepath.Join(t.TempDir(), "config")
	tool(t, "cp", lab(t, "KUBECONFIG"), config)
	kubectl(t, "", "config", "--kubeconfig", config, "set-cluster", "lab", "--server=https://"+listener.Addr().String(), "--tls-server-name="+apiServer)
	return "platform.hosts=" + config, func() { end() }, mend
}

// dropping is like relay, with a cut that drops every packet.
func dropping(t *testing.T) (setting string, cut, mend func()) {
	route := tool(t, "ip", "route", "get", apiServer)
	link := route[slices.Index(route, "dev")+1]
	return "platform.context=lab", func() { tool(t, "tc", "qdisc", "add", "dev", link, "root", "pfifo", "limit", "0") },
		func() { tool(t, "tc", "qdisc", "del", "dev", link, "root") }
}

func TestKubernetesAPICutOffInLab(t *testing.T) {
	binary, p := build(t), kubernetesLab(t)
	for name, way := range map[string]func(*testing.T) (string, func(), func()){"dropping": dropping, "closing": relay} {
		t.Run(name, func(t *testing.T) {
			setting, cut, mend := way(t)
			r := start(t, []string{binary}, sets("platform="+p.platform, setting, "drivers.count=2", "load.users=240", "timing={ramp: 0s, warmup: 1s, measure: 70s}")...)
			r.awaitSeconds(8)
			cut()
			time.Sleep(30 * time.Second)
			mend()
			result, _ := r.end(0)
			p.expectOnly(t)
			seconds, counted := map[string]int{}, map[string]int{}
			for second, err := range result.Seconds(1) {
				if err != nil {
					t.Fatal(err)
				}
				seconds[second.Driver]++
			}
			for c, err := range result.Counters(1) {
				if err != nil {
					t.Fatal(err)
				} else if c.Kind == record.OfNode || c.Kind == record.OfDriver {
					counted[c.Name]++
				}
			}
			step := result.Summary.Steps[0]
			t.Logf("RESULT a window of %v s; records %v; counters %v", step.Seconds, seconds, counted)
			if expectNoFailures(t, step); min(seconds["driver-1"], seconds["driver-2"], counted["auction-1"], counted["driver-1"]) < 70 || len(step.Usage) != 3 {
				t.Error("something was lost")
			}
		})
	}
}

// Tiles have a lane that needs the API server. Neither a cut nor a quota may then pass for the platform's limit.
func TestTheCloneLaneOnKubernetesInLab(t *testing.T) {
	p, namespace := givenNamespace(t)
	binary, tile := build(t), sets("platform="+p.platform, "load.tiles=0.2", "relax=8", "timing={ramp: 0s, warmup: 1s, measure: 55s}")
	setting, cut, mend := relay(t)
	r := start(t, []string{binary}, slices.Concat(tile, sets(setting), []string{"tiles"})...)
	r.awaitSeconds(15)
	cut()
	time.Sleep(30 * time.Second)
	mend()
	result, _ := r.end(0)
	clones := result.Summary.Steps[0].Infra
	if t.Logf("RESULT %+v", clones); len(clones) == 0 || slices.ContainsFunc(clones, func(op record.InfraOperation) bool { return op.Seconds > 30 }) {
		t.Error("there is no clone, or one that includes the cut")
	}
	p.expectOnly(t)

	kubectl(t, "", "create", "quota", "small", "-n", namespace, "--hard=pods=6")
	said := command(t, binary, 4,
		slices.Concat([]string{"run", "tiles", "--out", outFolder(t)}, tile, sets("timing.measure=2s"))...)
	if !strings.Contains(said, "exceed the quota small with 7 of pods") {
		t.Error("the clone was not counted")
	}
	p.expectOnly(t)
}

// killedOnKubernetes kills a run, and cleans up after it.
func killedOnKubernetes(t *testing.T, p place, lookAlikes ...string) {
	binary, study := build(t), sets("platform="+p.platform, "load.users=30", "timing={measure: 10m}")
	clean := func() { command(t, binary, 0, append([]string{"clean"}, study...)...) }
	r := start(t, []string{binary}, study...)
	r.awaitSeconds(1)
	before := p.traces()
	if clean(); !slices.Equal(before, p.traces()) || len(before) <= len(lookAlikes) {
		t.Errorf("clean touched a live run, or there is none in %v", before)
	}
	if err := r.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r.end(-1)
	clean()
	p.expectOnly(t, lookAlikes...)
}

func TestLabNothingRemainsOnKubernetes(t *testing.T) {
	p, namespace := givenNamespace(t)
	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + lookAlike + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	lease := "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: " + lookAlike + "}}"
	kubectl(t, claim+"\n---\n"+lease, "create", "-n", namespace, "-f-")
	defer kubectl(t, claim+"\n---\n"+lease, "delete", "-n", namespace, "-f-")
	killedOnKubernetes(t, p, lookAlike, lookAlike)
}

func TestNoNamespaceRemainsOnKubernetesInLab(t *testing.T) {
	kubectl(t, "", "create", "namespace", lookAlike)
	defer kubectl(t, "", "delete", "namespace", lookAlike)
	kubectl(t, "", "label", "namespace", lookAlike, "io.tilemark.run=copied")
	killedOnKubernetes(t, kubernetesLab(t), lookAlike)
}
