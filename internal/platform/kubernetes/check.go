package kubernetes

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func (c *cluster) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	s := c.settings
	f, err := c.facts.Get(ctx)
	if err != nil {
		unusable := platform.Block(platform.System, fmt.Sprintf("The cluster cannot be used: %v.", err),
			"Name a kubeconfig under platform.hosts, or make sure that kubectl reaches the cluster.")
		return append([]platform.Finding{unusable.WithCommands(s.kubectl("version"))}, s.checkStudy(demands)...)
	}
	findings := slices.Concat(
		[]platform.Finding{platform.OKf(platform.System, "The cluster is Kubernetes %s.", f.version)},
		s.checkStudy(demands), c.checkRights(ctx, f, demands), s.checkHosts(f, demands),
		s.checkClasses(f, demands), s.checkQuotas(f, demands))
	if run != "" {
		return findings
	}
	return slices.Concat(findings, c.checkAdmission(ctx, f, demands), platform.CheckOtherRuns(ctx, c, run))
}

// checkStudy finds what no cluster could do.
func (s Settings) checkStudy(demands []node.Demand) (findings []platform.Finding) {
	if s.Image == "" {
		findings = append(findings, platform.Block(platform.System,
			"Pods need an image that the cluster can pull, or has.",
			"Run `tilemark image build --push --tag REGISTRY/tilemark:NAME`, with `--flavour full` for the full stack "+
				"or micro, and name it under platform.image."))
	}
	sharesAddress := func(d node.Demand) bool { return d.Spec.Privileges.Has(node.OwnNetwork) }
	for _, d := range platform.FirstOfEachRole(demands, sharesAddress) {
		findings = append(findings, platform.Block(platform.System,
			fmt.Sprintf("Node %s shares an address with others, which a pod cannot.", d.Spec.Name),
			fmt.Sprintf("Set nodes.%s.count to 1.", d.Spec.Role)))
	}
	return slices.Concat(findings, s.checkDiskSizes(demands), s.checkShared(demands),
		platform.CheckMemoryCeilings(demands))
}

// kubectl returns a command that goes to the study's cluster, as the study's user.
func (s Settings) kubectl(args ...string) string {
	words := []string{"kubectl"}
	if len(s.Hosts) > 0 {
		words = []string{"env", "KUBECONFIG=" + strings.Join(s.Hosts, string(filepath.ListSeparator)), "kubectl"}
	}
	if s.Context != "" {
		words = append(words, "--context="+s.Context)
	}
	return platform.Command(append(words, args...)...)
}
