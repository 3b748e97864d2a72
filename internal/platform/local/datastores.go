package local

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// datastores are the folders in which runs keep their scratch data.
type datastores struct {
	// paths are absolute and free of symbolic links. There is at least one.
	paths []string
	// aliases gives the path for a name as a study spells it.
	aliases map[string]string
}

// newDatastores defaults to /var/tmp rather than /tmp, which is often held in memory.
func newDatastores(folders []string) datastores {
	if len(folders) == 0 {
		folders = []string{cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")}
	}
	stores := datastores{aliases: map[string]string{}}
	for _, folder := range folders {
		if path := canonical(folder); !slices.Contains(stores.paths, path) {
			stores.paths = append(stores.paths, path)
		}
	}
	return stores
}

// find returns the path of a node's datastore. No name means the first.
func (d datastores) find(name string) (string, error) {
	if name == "" {
		return d.paths[0], nil
	}
	if path, ok := d.aliases[name]; ok {
		return path, nil
	}
	if path := canonical(name); slices.Contains(d.paths, path) {
		return path, nil
	}
	return "", fmt.Errorf("datastore %q is not listed under platform.datastores", name)
}

// canonical makes a path absolute and resolves its links, as far as that can be done.
func canonical(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}
