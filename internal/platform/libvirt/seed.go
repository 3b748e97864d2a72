package libvirt

import (
	"fmt"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

// A seed is a tar archive in a guest's CD drive. The appliance unpacks it to nodeFolder, and runs the
// script "start" there, with its output in "log" and then its exit status in "status". Its data goes in dataFolder.
const nodeFolder, dataFolder = "/node/", "/data/node"

func agentSeed(program payload.Payload, identity node.Identity) (payload.Archive, error) {
	identity.Bind, identity.Data, identity.FirstPort = "0.0.0.0", dataFolder, platform.FirstPort
	command := program.Command(func(name string) string { return nodeFolder + name })
	start := fmt.Appendf(nil, "%s exec %s agent --identity identity >/dev/null\n", payload.Environment, strings.Join(command, " "))
	return program.Archive("", payload.File{Name: "start", Content: start}, payload.File{Name: "identity", Content: identity.Line()})
}

func engineSeed(identity node.Identity) (payload.Archive, error) {
	start := fmt.Appendf(nil, "exec dockerd --data-root %s --host tcp://0.0.0.0:%d --log-level warn --userland-proxy=false "+
		"--tlsverify --tlscacert authority --tlscert certificate --tlskey key\n", dataFolder, platform.FirstPort)
	return payload.Payload{}.Archive("", payload.File{Name: "start", Content: start}, payload.File{Name: "authority", Content: identity.Authority},
		payload.File{Name: "certificate", Content: identity.Certificate}, payload.File{Name: "key", Content: identity.Key})
}
