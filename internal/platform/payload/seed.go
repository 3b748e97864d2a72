package payload

import (
	"fmt"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// A seed is a tar archive. The appliance unpacks it to NodeFolder, and runs the script "start" there,
// with its output in "log" and then its exit status in "status". Its data goes in DataFolder.
const (
	NodeFolder = "/node/"
	DataFolder = "/data/node"
)

// Seed returns one that starts the agent, which takes its identity from the file "identity".
func (p Payload) Seed(files ...File) (Archive, error) {
	command := p.Command(func(name string) string { return NodeFolder + name })
	start := fmt.Appendf(nil, "%s exec %s agent --identity identity >/dev/null\n",
		Environment, strings.Join(command, " "))
	return p.Archive("", append([]File{{Name: "start", Content: start}}, files...)...)
}

// InGuest completes an identity for an agent in the appliance.
func InGuest(identity node.Identity) node.Identity {
	identity.Bind, identity.Data, identity.FirstPort = "0.0.0.0", DataFolder, platform.FirstPort
	return identity
}
