package platform

import (
	"context"
	"fmt"

	"tilemark/internal/node"
)

// Appliance is an image that can be built on the spot.
type Appliance interface {
	// Check returns what keeps Build from working.
	Check() error
	// Build returns the file, which it may have built before.
	Build(ctx context.Context) (string, error)
}

// PackagesFile is where the appliance lists its packages: on each line a name, a space and a version.
const PackagesFile = "/etc/tilemark/packages"

// Appliances gives a platform the appliance of a flavour, in the platform's own format.
type Appliances func(node.Flavour) Appliance

// FlavourOf returns the flavour that some nodes need. A run has at most one.
func FlavourOf(demands []node.Demand) node.Flavour {
	for _, d := range demands {
		if d.Spec.Flavour != "" {
			return d.Spec.Flavour
		}
	}
	return ""
}

// Check says whether nodes can start from the appliance.
func (a Appliances) Check(flavour node.Flavour) Finding {
	if err := a(flavour).Check(); err != nil {
		return Block(System, fmt.Sprintf("The nodes' image cannot be built: %v.", err), "Or name one from `tilemark image build` under platform.image.")
	}
	return Finef(System, "Nodes start from the appliance. Its first use builds it, which takes minutes.")
}
