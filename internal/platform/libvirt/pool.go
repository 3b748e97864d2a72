package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// pool is a storage pool as one host sees it.
type pool struct {
	kind, folder string
	// export names the server and the folder of a netfs pool.
	export         string
	capacity, free node.Bytes
}

func describePool(conn *rpc.Libvirt, found rpc.StoragePool) (pool, error) {
	var described libvirtxml.StoragePool
	text, err := conn.StoragePoolGetXMLDesc(found, 0)
	if err == nil {
		err = described.Unmarshal(text)
	}
	if err != nil {
		return pool{}, err
	}
	p := pool{kind: described.Type}
	if described.Target != nil {
		p.folder = described.Target.Path
	}
	if described.Capacity != nil && described.Available != nil {
		p.capacity, p.free = node.Bytes(described.Capacity.Value), node.Bytes(described.Available.Value)
	}
	if source := described.Source; source != nil && len(source.Host) > 0 && source.Dir != nil {
		p.export = source.Host[0].Name + ":" + source.Dir.Path
	}
	return p, nil
}

// readPools returns the faults of the study's pools. It goes on past one that cannot be read.
func (f *facts) readPools(conn *rpc.Libvirt, h *host, names []string) (faults []platform.Finding, first error) {
	for _, name := range names {
		found, err := f.readPool(conn, h, name)
		faults = append(faults, found...)
		first = cmp.Or(first, err)
	}
	return faults, first
}

func (f *facts) readPool(conn *rpc.Libvirt, h *host, name string) (faults []platform.Finding, _ error) {
	found, err := refreshed(conn, name)
	switch {
	case is(err, rpc.ErrNoStoragePool):
		return []platform.Finding{h.missingPool(name, poolFolders(conn))}, nil
	case is(err, rpc.ErrOperationInvalid):
		faults = append(faults, h.stoppedPool(name))
	case err != nil:
		return nil, err
	}
	p, err := describePool(conn, found)
	if err != nil {
		return faults, err
	}
	if !slices.Contains([]string{"dir", "fs", "netfs"}, p.kind) {
		return []platform.Finding{platform.Block(platform.System,
			fmt.Sprintf("The pool %q is of type %s, and linked clones need dir, fs or netfs.", name, p.kind),
			"Name another under platform.datastores.")}, nil
	}
	if faults == nil {
		f.pools[name] = p
	}
	return faults, nil
}

// poolFolders returns those that can be read, for advice.
func poolFolders(conn *rpc.Libvirt) map[string]string {
	folders := map[string]string{}
	all, _, _ := conn.ConnectListAllStoragePools(1, 0)
	for _, found := range all {
		p, _ := describePool(conn, found)
		folders[found.Name] = p.folder
	}
	return folders
}

var noSpace = regexp.MustCompile(`No space left on device|Disk quota exceeded`)

// blameFullPool marks an error as a limit of the setup if a pool ran out of space. Call it before cleaning up.
// libvirt has no code for that, and its words may be in another language, so the pool is looked at too.
func (h *host) blameFullPool(ctx context.Context, name string, cause error) error {
	const nearlyFull = 16 * node.MiB
	if errors.Is(cause, context.Canceled) {
		return cause
	}
	if !noSpace.MatchString(cause.Error()) {
		p, err := ask(ctx, h, func(conn *rpc.Libvirt) (pool, error) {
			found, err := refreshed(conn, name)
			if err != nil {
				return pool{}, err
			}
			return describePool(conn, found)
		})
		if err != nil || p.free > nearlyFull {
			return cause
		}
	}
	return platform.Exhausted(platform.Disk,
		fmt.Errorf("the pool %q is full; free some of it, or name another under platform.datastores: %w", name, cause))
}
