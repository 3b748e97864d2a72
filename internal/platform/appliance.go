package platform

import (
	"context"
	"errors"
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

// Advised is an error that comes with its remedy.
type Advised interface {
	error
	// Advice returns a clause on what is wrong, one on what to do, and the commands that do it.
	Advice() (cause, remedy string, commands []string)
}

// Check says whether nodes can start from the appliance.
func (a Appliances) Check(flavour node.Flavour) Finding {
	const elsewhere = "Run `tilemark image build` on another machine, and name its image under platform.image."
	err := a(flavour).Check()
	if advised, ok := errors.AsType[Advised](err); ok {
		cause, remedy, commands := advised.Advice()
		return Block(System, fmt.Sprintf("The nodes' image cannot be built: %s.", cause), elsewhere+" Or "+remedy+":").
			WithCommands(commands...)
	}
	if err != nil {
		return Block(System, fmt.Sprintf("The nodes' image cannot be built: %v.", err), elsewhere)
	}
	return OKf(System, "Nodes start from the appliance. Its first use builds it, which takes minutes.")
}
