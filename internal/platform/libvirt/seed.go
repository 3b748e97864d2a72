package libvirt

import (
	"fmt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// seeder returns the archive that goes in a guest's CD drive, with some more files in it.
type seeder func(more ...payload.File) (payload.Archive, error)

func agentSeed(program payload.Payload, identity node.Identity) seeder {
	return func(more ...payload.File) (payload.Archive, error) {
		file := payload.File{Name: "identity", Content: payload.InGuest(identity).Line()}
		return program.Seed(append(more, file)...)
	}
}

func engineSeed(identity node.Identity) seeder {
	const script = "exec dockerd --data-root %s --host tcp://0.0.0.0:%d --log-level warn --userland-proxy=false " +
		"--tlsverify --tlscacert authority --tlscert certificate --tlskey key\n"
	start := fmt.Appendf(nil, script, payload.DataFolder, platform.FirstPort)
	return func(more ...payload.File) (payload.Archive, error) {
		return payload.Payload{}.Archive("", append(more,
			payload.File{Name: "start", Content: start},
			payload.File{Name: "authority", Content: identity.Authority},
			payload.File{Name: "certificate", Content: identity.Certificate},
			payload.File{Name: "key", Content: identity.Key},
		)...)
	}
}
