// Package study reads the YAML file that says what runs, where and at what
// load. It imports no kind of workload or platform: each kind decodes its own
// Section, and every fault of the whole file is reported at once.
package study

import (
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Study is a study with its defaults filled in.
type Study struct {
	Name    string
	Seed    uint64
	Profile record.Profile
	// Platform and Workload are left for their kinds to decode.
	Platform Choice
	Workload Choice
	// Shared is true if the study measures beside other programs on purpose.
	Shared bool
	Load   Load
	// Tenants, if there are any, take the place of Workload, Load and Nodes.
	Tenants []Tenant
	Scale   Scale
	// Relax multiplies the limits and timeouts. It is 0 if the study leaves them alone.
	Relax  float64
	Timing Timing
	// Nodes holds the roles that the study mentions, in its order.
	Nodes   []NodeSettings
	Drivers Drivers
	// Power is left for the meters to decode.
	Power Section
	// At is the whole study, in which actions find their keys.
	At Section
}

// Choice is a section whose "kind" selects the code that decodes the rest of it.
type Choice struct {
	Kind     string
	Settings Section
}

// Load is a list of levels, a search or a path. All are empty if the study has no "load".
type Load struct {
	Levels []record.Load
	Find   *Find
	// Curve is the shares of the maximum at which steps follow a search.
	Curve []Percent
	Path  record.Path
	// At is the "load" section, for faults that only a workload can see.
	At Section
}

// Axis returns the axis on which the load is stated, or "" if there is no load.
func (l Load) Axis() record.Axis {
	switch {
	case l.Find != nil:
		return l.Find.Axis
	case len(l.Levels) > 0:
		return l.Levels[0].Axis()
	case l.Path != nil:
		return l.Path.Peak().Axis()
	default:
		return ""
	}
}

// Scale asks for one step at each of several sizes. The study's load is then that of one CPU or instance.
type Scale struct {
	// Sizes rise, and are empty if the study has no "scale".
	Sizes []record.Scale
	// At is the "scale" section, for faults that only a workload can see.
	At Section
}

// Find asks for the maximum on an axis. From and To are zero where the study leaves them open.
type Find struct {
	Axis     record.Axis
	From, To float64
}

// Timing is the length of each step's parts, from the study or else from the profile.
type Timing struct {
	// Measure is the window of a fixed load, or of a search's probes.
	record.Timing
	// Confirm is the window of a search's confirming steps.
	Confirm time.Duration
	// Changed is true if the study departs from the profile.
	Changed bool
}

// NodeSettings is one entry under "nodes". A zero field keeps the workload's default.
type NodeSettings struct {
	Role      node.Role
	Count     int
	CPUs      node.CPUs
	Memory    node.Bytes
	Disk      node.Bytes
	Host      string
	Datastore string
	Reserve   bool
	// Unlimited removes the ceiling on CPUs. With names a role in whose nodes this one's servers run.
	Unlimited bool
	With      node.Role
	// At is the entry's section, for faults that only a workload or a platform can see.
	At Section
}

// Drivers says where the load comes from.
type Drivers struct {
	// Kind is "local", "ssh", or "platform" for nodes of the platform under test.
	Kind string
	// Count is the least number of drivers. More are added when descriptors, ports or memory require.
	Count int
	Hosts []string
	// Changed is true if the study departs from its platform's default.
	Changed bool
	// At is the "drivers" section, for faults that only a kind can see.
	At Section
}
