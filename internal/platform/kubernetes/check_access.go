package kubernetes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func (c *cluster) checkRights(ctx context.Context, f *facts, demands []node.Demand) []platform.Finding {
	hasReplicas := slices.ContainsFunc(demands, func(d node.Demand) bool { return d.Spec.Replica })
	denied := slices.DeleteFunc(slices.Clone(f.denied), func(r right) bool { return r.replicas && !hasReplicas })
	if len(denied) == 0 {
		return nil
	}
	var names []string
	for _, r := range denied {
		names = append(names, r.String())
	}
	where, remedy := "in namespace "+c.settings.Namespace, "Have an administrator grant that."
	if c.settings.Namespace == "" {
		where = "throughout the cluster"
		remedy = "Name a namespace of yours under platform.namespace, or have an administrator grant that."
	}
	finding := platform.Block(platform.System,
		fmt.Sprintf("The cluster says that this user may not, %s: %s.", where, strings.Join(names, ", ")), remedy)
	a, _ := c.api() // the facts came through it
	self, err := send(ctx, a, http.MethodPost, selfReviews.in("", ""), nil, authenticationv1.SelfSubjectReview{})
	if user := self.Status.UserInfo.Username; err == nil && user != "" { // servers before 1.28 do not tell
		finding = finding.WithCommands(grant(user, c.settings.Namespace, denied)...)
	}
	return []platform.Finding{finding}
}

// grant returns an administrator's commands that give a user just these rights, with a role for each set of verbs.
func grant(user, namespace string, rights []right) (commands []string) {
	verbs, resources := map[string][]string{}, map[string][]string{}
	for _, r := range rights {
		resource := strings.TrimSuffix(strings.TrimSuffix(r.plural+"."+r.group, ".")+"/"+r.part, "/")
		verbs[resource] = append(verbs[resource], r.verb)
	}
	for _, resource := range slices.Sorted(maps.Keys(verbs)) {
		set := strings.Join(verbs[resource], ",")
		resources[set] = append(resources[set], resource)
	}
	role, create := "clusterrole", []string{"kubectl", "create"}
	if namespace != "" {
		role, create = "role", []string{"kubectl", "--namespace=" + namespace, "create"}
	}
	for _, set := range slices.Sorted(maps.Keys(resources)) {
		on := strings.Join(resources[set], ",")
		// The name differs from that of any role with other rules, so that none is in the way.
		name := fmt.Sprintf("tilemark-%.4x", sha256.Sum256([]byte(user+" "+set+" "+on)))
		define := slices.Concat(create, []string{role, name, "--verb=" + set, "--resource=" + on})
		bind := slices.Concat(create, []string{role + "binding", name, "--" + role + "=" + name, "--user=" + user})
		commands = append(commands, platform.Command(define...), platform.Command(bind...))
	}
	return commands
}

// checkAdmission submits a lease as a dry run. If the study names a namespace, it also submits a pod of each role.
func (c *cluster) checkAdmission(ctx context.Context, f *facts, demands []node.Demand) []platform.Finding {
	a, _ := c.api() // the facts came through it
	s := c.settings
	l := c.newLease("check")
	dryRun := query{"dryRun": "All"}
	_, err := send(ctx, a, http.MethodPost, c.anchors(), dryRun, c.anchorOf(a, l, nil))
	if apierrors.IsNotFound(err) && s.Namespace != "" {
		return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("There is no namespace %s.", s.Namespace),
			"Make it, or remove platform.namespace.").WithCommands(s.kubectl("create", "namespace", s.Namespace))}
	}
	findings := s.explainRefusal(f, err)
	if s.Namespace == "" {
		return findings
	}
	l.owner = c.chooseOwner(ctx, a, f, s.Namespace)
	s.Image = cmp.Or(s.Image, "tilemark") // a missing image has a finding of its own
	roles := platform.FirstOfEachRole(demands, func(node.Demand) bool { return true })
	refusals, _ := platform.Gather(roles, func(d node.Demand) ([]platform.Finding, error) {
		_, err := send(ctx, a, http.MethodPost, pods.in(l.namespace, ""), dryRun, s.manifest(l, d.Spec))
		found := s.explainRefusal(f, err)
		if found != nil && s.needsBaseline(d.Spec) {
			found[0] = s.adviseOnRoot(found[0], d.Spec.Role)
		}
		return found, nil
	})
	return append(findings, refusals...)
}

// explainRefusal returns nothing for a refusal that another finding reports.
func (s Settings) explainRefusal(f *facts, err error) []platform.Finding {
	if err == nil || len(f.denied) > 0 && containsAny(err.Error(), "cannot create resource") {
		return nil
	}
	finding := platform.Block(platform.System, fmt.Sprintf("The cluster refuses what a run would make: %v.", err), "")
	switch {
	case containsAny(err.Error(), "exceeded quota"):
		finding.Topic = quotaTopic
	case containsAny(err.Error(), "must specify limits.", "must specify requests."):
		finding.Remedy = `Under nodes, give every role "cpus" and "memory", and "driver" too; ` +
			"or add a LimitRange with defaults."
	case f.openShift && s.RunAs != nil:
		finding.Remedy = "Without platform.run_as, pods get a user from the namespace's range."
	}
	return []platform.Finding{finding}
}

// adviseOnRoot adds the remedy to the refusal of a pod that runs as root, if that is why it was refused.
func (s Settings) adviseOnRoot(refusal platform.Finding, role node.Role) platform.Finding {
	switch {
	case containsAny(refusal.Message, "security context constraint"):
		// No narrower stock constraint allows root with added capabilities and a seccomp profile.
		refusal.Commands = []string{s.kubectl("--namespace="+s.Namespace, "create", "rolebinding", "tilemark-root",
			"--clusterrole=system:openshift:scc:privileged", "--serviceaccount="+s.Namespace+":default")}
	case containsAny(refusal.Message, "violates PodSecurity"):
		refusal.Commands = []string{
			s.kubectl("label", "--overwrite", "namespace", s.Namespace, "pod-security.kubernetes.io/enforce=baseline"),
		}
	default:
		return refusal
	}
	refusal.Remedy = fmt.Sprintf("The nodes of %s may run as root, which an administrator can allow in this namespace.",
		role)
	return refusal
}
