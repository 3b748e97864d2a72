package platform

import (
	"context"

	"tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Capabilities is what a platform can do beyond creating nodes. What it cannot do is nil or false.
type Capabilities struct {
	// UnsupportedOps is set if it can migrate or clone nodes. It says why for each operation that cannot be done.
	// The run must have a node.
	UnsupportedOps func(ctx context.Context, run node.RunID) map[record.InfraKind]string
	// Evicts is true if it replaces a replica that is evicted.
	Evicts bool
	// Outages is set if its nodes work on while the controller cannot reach it.
	Outages OutageReporter
	// Observer is set if it keeps counters of its own, and Meter if it records its hosts' power.
	Observer Observer
	Meter    Metered
	// Machine is set if it can reach its hosts' systems. It returns nil for a host that it cannot reach.
	Machine func(host record.Host) machine.Machine
}

// CapabilitiesOf returns a platform's.
func CapabilitiesOf(p Platform) Capabilities {
	var c Capabilities
	if operator, ok := p.(Operator); ok {
		c.UnsupportedOps = operator.UnsupportedOps
	}
	if reaching, ok := p.(HostAccess); ok {
		c.Machine = reaching.Machine
	}
	_, c.Evicts = p.(Evicting)
	c.Outages, _ = p.(OutageReporter)
	c.Observer, _ = p.(Observer)
	c.Meter, _ = p.(Metered)
	return c
}

// NodeCapabilities is what can be done with a node beyond removing it. What cannot be done is nil.
type NodeCapabilities struct {
	Mover   Movable
	Evictor Evictable
	// Guest is set if its kernel is not its host's.
	Guest   Guest
	Image   PackageLister
	Network Networked
}

// NodeCapabilitiesOf returns a node's.
func NodeCapabilitiesOf(n Node) NodeCapabilities {
	var c NodeCapabilities
	c.Mover, _ = n.(Movable)
	c.Evictor, _ = n.(Evictable)
	c.Guest, _ = n.(Guest)
	c.Image, _ = n.(PackageLister)
	c.Network, _ = n.(Networked)
	return c
}
