package libvirt

import (
	"context"
	"fmt"

	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// engineScript starts a Docker engine, given its data folder and its port.
const engineScript = "exec dockerd --data-root %s --host tcp://0.0.0.0:%d --log-level warn --userland-proxy=false " +
	"--tlsverify --tlscacert authority --tlscert certificate --tlskey key\n"

// packSeed returns the archive that goes in the guest's CD drive.
func (g *guest) packSeed() (payload.Archive, error) {
	files, identity := g.networkFiles(), g.seed.Identity
	if g.seed.Engine {
		start := fmt.Appendf(nil, engineScript, payload.DataFolder, platform.FirstPort)
		return payload.Payload{}.Archive("", append(files,
			payload.File{Name: "start", Content: start},
			payload.File{Name: "authority", Content: identity.Authority},
			payload.File{Name: "certificate", Content: identity.Certificate},
			payload.File{Name: "key", Content: identity.Key},
		)...)
	}
	return g.agent.Seed(append(files, payload.File{Name: "identity", Content: payload.InGuest(identity).Line()})...)
}

// discardSeed deletes the volume that holds the seed, unless that has been done.
func (g *guest) discardSeed(ctx context.Context) error {
	if g.seedDisk == nil {
		return nil
	}
	err := g.lease.discard(ctx, g.home, *g.seedDisk)
	if err == nil {
		g.seedDisk = nil
	}
	return err
}
