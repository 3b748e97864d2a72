// Package workload is the interface to an application and the model of its
// users. A workload knows of no platform, and does not judge.
package workload

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// Kind is one kind of workload, as a study names it.
type Kind struct {
	Name string
	// New returns a pointer to the kind's settings, at their defaults: a Workload, a Batch or a Bundle.
	// They travel to agents as JSON, so that is all the state a Workload may have.
	New func() Definition
}

// Definition is what a study's "workload" section decodes into.
type Definition interface {
	// Configure decodes the section, and reports faults through it.
	Configure(settings study.Section)
	// Describe returns what does not depend on the load.
	Describe() Description
}

// Deployable is a Workload or a Batch: what an instance is made of.
type Deployable interface {
	Definition
	// Needs estimates what a load consumes, in a step of that length.
	Needs(load record.Load, profile record.Profile, length time.Duration) Needs
}

// Workload is an application and its users.
type Workload interface {
	Deployable
	// Rules returns what a step at a load is held to.
	Rules(load record.Load) record.Rules

	// Serve starts the application, in a node. It is not called for a workload without nodes.
	Serve(site Site) (Server, error)
	// Populate creates the users, in a driver.
	Populate(target Target) (driver.Population, error)
}

// Bundle is a unit of load that is made of workloads.
type Bundle interface {
	Definition
	// Parts returns the instances of a load. A higher load has those of a lower one, and perhaps more.
	Parts(load record.Load) []Part
}

// Part is one workload of a bundle. Its nodes are those of the bundle that have its own roles.
type Part struct {
	record.Part
	Settings Deployable
}

// Guide is a Workload that a person can try by hand.
type Guide interface {
	// Guide returns a few lines on how to use the application, given its data's seed and where it listens.
	Guide(seed uint64, addresses map[Service]string) string
}

// Description is a workload's version, nodes and kinds of load.
type Description struct {
	// Version is raised by any change that would move results.
	Version int
	Stack   string
	// Size is a bundle's, and Counts what the workload's throughput is stated in for each minute, if it has such a custom.
	Size, Counts string
	// Settings names those that move its results.
	Settings string
	// Changed is true if they make its users or its data other than the standard ones.
	Changed bool
	// Notes are sentences that its results are to carry. Simulated is true if a model gives part of its timing.
	Notes     []string
	Simulated bool
	// Nodes holds each role's node, at its default size and without a name. Users connect to the last.
	Nodes []node.Spec
	// Tiers says more of the roles that are not one node which runs only the agent.
	Tiers map[node.Role]Tier
	// Axes holds the axes on which a load can be stated. A Workload without any runs only in a bundle.
	Axes map[record.Axis]Range
	// NarrowedBy names the setting, if any, that rules out an axis.
	NarrowedBy string
	// Infra gives, for a bundle, the role whose node each infrastructure operation moves or clones.
	Infra map[record.InfraKind]node.Role
	// Pass is set if its steps last whole passes.
	Pass *record.PassLength
	// Paths is true if users can come and go within a step.
	Paths bool
	// Elsewhere is true if the load goes to another machine than the drivers', whatever the platform.
	Elsewhere bool
	// UserService is true if a part of what is under test is the user's own, and runs in no node.
	UserService bool
}

// Range is where a search starts, and how low it goes, unless the study says.
type Range struct{ Start, Lowest float64 }

// Needs is what a load consumes, in each role's node and in all drivers together.
type Needs struct {
	Nodes   map[node.Role]node.Needs
	Drivers node.Needs
	// Peak is true if the drivers need that much only while the target is slow.
	Peak bool
	// Groups is the number of parts among which drivers can share the load.
	Groups int
	// Login is how long a user may take to connect, beyond the timeout of an operation.
	Login time.Duration
	// Ports is the connections that the drivers of one machine make from a single address.
	Ports int
}

// Service names one of the protocols on which a node serves users.
type Service string

// The services of a web application: to its users, and to the web servers before it.
const (
	HTTPS Service = "https"
	HTTP  Service = "http"
)

// Site is what an application is given in its node.
type Site struct {
	// Starting ends if nobody waits for Serve any longer.
	Starting context.Context
	Role     node.Role
	Place
	Seed    uint64
	Profile record.Profile
	// Dir is a folder that is empty but for those of the node's other servers. Shared, if there is one, is seen by the other nodes that ask for it.
	Dir, Shared string
	// Listen opens the port on which users reach a service. Serve calls it once for each.
	Listen func(Service) (net.Listener, error)
	// Sample is true if the application is for a person to look at, and not to be measured.
	Sample bool
	// Certificate names the node, and drivers trust it. Trusted verifies theirs.
	Certificate tls.Certificate
	Trusted     *x509.CertPool
	Log         *slog.Logger
	// Fault is to be told of internal errors, among which the agent looks for a full disk or a want of descriptors.
	Fault func(error)
	// Lost, if not nil, may be told of each acknowledged write that an audit does not find as it was.
	Lost func()
	// Queued, if not nil, is told by an audit how long acknowledged work waited to be done, at p95. The rules say how long it may.
	Queued func(time.Duration)
}

// Server is a running application.
type Server interface {
	// Prepare waits for earlier requests to end, and then brings the stored data to its state at the start of a step.
	Prepare(ctx context.Context, load record.Load, step int) error
	// Audit checks the step's acknowledged writes and the data's invariants. It returns a sentence for each kind of fault.
	Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) ([]string, error)
	Close() error
}

// Endpoint is where a node serves users.
type Endpoint struct {
	Role    node.Role `json:"role"`
	Node    node.Name `json:"node"`
	Service Service   `json:"service"`
	// Address is HOST:PORT.
	Address string `json:"address"`
}

// Target is what users are given in their driver.
type Target struct {
	Endpoints []Endpoint
	// Trusted verifies the nodes' certificates.
	Trusted *x509.CertPool
	// Certificate is the driver's own, and Secret that of the servers' Place.
	Certificate tls.Certificate
	Secret      string
	Dial        driver.Dial
	// Lookup is for a workload that spreads its load over a name's addresses. If it is nil, Dial is given the name.
	Lookup driver.Lookup
}

// Find returns the endpoint of a service, and the TLS settings that verify its node.
func (t Target) Find(service Service) (Endpoint, *tls.Config, error) {
	for _, e := range t.Endpoints {
		if e.Service == service {
			return e, &tls.Config{RootCAs: t.Trusted, ServerName: string(e.Node)}, nil
		}
	}
	return Endpoint{}, nil, fmt.Errorf("no node serves %s", service)
}
