package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"time"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// volume is a file in a storage pool.
type volume struct {
	Pool string `xml:"pool,attr"`
	Name string `xml:"name,attr"`
}

func (v volume) String() string { return v.Pool + "/" + v.Name }

// newVolume returns a volume whose name is unique within the run.
func (l *heldLease) newVolume(pool string, of node.Name, extension string) volume {
	return volume{pool, fmt.Sprintf("%s-%s-%d.%s", l.name, of, l.volumes.Add(1), extension)}
}

// path returns a volume's file on the host. The host's facts must have been read.
func (h *host) path(v volume) string { return path.Join(h.facts.pools[v.Pool].folder, v.Name) }

// refreshed looks a pool up and refreshes it, so that it lists what other hosts and QEMU itself have made in it.
func refreshed(conn *rpc.Libvirt, name string) (rpc.StoragePool, error) {
	pool, err := conn.StoragePoolLookupByName(name)
	if err != nil {
		return pool, err
	}
	// A pool refuses while another client makes a volume in it.
	busy := func(err error) bool { return is(err, rpc.ErrInternalError) }
	refresh := func() error { return conn.StoragePoolRefresh(pool, 0) }
	return pool, platform.Retry(context.Background(), 200*time.Millisecond, 10*time.Second, busy, refresh)
}

func find(conn *rpc.Libvirt, v volume) (rpc.StorageVol, error) {
	pool, err := refreshed(conn, v.Pool)
	if err != nil {
		return rpc.StorageVol{}, err
	}
	return conn.StorageVolLookupByName(pool, v.Name)
}

func (h *host) has(ctx context.Context, v volume) (bool, error) {
	_, err := ask(ctx, h, func(conn *rpc.Libvirt) (rpc.StorageVol, error) { return find(conn, v) })
	return err == nil, unless(err, rpc.ErrNoStorageVol)
}

func (h *host) delete(ctx context.Context, v volume) error {
	return unless(h.do(ctx, func(conn *rpc.Libvirt) error {
		found, err := find(conn, v)
		if err != nil {
			return err
		}
		return conn.StorageVolDelete(found, 0)
	}), rpc.ErrNoStorageVol)
}

// discard deletes a volume of a run that goes on.
func (l *heldLease) discard(ctx context.Context, h *host, v volume) error {
	err := h.delete(ctx, v)
	if err == nil {
		l.forget(v)
	}
	return err
}

func blank(v volume, format string, size node.Bytes) *libvirtxml.StorageVolume {
	return &libvirtxml.StorageVolume{
		Name: v.Name, Capacity: &libvirtxml.StorageVolumeSize{Value: uint64(size)},
		Allocation: &libvirtxml.StorageVolumeSize{},
		Target:     &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}},
	}
}

// blankDisk describes an empty disk, in the version of qcow2 that keeps zeroes without writing them.
func blankDisk(v volume, spec node.Spec) *libvirtxml.StorageVolume {
	disk := blank(v, "qcow2", (systemDisk+spec.Disk)/node.MiB*node.MiB)
	disk.Target.Compat = "1.1"
	return disk
}

// makeVolume enters a volume in the journal, and then creates it.
func (c *cluster) makeVolume(
	ctx context.Context, l *heldLease, h *host, v volume, description *libvirtxml.StorageVolume,
) error {
	text, err := description.Marshal()
	if err = cmp.Or(err, c.renewLease(ctx, l, h, v)); err != nil {
		return err
	}
	return c.effect(ctx, h, func(conn *rpc.Libvirt) error {
		pool, err := conn.StoragePoolLookupByName(v.Pool)
		if err == nil {
			_, err = conn.StorageVolCreateXML(pool, text, 0)
		}
		return err
	})
}

// upload makes a volume of the content.
func (c *cluster) upload(ctx context.Context, l *heldLease, h *host, v volume, content io.Reader, size int64) error {
	if err := c.makeVolume(ctx, l, h, v, blank(v, "raw", node.Bytes(size))); err != nil {
		return err
	}
	return h.doLong(ctx, func(conn *rpc.Libvirt) error {
		made, err := find(conn, v)
		if err != nil {
			return err
		}
		return conn.StorageVolUpload(made, untilDone{ctx, content}, 0, uint64(size), 0)
	})
}

// untilDone is a reader that fails once a context has ended.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (r untilDone) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
