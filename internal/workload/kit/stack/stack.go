// Package stack provides the tiers from which workloads build their full stack.
// Each tier is a production service, or the application itself.
package stack

import (
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/workload"
)

// Kind says what a workload runs on.
type Kind string

// The kinds.
const (
	Embedded Kind = "embedded"
	Full     Kind = "full"
)

// layer is a tier's place in its stack. A tier starts after those of the nearest layer behind it.
type layer int

// The layers, from the back to the front.
const (
	stores layer = iota
	applications
	webServers
	balancers
)

// Tier is one role of a stack.
type Tier struct {
	workload.Tier
	layer layer
	// Name is the part of the role's name that follows the workload's name.
	Name   string
	Memory node.Bytes
	Shares bool
	// Needs is what all of the tier's servers consume together.
	Needs func(users int) node.Needs
	Serve func(workload.Site) (workload.Server, error)
}

// Stack is a workload's tiers, from the back to the front.
type Stack struct {
	Workload string
	Tiers    []Tier
}

// Role returns the role of the named tier, such as "auction-app".
func (s Stack) Role(name string) node.Role {
	if name == "" {
		return node.Role(s.Workload)
	}
	return node.Role(s.Workload + "-" + name)
}

// Describe puts the stack's nodes and tiers in a description.
func (s Stack) Describe(d workload.Description) workload.Description {
	d.Nodes, d.Tiers = nil, map[node.Role]workload.Tier{}
	for _, t := range s.Tiers {
		d.Nodes = append(d.Nodes, node.Spec{Role: s.Role(t.Name), CPUs: 1, Memory: t.Memory, Shares: t.Shares})
		t.After = s.behind(t.layer)
		d.Tiers[s.Role(t.Name)] = t.Tier
	}
	return d
}

// behind returns the roles of the nearest non-empty layer behind the given one.
func (s Stack) behind(front layer) (roles []node.Role) {
	for back := front - 1; back >= stores && roles == nil; back-- {
		for _, t := range s.Tiers {
			if t.layer == back {
				roles = append(roles, s.Role(t.Name))
			}
		}
	}
	return roles
}

// Needs puts the stack's nodes in the needs of a load.
func (s Stack) Needs(needs workload.Needs, users int) workload.Needs {
	needs.Nodes = map[node.Role]node.Needs{}
	for _, t := range s.Tiers {
		needs.Nodes[s.Role(t.Name)] = t.Needs(users)
	}
	return needs
}

// Serve starts the tier of a site's role.
func (s Stack) Serve(site workload.Site) (workload.Server, error) {
	i := slices.IndexFunc(s.Tiers, func(t Tier) bool { return s.Role(t.Name) == site.Role })
	if i < 0 {
		return nil, fmt.Errorf("the stack has no role %q", site.Role)
	}
	return s.Tiers[i].Serve(site)
}

// AppName is the name of the application's tier.
const AppName = "app"

// App is the tier of the application itself, which loads the data and audits it.
func App(needs node.Needs, serve func(workload.Site) (workload.Server, error)) Tier {
	return Tier{
		Name:  AppName,
		layer: applications,
		Tier:  workload.Tier{Leads: true},
		Needs: func(int) node.Needs { return needs },
		Serve: serve,
	}
}
