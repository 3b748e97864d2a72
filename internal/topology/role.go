package topology

import (
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/workload"
)

// Role is a kind of server, at the study's size. Its Spec is that of each of its nodes, without a name.
type Role struct {
	node.Spec
	Tier workload.Tier
	// Count is the servers that a step starts with, and Most those that it can come to have.
	Count, Most int
	// LosesOne is true if one of them is to be lost under load, so that the others must carry its part.
	LosesOne bool
	// With is the role in whose nodes its servers run, if they have none of their own.
	With node.Role
	// Depth is the length of the longest chain of roles that start before it. Upstream holds all of those roles.
	Depth    int
	Upstream []node.Role
}

// Programs returns what its servers run beside the agent.
func (r Role) Programs() []node.Program {
	if r.Floats() {
		return slices.Concat(r.Tier.Programs, r.Tier.Floating)
	}
	return r.Tier.Programs
}

// Floats reports whether its servers share one address.
func (r Role) Floats() bool { return r.Most > 1 && r.Tier.Floating != nil }

// Knows reports whether its servers are told where those of another role listen.
func (r Role) Knows(other node.Role) bool {
	return slices.Contains(r.Upstream, other) || slices.Contains(r.Tier.Sees, other)
}

// Follows reports whether its servers are told when those of another role come or go.
func (r Role) Follows(other node.Role) bool {
	return slices.Contains(r.Tier.After, other) || slices.Contains(r.Tier.Sees, other)
}

// Link works out each role's Depth and Upstream. It returns false if some role would have to start after itself.
func Link(roles map[node.Role]Role) bool {
	// Each pass lengthens the chains by one, so only a cycle still changes anything after as many as there are roles.
	for range len(roles) + 1 {
		changed := false
		for name, role := range roles {
			for _, earlier := range role.Tier.After {
				if depth := roles[earlier].Depth + 1; depth > role.Depth {
					role.Depth, changed = depth, true
				}
				for _, upstream := range append([]node.Role{earlier}, roles[earlier].Upstream...) {
					if !slices.Contains(role.Upstream, upstream) {
						role.Upstream, changed = append(role.Upstream, upstream), true
					}
				}
			}
			slices.Sort(role.Upstream)
			roles[name] = role
		}
		if !changed {
			return true
		}
	}
	return false
}
