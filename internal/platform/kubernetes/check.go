package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func (c *cluster) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	f, err := c.learn(ctx)
	if err != nil {
		return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("The cluster cannot be used: %v.", err),
			"Make sure that `kubectl version` works with this KUBECONFIG, or name a kubeconfig under platform.hosts.")}
	}
	findings := []platform.Finding{platform.Finef(platform.System, "The cluster is Kubernetes %s.", f.version)}
	if c.settings.Image == "" {
		findings = append(findings, platform.Block(platform.System, "Pods need an image that the cluster can pull, or has.",
			"Run `tilemark image build --push --tag REGISTRY/tilemark:NAME`, with `--flavour full` for the full stack or micro, and name it under platform.image."))
	} else if run == "" {
		findings = append(findings, c.checkAdmission(ctx, demands)...)
	}
	for _, d := range platform.FirstOfEachRole(demands, func(d node.Demand) bool { return d.Spec.Privileges.Has(node.OwnNetwork) }) {
		findings = append(findings, platform.Block(platform.System, fmt.Sprintf("Node %s shares an address with others, which a pod cannot.", d.Spec.Name),
			fmt.Sprintf("Set nodes.%s.count to 1.", d.Spec.Role)))
	}
	findings = append(findings, c.settings.checkDefaultClass(f.classes, demands)...)
	return slices.Concat(findings, f.checkRights(demands), c.checkRoom(f, demands), checkClaims(demands), c.settings.checkShared(demands),
		platform.CheckMemoryCeilings(demands), platform.CheckOtherRuns(ctx, c, run))
}

func (f *facts) checkRights(demands []node.Demand) []platform.Finding {
	var denied []string
	for _, r := range f.denied {
		if !r.replicas || slices.ContainsFunc(demands, func(d node.Demand) bool { return d.Spec.Replica }) {
			denied = append(denied, r.String())
		}
	}
	if denied == nil {
		return nil
	}
	where, mend := "in namespace "+f.denied[0].namespace, "Ask for the role in the manual's page on Kubernetes."
	if f.denied[0].namespace == "" {
		where, mend = "throughout the cluster", "Name a namespace of yours under platform.namespace, or ask for the role in the manual's page on Kubernetes."
	}
	return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("The cluster says that this user may not, %s: %s.", where, strings.Join(denied, ", ")), mend)}
}

// checkAdmission has the cluster try, without keeping them, a lease and, in a given namespace, a pod of each role.
func (c *cluster) checkAdmission(ctx context.Context, demands []node.Demand) []platform.Finding {
	a, _ := c.api() // the facts came through it
	l, dryRun := c.newLease("check"), query{"dryRun": "All"}
	_, err := send(ctx, a, http.MethodPost, c.anchors(), dryRun, c.anchorOf(a, l, nil))
	for _, d := range platform.FirstOfEachRole(demands, func(node.Demand) bool { return c.settings.Namespace != "" }) {
		if err == nil {
			_, err = send(ctx, a, http.MethodPost, pods.in(l.namespace, ""), dryRun, c.settings.manifest(l, d.Spec))
		}
	}
	if err != nil {
		return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("The cluster refuses what a run would make: %v.", err), "")}
	}
	return nil
}

// largestClaim is that of the largest block volumes on offer. How much a storage class has, the cluster does not tell.
const largestClaim = 64 << 10 * node.GiB

func checkClaims(demands []node.Demand) (findings []platform.Finding) {
	sized := slices.DeleteFunc(slices.Clone(demands), func(d node.Demand) bool { return d.Spec.Role == node.Driver })
	for i := range sized {
		sized[i].Spec.Disk = cmp.Or(sized[i].Spec.Disk, defaultDisk)
	}
	for _, d := range platform.FirstOfEachRole(sized, func(d node.Demand) bool { return d.Spec.Disk > largestClaim }) {
		findings = append(findings, platform.Block(platform.Disk, fmt.Sprintf("Node %s asks for %v of disk, and a claim may have %v.", d.Spec.Name, d.Spec.Disk, largestClaim),
			fmt.Sprintf("Lower nodes.%s.disk.", d.Spec.Role)))
	}
	return append(findings, platform.CheckDiskCeilings(sized)...)
}

// room is what hosts can give to pods, or what pods take.
type room struct {
	cpus   node.CPUs
	memory node.Bytes
	pods   int64
}

func (r room) plus(other room) room {
	return room{r.cpus + other.cpus, r.memory + other.memory, r.pods + other.pods}
}

func roomOf(h corev1.Node) room {
	free := h.Status.Allocatable
	return room{node.CPUs(free.Cpu().MilliValue()) / 1000, node.Bytes(free.Memory().Value()), free.Pods().Value()}
}

// checkRoom refuses what could not fit even an empty cluster. Whether the rest does is for the scheduler to say.
func (c *cluster) checkRoom(f *facts, demands []node.Demand) (findings []platform.Finding) {
	if f.hidden != nil {
		return []platform.Finding{platform.Warn(platform.System,
			fmt.Sprintf("The hosts are neither checked nor disclosed, nor is a driver's use of its CPUs judged unless it has a ceiling: %v.", f.hidden), "")}
	}
	var need, have room
	taking, counted := map[string][]corev1.Node{}, map[string]bool{}
	for _, d := range demands {
		cpus, memory := c.settings.requested(d.Spec)
		need = need.plus(room{cpus, max(memory, d.Needs.Memory), 1})
		if side := sideOf(d.Spec); !counted["side "+side] {
			taking[side], counted["side "+side] = f.taking(c.settings.selectorOf(d.Spec)), true
			for _, h := range taking[side] {
				if !counted[h.Name] {
					have, counted[h.Name] = have.plus(roomOf(h)), true
				}
			}
		}
	}
	for _, d := range platform.FirstOfEachRole(demands, func(d node.Demand) bool {
		// Where no host would take it at all, the scheduler has the better words.
		return len(taking[sideOf(d.Spec)]) > 0 && !slices.ContainsFunc(taking[sideOf(d.Spec)], func(h corev1.Node) bool { return node.CPUs(h.Status.Capacity.Cpu().Value()) >= d.Spec.CPUs })
	}) {
		findings = append(findings, platform.Block(platform.CPU, fmt.Sprintf("Node %s asks for %v, and no host has so many.", d.Spec.Name, d.Spec.CPUs),
			fmt.Sprintf("Lower nodes.%s.cpus, or use larger hosts.", d.Spec.Role)))
	}
	if have.pods == 0 {
		return findings
	}
	const mend = "Add a host, or lower the load."
	if need.cpus > have.cpus {
		findings = append(findings, platform.Block(platform.CPU, fmt.Sprintf("The pods request %.1f CPUs, and the hosts have only %v.", need.cpus, have.cpus),
			"Lower platform.requests, add a host, or lower the load."))
	}
	if need.memory > have.memory {
		findings = append(findings, platform.Block(platform.Memory, fmt.Sprintf("The pods need %v of memory, and the hosts have only %v.", need.memory, have.memory), mend))
	}
	if need.pods > have.pods {
		findings = append(findings, platform.Block(platform.System, fmt.Sprintf("There would be %d pods, and the hosts take only %d.", need.pods, have.pods), mend))
	}
	if findings == nil {
		return []platform.Finding{platform.Finef(platform.CPU, "The hosts have %v and %v of memory for pods.", have.cpus, have.memory)}
	}
	return findings
}
