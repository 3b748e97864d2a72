package appliance

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Destination is a tag in a registry. The logins are Docker's or Podman's.
type Destination struct{ tag name.Tag }

// ParseDestination refuses a tag that names no registry, so that nothing is published by default.
func ParseDestination(tag string) (Destination, error) {
	parsed, err := name.NewTag(tag, name.WithDefaultRegistry(""))
	if err == nil && parsed.RegistryStr() == "" {
		err = fmt.Errorf("%q names no registry; give one, as in REGISTRY:PORT/tilemark:full", tag)
	}
	return Destination{parsed}, err
}

// Check returns what would keep Push from working, without sending an image.
func (d Destination) Check() error {
	return d.explain(remote.CheckPushPermission(d.tag, authn.DefaultKeychain, http.DefaultTransport))
}

// Push sends a file system that was built, and returns the image's name with its digest.
func (d Destination) Push(ctx context.Context, built string) (string, error) {
	image, err := containerImage(built)
	if err != nil {
		return "", err
	}
	login := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	if err := remote.Write(d.tag, image, remote.WithContext(ctx), login); err != nil {
		return "", d.explain(err)
	}
	digest, err := image.Digest()
	return fmt.Sprintf("%s@%s", d.tag, digest), err
}

func (d Destination) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pushing to %s: %w", d.tag, err)
}
