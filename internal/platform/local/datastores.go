package local

import (
	"fmt"
	"path/filepath"
	"slices"

	"tilemark/internal/platform"
)

// datastores are the folders in which runs keep their scratch data.
type datastores struct {
	// paths are absolute and free of symbolic links. There is at least one.
	paths []string
	// aliases gives the path for a name as a study spells it.
	aliases map[string]string
	// unfit is true if the study names none, and every usual place is held in memory.
	unfit bool
}

func newDatastores(folders []string) datastores {
	stores := datastores{aliases: map[string]string{}}
	if len(folders) == 0 {
		folder, onDisk := platform.ScratchFolder()
		folders, stores.unfit = []string{folder}, !onDisk
	}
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
