package workload

import (
	"context"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Tier describes the servers of one role, in a workload that has several roles.
// Each server has a node of its own, unless the study puts it in another role's.
type Tier struct {
	// After names the roles whose servers must start, and get ready for a step, before its own. Within a role the first
	// goes before the others. A server is told where the servers of all earlier roles listen.
	After []node.Role
	// Sees names further roles whose addresses a server is given, such as its own role in a cluster. It starts with
	// the servers that have already started, and learns of the rest through the Proxy interface.
	Sees []node.Role
	// Count is the default number of servers, and Most the maximum. For either, 0 means 1.
	Count, Most int
	// PerUser is true if there is a server for each user.
	PerUser bool
	// CountedBy is the study key that sets Count, if "nodes" cannot.
	CountedBy string
	Programs  []node.Program
	// Leads is true for the tier whose first living server loads the data and audits it.
	// Its servers are Replicas if there can be several.
	Leads bool
	// Opaque is true if its servers run programs of the user's. Their writes are not counted, and they cannot be told
	// of peers that come or go. NeedsImage is true if those programs are only in the role's image.
	Opaque, NeedsImage bool
	// Floating, if it is set, lists the programs that several servers need to share one IP address.
	Floating []node.Program
}

// Place is a server's place in its deployment.
type Place struct {
	Name node.Name `json:"name"`
	// Index numbers the tier's servers from 0. Most gives the maximum number of servers of each tier.
	Index int               `json:"index"`
	Most  map[node.Role]int `json:"most"`
	// CPUs and Memory are the server's to use. Either is 0 where there is no ceiling.
	CPUs   node.CPUs  `json:"cpus"`
	Memory node.Bytes `json:"memory"`
	// Peers are the servers of earlier roles, and of the roles in the tier's Sees.
	Peers []Endpoint `json:"peers"`
	// Label names the deployment: the run's id, and then lower-case words that each follow a "_".
	// Secret is known only to the deployment's servers and drivers.
	Label  string `json:"label"`
	Secret string `json:"secret"`
	// Floating is the IP address that the tier's servers share, if they do.
	Floating string `json:"floating,omitempty"`
}

// Addresses returns where endpoints offer a service.
func Addresses(endpoints []Endpoint, service Service) (addresses []string) {
	for _, e := range endpoints {
		if e.Service == service {
			addresses = append(addresses, e.Address)
		}
	}
	return addresses
}

// Replica is a Server that shares its data with others.
// Before a step, Quiesce is called on all replicas, then Prepare on one, and then Attach on the others.
type Replica interface {
	// Quiesce returns once the server has stopped touching the data.
	Quiesce(ctx context.Context) error
	// Attach serves the data that another has prepared, even in the middle of the step.
	Attach(ctx context.Context, load record.Load, step int) error
}

// Proxy is a Server whose peers can be changed under load.
type Proxy interface {
	Rewire(ctx context.Context, peers []Endpoint) error
}

// OutputFile is the one of a Supervisor's files that has the output of a program of the user's.
const OutputFile = "output.log"

// Supervisor is a Server that runs other programs.
type Supervisor interface {
	Versions() map[string]string
	// Death returns nil while all of the programs are running, and otherwise why one has ended.
	Death() error
	// Files returns their configuration, logs and statistics.
	Files(ctx context.Context) map[string][]byte
}

// ExternalCleaner is a Definition that makes things outside its nodes.
type ExternalCleaner interface {
	// CleanExternal returns what dead runs have left outside their nodes and, unless it is a dry run, removes it.
	CleanExternal(ctx context.Context, dryRun bool) ([]Leftover, error)
}

// Leftover is something that a dead run has left outside its nodes.
type Leftover struct {
	Run      node.RunID
	Kind, ID string
}
