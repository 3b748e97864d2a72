package libvirt

import (
	"context"
	"encoding/xml"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	rpc "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// namespace marks the metadata that makes a domain ours.
const namespace = "urn:tilemark:run"

// label is in the metadata of each of our domains. Volumes can have none, so each
// host has one domain that is never started, whose label is the run's lease and lists them.
type label struct {
	XMLName xml.Name   `xml:"urn:tilemark:run label"`
	Run     node.RunID `xml:"run,attr"`
	// Term is zero for a guest.
	lease.Term
	Volumes []volume `xml:"volume"`
}

// metadata gives the element a prefix, without which libvirt cannot return it.
func (l label) metadata() *libvirtxml.DomainMetadata {
	text, _ := xml.Marshal(l) // it has only strings and numbers
	inner := strings.TrimSuffix(strings.TrimPrefix(string(text), "<label xmlns="), "</label>")
	return &libvirtxml.DomainMetadata{XML: "<tilemark:label xmlns:tilemark=" + inner + "</tilemark:label>"}
}

// heldLease is the state of a run whose lease this process holds.
type heldLease struct {
	run node.RunID
	// name is the name of the lease's domains, and the prefix of the names of the run's guests and volumes.
	name     string
	journals map[*host]*journal
	// volumes counts those that have been named.
	volumes atomic.Int64

	mu sync.Mutex
	// pools holds those on which nodes have been created.
	pools map[string]bool
}

// journal is a lease on one host.
type journal struct {
	mu      sync.Mutex
	uuid    string
	volumes []volume
}

// NewState implements vm.Hypervisor.
func (c *cluster) NewState(run node.RunID) *heldLease {
	l := &heldLease{run: run, name: lease.Name(run), journals: map[*host]*journal{}, pools: map[string]bool{}}
	for _, h := range c.hosts {
		l.journals[h] = &journal{uuid: uuid.NewString()}
	}
	return l
}

// StoreLease implements vm.Hypervisor.
func (c *cluster) StoreLease(ctx context.Context, l *heldLease, nodes []node.Spec) error {
	for _, spec := range nodes {
		c.spread.Of(spec)
	}
	if err := c.place(ctx, l.run, nodes, nil); err != nil {
		return err
	}
	return platform.Each(c.hosts, func(h *host) error { return c.renewLease(ctx, l, h) })
}

// renewLease renews the lease on a host, and adds volumes that are about to be made there.
func (c *cluster) renewLease(ctx context.Context, l *heldLease, h *host, volumes ...volume) error {
	j := l.journals[h]
	j.mu.Lock()
	defer j.mu.Unlock()
	j.volumes = append(j.volumes, volumes...)
	renewed := label{Run: l.run, Term: lease.Renew(), Volumes: j.volumes}
	text, err := (&libvirtxml.Domain{
		Type: "qemu", Name: l.name, UUID: j.uuid, Title: "tilemark's record of a run; never started",
		Metadata: renewed.metadata(),
		Memory:   &libvirtxml.DomainMemory{Value: 1, Unit: "MiB"},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm"}},
	}).Marshal()
	if err != nil {
		return err
	}
	return c.effect(ctx, h, func(conn *rpc.Libvirt) error {
		_, err := conn.DomainDefineXML(text)
		return err
	})
}

// forget takes a volume that is gone off the journals, from their next renewal.
func (l *heldLease) forget(gone volume) {
	for _, j := range l.journals {
		j.mu.Lock()
		j.volumes = slices.DeleteFunc(j.volumes, func(v volume) bool { return v == gone })
		j.mu.Unlock()
	}
}

// effect performs one side effect on a host.
func (c *cluster) effect(ctx context.Context, h *host, call func(*rpc.Libvirt) error) error {
	return c.injector.Do(ctx, func(ctx context.Context) error { return h.do(ctx, call) })
}
