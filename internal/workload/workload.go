// Package workload is the interface to an application and the model of its users.
// A workload knows nothing of platforms, and does not decide whether a step has passed.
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
	// Rules returns the rules that a step at the given load must meet.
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
	// Kind is that of the workload, if the part has another name.
	Kind     string
	Settings Deployable
}

// Shipper is a Workload whose nodes need files from the controller.
type Shipper interface {
	// Files returns an archive for a role's Site, or nil.
	Files(role node.Role) []byte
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
	// Size is a bundle's size. Counts, such as "orders", is set if the workload's throughput is customarily stated as a
	// number of those per minute.
	Size, Counts string
	// Settings lists the settings that affect its results.
	Settings string
	// Build tells apart the files of an application of the user's, if the study ships any.
	Build string
	// Requests stands for what the users of such an application ask of it, without their credentials.
	Requests string
	// Changed is true if the settings make its users or its data differ from the standard ones.
	Changed bool
	// OwnTile is true for a bundle whose parts the study chooses.
	OwnTile bool
	// Notes are sentences that its results are to carry. Simulated is true if a model gives part of its timing.
	Notes     []string
	Simulated bool
	// Nodes holds each role's node, at its default size and without a name. Users connect to the last.
	Nodes []node.Spec
	// Tiers describes the roles that are more than a single node which runs only the agent.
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
	// UserService is true if part of the system under test is a service that the user provides, outside the nodes.
	UserService bool
	// Exclusive names something of the user's that two deployments cannot share at a time, if there is any.
	Exclusive string
}

// Range is where a search starts, and how low it goes, unless the study says otherwise.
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

// The services of a web application: HTTPS for its users, and HTTP for the web servers in front of it.
const (
	HTTPS Service = "https"
	HTTP  Service = "http"
)

// Site is what an application is given in its node.
type Site struct {
	// Starting is cancelled when the caller stops waiting for Serve.
	Starting context.Context
	Role     node.Role
	Place
	Seed    uint64
	Profile record.Profile
	// Dir is a folder that holds nothing but the folders of the node's other servers.
	// Shared, if it is set, is a folder that the other nodes which ask for it also see.
	Dir, Shared string
	// Listen opens the port on which users reach a service. Serve calls it once for each.
	Listen func(Service) (net.Listener, error)
	// ClaimPort takes the place of Listen for a program of the user's. With port 0 it chooses one.
	ClaimPort func(service Service, port int) (host string, _ int, _ error)
	// Image is empty unless the node was started from an image of the user's.
	Image node.ImageConfig
	// Files is what a Shipper has for the role.
	Files []byte
	// Sample is true if the application is for a person to look at, and not to be measured.
	Sample bool
	// Certificate names the node, and drivers trust it. Trusted verifies the drivers' certificates.
	Certificate tls.Certificate
	Trusted     *x509.CertPool
	Log         *slog.Logger
	// Fault must be called with internal errors. The agent looks among them for a full disk or a lack of descriptors.
	Fault func(error)
	// Lost, if not nil, may be called for each acknowledged write that an audit finds missing or altered.
	Lost func()
	// Queued, if not nil, is called by an audit with the p95 of how long acknowledged work waited to be done.
	// The rules set a limit on that.
	Queued func(time.Duration)
}

// Server is a running application.
type Server interface {
	// Prepare waits for earlier requests to end, and then brings the stored data to its state at the start of a step.
	Prepare(ctx context.Context, load record.Load, step int) error
	// Audit checks the step's acknowledged writes and the data's invariants.
	// It returns a sentence for each kind of fault.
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
	// Certificate is the driver's own. Secret is the same as in the servers' Place.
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
