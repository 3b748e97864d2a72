package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// The kinds of resource.
const kindDomain, kindVolume, kindLease = "domain", "volume", "lease domain"

func labelOf(conn *rpc.Libvirt, d rpc.Domain) (l label, err error) {
	text, err := conn.DomainGetMetadata(d, int32(rpc.DomainMetadataElement), rpc.OptString{namespace}, 0)
	if err != nil {
		return l, err
	}
	return parseLabel(text)
}

// parseLabel reads a label as libvirt returns it, which is without its namespace.
func parseLabel(text string) (l label, err error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.DefaultSpace = namespace
	err = decoder.Decode(&l)
	return l, err
}

// existing returns those of a lease's volumes that are there.
func existing(conn *rpc.Libvirt, l label) (volumes []volume, err error) {
	pools := map[string]rpc.StoragePool{}
	for _, v := range l.Volumes {
		if _, known := pools[v.Pool]; !known {
			pools[v.Pool], err = refreshed(conn, v.Pool)
			if err != nil {
				return volumes, err
			}
		}
		if _, err := conn.StorageVolLookupByName(pools[v.Pool], v.Name); err == nil {
			volumes = append(volumes, v)
		} else if !is(err, rpc.ErrNoStorageVol) {
			return volumes, err
		}
	}
	return volumes, nil
}

func (h *host) list(conn *rpc.Libvirt) (found []platform.Resource, err error) {
	domains, _, err := conn.ConnectListAllDomains(1, 0)
	for _, d := range domains {
		if !strings.HasPrefix(d.Name, lease.NamePrefix) {
			continue
		}
		l, failed := labelOf(conn, d)
		if failed != nil || l.Run == "" {
			err = errors.Join(err, unless(failed, rpc.ErrNoDomainMetadata, rpc.ErrNoDomain))
			continue
		}
		live := l.Live(time.Now())
		add := func(kind, id string) {
			found = append(found, platform.Resource{Run: l.Run, Kind: kind, ID: id, Host: h.uri, Live: live})
		}
		if l.Until == 0 {
			add(kindDomain, d.Name)
			continue
		}
		add(kindLease, d.Name)
		volumes, failed := existing(conn, l)
		for _, v := range volumes {
			add(kindVolume, v.String())
		}
		err = errors.Join(err, failed)
	}
	return found, err
}

// Resources implements vm.Hypervisor.
func (c *cluster) Resources(ctx context.Context) ([]platform.Resource, error) {
	return platform.Gather(c.hosts, func(h *host) ([]platform.Resource, error) {
		done := platform.Waiting(ctx, waitingForDaemon)
		err := h.reach(ctx)
		done()
		if err != nil {
			return nil, err
		}
		return ask(ctx, h, h.list)
	})
}

// Delete implements vm.Hypervisor.
func (c *cluster) Delete(ctx context.Context, r platform.Resource) error {
	i := slices.IndexFunc(c.hosts, func(h *host) bool { return h.uri == r.Host })
	if i < 0 {
		return fmt.Errorf("there is no host %q", r.Host)
	}
	h := c.hosts[i]
	switch r.Kind {
	case kindDomain:
		return errors.Join(c.destroyGuest(ctx, h, r.ID), c.filtered.withdraw(r.ID))
	case kindVolume:
		pool, name, _ := strings.Cut(r.ID, "/")
		return h.delete(ctx, volume{pool, name})
	case kindLease:
		return h.endLease(ctx, r.ID)
	default:
		return fmt.Errorf("a host has no %s", r.Kind)
	}
}

// destroyGuest removes a guest, and frees its addresses.
func (c *cluster) destroyGuest(ctx context.Context, h *host, name string) error {
	h.releaseLeases(ctx, name)
	err := h.undefine(ctx, name)
	if err == nil {
		c.addresses.Release(name)
	}
	return err
}

// undefine powers a domain off, and removes it.
func (h *host) undefine(ctx context.Context, name string) error {
	return unless(h.onDomain(ctx, name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		if err := unless(conn.DomainDestroy(d), rpc.ErrOperationInvalid); err != nil { // which is for one that is off
			return err
		}
		return conn.DomainUndefineFlags(d, 0)
	}), rpc.ErrNoDomain)
}

// endLease removes a lease's domain, unless a volume that it lists is still there.
func (h *host) endLease(ctx context.Context, name string) error {
	left, err := withDomain(ctx, h, name, func(conn *rpc.Libvirt, d rpc.Domain) ([]volume, error) {
		l, err := labelOf(conn, d)
		if err != nil {
			return nil, err
		}
		return existing(conn, l)
	})
	if len(left) > 0 {
		return fmt.Errorf("it is the record of the volume %v, which is still there", left[0])
	} else if err != nil {
		return unless(err, rpc.ErrNoDomain)
	}
	return h.undefine(ctx, name)
}
