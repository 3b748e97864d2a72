package libvirt

import (
	"fmt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// agentSeed returns the archive that goes in a guest's CD drive.
func agentSeed(program payload.Payload, identity node.Identity) (payload.Archive, error) {
	return program.Seed(payload.File{Name: "identity", Content: payload.InGuest(identity).Line()})
}

func engineSeed(identity node.Identity) (payload.Archive, error) {
	start := fmt.Appendf(nil, "exec dockerd --data-root %s --host tcp://0.0.0.0:%d --log-level warn --userland-proxy=false "+
		"--tlsverify --tlscacert authority --tlscert certificate --tlskey key\n", payload.DataFolder, platform.FirstPort)
	return payload.Payload{}.Archive("", payload.File{Name: "start", Content: start}, payload.File{Name: "authority", Content: identity.Authority},
		payload.File{Name: "certificate", Content: identity.Certificate}, payload.File{Name: "key", Content: identity.Key})
}
