package vm

import (
	"fmt"
	"iter"
	"regexp"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// CheckSized reports nodes without a ceiling on their CPUs, which no guest can be.
func CheckSized(nodes []study.NodeSettings) {
	for _, n := range nodes {
		if n.Unlimited {
			at := n.At.Key("unlimited")
			at.Faultf(`a virtual machine cannot have unlimited CPUs; give it as many "cpus" as its host has`)
		}
	}
}

var nodeNumber = regexp.MustCompile(`-[1-9]\d*$`)

// CheckRoleKeys refuses a setting's key that matches no role or node. The setting would have no effect, and the
// result would be that of other hardware than the user meant.
func CheckRoleKeys(setting string, keys iter.Seq[string], demands []node.Demand) (findings []platform.Finding) {
	var roles []string
	for _, d := range platform.FirstOfEachRole(demands, func(node.Demand) bool { return true }) {
		roles = append(roles, string(d.Spec.Role))
	}
	for _, key := range slices.Sorted(keys) {
		if role := nodeNumber.ReplaceAllString(key, ""); !slices.Contains(roles, role) {
			message := fmt.Sprintf("%s names %q, which is no role or node%s", setting, key, study.Suggest(role, roles))
			findings = append(findings, platform.Block(platform.System, message, ""))
		}
	}
	return findings
}
