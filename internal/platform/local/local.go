// Package local is the platform that needs nothing: each node is a process on
// this machine, running this binary as an agent and held to its CPUs and memory.
// It works on Linux, and elsewhere says so.
package local

import (
	"errors"
	"io/fs"
	"os"

	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// Settings is the "platform" section of a study.
type Settings struct {
	// Datastores are folders for scratch data. Nodes live on the first unless they
	// name another. The default is platform.ScratchFolder.
	Datastores []string `study:"datastores"`
}

var _ platform.Platform = (*Platform)(nil)

// New returns the local platform. It creates nothing.
func New(settings Settings) *Platform {
	return newPlatform(newDatastores(settings.Datastores), loopback)
}

// NewAt is New for a host of the ssh platform, whose nodes listen on one of its IP addresses.
func NewAt(settings Settings, bind string) *Platform {
	p := newPlatform(newDatastores(settings.Datastores), bind)
	p.overSSH = true
	return p
}

const loopback = "127.0.0.1"

// Kind returns the kind "local".
func Kind() platform.Kind { return platform.Kind{Name: "local", Open: open} }

func open(section study.Section, nodes []study.NodeSettings) platform.Platform {
	section.Decode(&Settings{})
	var folders []string
	for listed, i := section.Key("datastores"), 0; i < listed.Len(); i++ {
		if path, ok := listed.Index(i).Path(); ok {
			checkFolder(listed.Index(i), path)
			folders = append(folders, path)
		}
	}
	stores := newDatastores(folders)

	for _, settings := range nodes {
		if settings.Host != "" {
			host := settings.At.Key("host")
			host.Faultf("%s cannot be honoured: the local platform has only this machine", host)
		}
		named := settings.At.Key("datastore")
		if path, ok := named.Path(); ok {
			if found, err := stores.find(path); err == nil {
				stores.aliases[settings.Datastore] = found
			} else {
				named.Faultf("datastore %q is not listed under platform.datastores", settings.Datastore)
			}
		}
	}
	return newPlatform(stores, loopback)
}

func checkFolder(at study.Section, path string) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		at.Faultf("datastore %q does not exist; it must be a folder", path)
	case err != nil:
		at.Faultf("datastore %q cannot be used: %v", path, errors.Unwrap(err))
	case !info.IsDir():
		at.Faultf("datastore %q is not a folder", path)
	}
}
