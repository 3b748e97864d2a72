package workload

import (
	"context"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Tier is what a role's servers are in a workload of several. Each has a node of its own, unless the study puts it in another role's.
type Tier struct {
	// After names the roles whose servers must start, and get ready for a step, before its own. Within a role the first
	// goes before the others. A server is told where the servers of all earlier roles listen.
	After []node.Role
	// Sees names further roles that it is told of, such as its own in a cluster. It starts with those of their servers
	// that have started, and is then told of the rest as a Proxy.
	Sees []node.Role
	// Count is the default, and Most the limit. Both are 1 if they are 0.
	Count, Most int
	// PerUser is true if there is a server for each user.
	PerUser bool
	// CountedBy is the key that sets Count, if "nodes" cannot.
	CountedBy string
	Programs  []node.Program
	// Leads is true for the tier whose first living server loads the data and audits it. Its servers are Replicas if there can be several.
	Leads bool
	// Floating, if it is set, is what several servers need to share one address.
	Floating []node.Program
}

// Place is a server's place in its deployment.
type Place struct {
	Name node.Name `json:"name"`
	// Index counts the tier's servers from 0. Most gives how many each tier can come to have.
	Index int               `json:"index"`
	Most  map[node.Role]int `json:"most"`
	// CPUs and Memory are the server's to use. Either is 0 where there is no ceiling.
	CPUs   node.CPUs  `json:"cpus"`
	Memory node.Bytes `json:"memory"`
	// Peers are the servers of earlier roles, and of those that its own sees.
	Peers []Endpoint `json:"peers"`
	// Label names the deployment, as the run's id and further lower-case words after "_". Secret is known only to its servers and drivers.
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

// Replica is a Server that shares its data with others. Before a step all of them Rest, one is Prepared, and the others Follow.
type Replica interface {
	// Quiesce returns once the server has stopped touching the data.
	Quiesce(ctx context.Context) error
	// Attach serves the data that another has prepared, even in the middle of the step.
	Attach(ctx context.Context, load record.Load, step int) error
}

// Proxy is a Server that can be told of other peers under load.
type Proxy interface {
	Rewire(ctx context.Context, peers []Endpoint) error
}

// Supervisor is a Server that runs other programs.
type Supervisor interface {
	Versions() map[string]string
	// Death is nil while all of them run.
	Death() error
	// Files returns their configuration, logs and statistics.
	Files(ctx context.Context) map[string][]byte
}

// ExternalCleaner is a Definition that makes things outside its nodes.
type ExternalCleaner interface {
	// CleanExternal returns what dead runs have left there and, unless it is a dry run, removes it.
	CleanExternal(ctx context.Context, dryRun bool) ([]Leftover, error)
}

// Leftover is one such thing.
type Leftover struct {
	Run      node.RunID
	Kind, ID string
}
