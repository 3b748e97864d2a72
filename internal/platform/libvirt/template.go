package libvirt

import (
	"context"
	"fmt"
	"os"

	"tilemark/internal/platform/vm"
)

func (l *heldLease) template(pool string) volume { return volume{pool, l.name + "-template.qcow2"} }

// Template implements vm.Machine. Each pool that has guests gets a copy of the image, which its hosts may share.
func (g *guest) Template() vm.Template {
	h, v := g.home, g.lease.template(g.disk.Pool)
	return vm.Template{
		Place:  h.uri + " " + v.Pool,
		Exists: func(ctx context.Context) (bool, error) { return h.has(ctx, v) },
		Import: func(ctx context.Context, image string) error {
			if err := g.cluster.uploadFile(ctx, g.lease, h, v, image); err != nil {
				return fmt.Errorf("copying the image: %w", err)
			}
			return nil
		},
		Discard: func(ctx context.Context) error { return g.lease.discard(ctx, h, v) },
	}
}

// uploadFile makes a volume of a file on this machine.
func (c *cluster) uploadFile(ctx context.Context, l *heldLease, h *host, v volume, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return c.upload(ctx, l, h, v, file, info.Size())
}
