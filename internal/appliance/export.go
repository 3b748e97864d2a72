package appliance

import (
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"tilemark/internal/node"
)

// CheckTag refuses what cannot name a container image.
func CheckTag(tag string) error {
	_, err := name.NewTag(tag)
	return err
}

// Export writes a built image: a disk as it is, and a file system as an archive that "docker load" reads.
func (i Image) Export(w io.Writer, built, tag string) error {
	if i.Format != OCI {
		file, err := os.Open(built)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	image, err := containerImage(built)
	if err != nil {
		return err
	}
	return tarball.Write(reference, image, w)
}

func containerImage(built string) (v1.Image, error) {
	layer, err := tarball.LayerFromFile(built)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: string(node.Remote()), RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, Cmd: []string{"/bin/sh"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
