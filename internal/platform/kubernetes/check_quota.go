package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// usage is what objects count for, under each of the names that a quota can have for it.
type usage corev1.ResourceList

func (u usage) add(amount resource.Quantity, names ...corev1.ResourceName) {
	for _, name := range names {
		sum := u[name]
		sum.Add(amount)
		u[name] = sum
	}
}

func (u usage) addClaim(spec node.Spec, class string) {
	one := resource.MustParse("1")
	size := claimOf(spec, corev1.ReadWriteOnce, class).Resources.Requests[corev1.ResourceStorage]
	ofClass := corev1.ResourceName(class + ".storageclass.storage.k8s.io/")
	u.add(one, "persistentvolumeclaims", "count/persistentvolumeclaims", ofClass+"persistentvolumeclaims")
	u.add(size, "requests.storage", ofClass+"requests.storage")
}

func (s Settings) usageOf(f *facts, demands []node.Demand) usage {
	u := usage{}
	for _, d := range demands {
		u.add(resource.MustParse("1"), "pods", "count/pods")
		resources := s.resourcesOf(d.Spec)
		for name, amount := range resources.Requests {
			u.add(amount, name, "requests."+name)
		}
		for name, amount := range resources.Limits {
			u.add(amount, "limits."+name)
		}
		if s.hasClaim(d.Spec) {
			u.addClaim(d.Spec, f.className(s.classOf(d.Spec)))
		}
	}
	if spec, needed := s.sharedClaimOf(demands); needed {
		u.addClaim(spec, s.SharedDatastore)
	}
	return u
}

// appliesToUs is false for a quota whose scopes may leave our pods out. Those have requests, and no deadline.
func appliesToUs(quota corev1.ResourceQuota) bool {
	narrows := func(scope corev1.ResourceQuotaScope) bool {
		return scope != corev1.ResourceQuotaScopeNotTerminating && scope != corev1.ResourceQuotaScopeNotBestEffort
	}
	return quota.Spec.ScopeSelector == nil && !slices.ContainsFunc(quota.Spec.Scopes, narrows)
}

// checkQuotas refuses more than the namespace's quotas had left before the run.
func (s Settings) checkQuotas(f *facts, demands []node.Demand) (findings []platform.Finding) {
	need := s.usageOf(f, demands)
	for _, quota := range f.quotas {
		var excesses []string
		enough := corev1.ResourceList{}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			hard, used, wanted := quota.Spec.Hard[name], quota.Status.Used[name], need[name]
			total := wanted.DeepCopy()
			total.Add(used)
			if !wanted.IsZero() && total.Cmp(hard) > 0 {
				enough[name] = total
				excesses = append(excesses,
					fmt.Sprintf("%v of %s, where it allows %v and %v is in use", &wanted, name, &hard, &used))
			}
		}
		if excesses == nil || !appliesToUs(quota) {
			continue
		}
		hard, _ := json.Marshal(enough) // it has only texts
		raise := s.kubectl("--namespace="+s.Namespace, "patch", "resourcequota", quota.Name, "--type=merge",
			fmt.Sprintf(`--patch={"spec": {"hard": %s}}`, hard))
		findings = append(findings, platform.Block(quotaTopic,
			fmt.Sprintf("The run would exceed the quota %s with %s.", quota.Name, strings.Join(excesses, "; and ")),
			"Lower the load, or have an administrator raise it.").WithCommands(raise))
	}
	return findings
}
