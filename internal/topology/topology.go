// Package topology describes what a step deploys: instances of workloads, their servers and nodes, and the drivers.
// It is plain data. The planner makes it, and package deploy brings it about.
package topology

import (
	"fmt"
	"slices"

	"tilemark/internal/agent"
	"tilemark/internal/host/telemetry"
	"tilemark/internal/node"
	"tilemark/internal/workload"
)

// AgentNeeds is what an agent takes for itself, whatever the load.
var AgentNeeds = node.Needs{Descriptors: 64 + telemetry.Descriptors, Memory: 32 * node.MiB}

// settingsCopies is how many times a driver holds a workload's settings while it decodes them.
// Every driver gets them whole, and they include the study's data and bodies.
const settingsCopies = 8

// Topology is all that one step deploys.
type Topology struct {
	Instances []Instance
	// Drivers is how many the load needs. Each is like Driver, but for its name.
	Drivers int
	Driver  node.Spec
	// DriversFirst has them start before the nodes, so that their start is no part of the nodes'.
	DriversFirst bool
	// Transient holds the nodes that actions make for a moment, such as clones.
	Transient []node.Demand
}

// Instance is a workload as it is deployed at one load.
type Instance struct {
	workload.Part
	// Agent is the instance as an agent is told of it, with its name.
	Agent agent.Instance
	// Number counts equal instances, tiles or tenants from 1.
	Number int
	// Seed differs between equal instances, so that their data does not deduplicate away.
	Seed uint64
	// Nodes and Servers are those that a step starts with, and those that may join it.
	// The nodes of jobs have no servers.
	Nodes   []node.Demand
	Servers []Slot
	Needs   workload.Needs
}

// Slot is the place of one server.
type Slot struct {
	// Name is that which a node of its own would have, and NodeName that of the node in which it runs.
	Name, NodeName node.Name
	Role           Role
	// Index counts its role's servers from 0.
	Index int
}

// Name returns the instance's name, such as "tile-2/mail".
func (in Instance) Name() string { return in.Agent.Name }

// HasLeader reports whether one of its servers loads and audits the data for all. Otherwise each has data of its own.
func (in Instance) HasLeader() bool {
	return slices.ContainsFunc(in.Servers, func(s Slot) bool { return s.Role.Tier.Leads })
}

// IsOpaque reports whether its servers run programs of the user's.
func (in Instance) IsOpaque() bool {
	return slices.ContainsFunc(in.Servers, func(s Slot) bool { return s.Role.Tier.Opaque })
}

// DriverSpec returns the spec of the nth driver, counting from 1.
func (t Topology) DriverSpec(n int) node.Spec {
	spec := t.Driver
	spec.Name = node.Name(fmt.Sprintf("%s-%d", node.Driver, n))
	spec.Role = node.Driver
	return spec
}

// Demands returns the nodes and then the drivers, with what each will consume.
func (t Topology) Demands() []node.Demand {
	var demands []node.Demand
	for _, in := range t.Instances {
		demands = append(demands, in.Nodes...)
	}
	for n, portion := range AssignDrivers(t.Instances, t.Drivers) {
		needs := portion.Needs.Plus(AgentNeeds)
		for i := range portion.Shares {
			needs.Memory += settingsCopies * node.Bytes(len(t.Instances[i].Agent.Settings)) / node.MiB * node.MiB
		}
		demands = append(demands, node.Demand{Spec: t.DriverSpec(n + 1), Needs: needs})
	}
	return demands
}

// MostNodes returns how many nodes, without drivers, can exist at once.
func (t Topology) MostNodes() int {
	count := len(t.Transient)
	for _, in := range t.Instances {
		count += len(in.Nodes)
	}
	return count
}
