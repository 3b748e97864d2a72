package platform

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// FirstPort is where an agent listens if it has an address to itself.
// Its services take the next ports, up to Ports in all.
const (
	FirstPort = 7000
	Ports     = 12
)

// GuestSystemMemory is what the appliance takes of a guest's.
const GuestSystemMemory = 96 * node.MiB

// GuestSized gives a node the amounts that a guest cannot do without.
func GuestSized(spec node.Spec) node.Spec {
	spec.CPUs = cmp.Or(spec.CPUs, 1)
	spec.Memory = cmp.Or(spec.Memory, 2*node.GiB)
	spec.Disk = cmp.Or(spec.Disk, 32*node.GiB)
	return spec
}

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
func CheckRoleKeys(setting string, keys iter.Seq[string], demands []node.Demand) (findings []Finding) {
	var roles []string
	for _, d := range FirstOfEachRole(demands, func(node.Demand) bool { return true }) {
		roles = append(roles, string(d.Spec.Role))
	}
	for _, key := range slices.Sorted(keys) {
		if role := nodeNumber.ReplaceAllString(key, ""); !slices.Contains(roles, role) {
			message := fmt.Sprintf("%s names %q, which is no role or node%s", setting, key, study.Suggest(role, roles))
			findings = append(findings, Block(System, message, ""))
		}
	}
	return findings
}
