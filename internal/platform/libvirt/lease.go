package libvirt

import (
	"cmp"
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
	// flavour is that of the run's one template.
	flavour node.Flavour
	// volumes counts those that have been named.
	volumes atomic.Int64
	// uploading is held while a template is looked for or made, since hosts may share it.
	uploading sync.Mutex
	// discardPartial removes a template that may be there only in part. It is nil if there is none.
	discardPartial func(context.Context) error
	// pools holds those on which nodes have been created.
	pools []string
}

// journal is a lease on one host.
type journal struct {
	mu      sync.Mutex
	uuid    string
	volumes []volume
}

func (c *cluster) Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error {
	l := &heldLease{run: run, name: lease.Name(run), journals: map[*host]*journal{}}
	for _, h := range c.hosts {
		l.journals[h] = &journal{uuid: uuid.NewString()}
	}
	for _, spec := range nodes {
		c.spread.Of(spec)
		l.flavour = cmp.Or(l.flavour, spec.Flavour)
	}
	l = c.leases.Hold(run, l)
	if err := c.place(ctx, run, nodes, nil); err != nil {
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
