package ssh

import (
	"io"
	"net"
	"net/http"
	"sync"

	system "tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// The controller speaks HTTP/2 through the one connection, with a path for each method of a platform and a node.
type route[Request, Reply any] string

type none struct{}

const (
	openRoute     route[Setup, none]                      = "/open"
	checkRoute    route[checkRequest, []platform.Finding] = "/check"
	leaseRoute    route[leaseRequest, none]               = "/lease"
	createRoute   route[createRequest, createReply]       = "/create"
	listRoute     route[none, listReply]                  = "/list"
	destroyRoute  route[platform.Resource, none]          = "/destroy"
	describeRoute route[none, []record.Host]              = "/describe"
	inspectRoute  route[handle, platform.State]           = "/inspect"
	removeRoute   route[handle, none]                     = "/remove"
	filesRoute    route[[]string, map[string]string]      = "/files"
	tuneRoute     route[system.Order, bool]               = "/tune"

	openPortsRoute  route[PortRange, []int]    = "/ports/open"
	closePortsRoute route[none, none]          = "/ports/close"
	connectRoute    route[[]string, string]    = "/ports/connect"
	firewallRoute   route[PortRange, []string] = "/ports/firewall"

	// limitHeader has the topic of an error that is a platform.Limit.
	limitHeader = "Tilemark-Limit"

	// dialPath takes a handle, and its request and reply are the two halves of a connection to that node's agent.
	dialPath = "/dial/"
)

// Setup is what a host needs to make its own platform.
type Setup struct {
	Datastores []string
	// Bind is the address on which its agents are to listen.
	Bind  string
	Ports PortRange
}

// handle counts the nodes that a host has created.
type handle int

type checkRequest struct {
	Run     node.RunID
	Demands []node.Demand
}

type leaseRequest struct {
	Run   node.RunID
	Nodes []node.Spec
}

type createRequest struct {
	Spec     node.Spec
	Identity node.Identity
	// Known is how many nodes the host had when it sent the newest descriptions that the controller has.
	Known int
}

// createReply describes the new node and, since a new node may move the others, all that have changed since the
// request's Known. A later reply thus makes up for one that was lost or overtaken.
type createReply struct {
	Handle  handle
	Changed map[handle]record.Node
}

// listReply can hold resources beside a fault.
type listReply struct {
	Resources []platform.Resource
	Fault     string
}

func protocols() *http.Protocols {
	var p http.Protocols
	p.SetUnencryptedHTTP2(true)
	return &p
}

// stream makes a connection of a reader and a writer. It calls closed once, when either end is done.
func stream(r io.Reader, w io.Writer, closed func()) net.Conn {
	ours, theirs := net.Pipe()
	done := sync.OnceFunc(func() { theirs.Close(); closed() })
	// However a copy ends, the connection's user sees it closed.
	go func() { _, _ = io.Copy(theirs, r); done() }()
	go func() { _, _ = io.Copy(w, theirs); done() }()
	return ours
}
