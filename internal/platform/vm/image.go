package vm

import (
	"cmp"
	"context"
	"fmt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// Image is the disk that guests start from.
type Image struct {
	// File is the one that the study names. Without it, the appliance is built.
	File       string
	Appliances platform.Appliances
	// Format is the hypervisor's, as `tilemark image build` names it. Validate refuses a file of another format.
	Format   string
	Validate func(file string) error
}

// Check says whether these nodes can start from the image.
func (i Image) Check(demands []node.Demand) platform.Finding {
	if i.File == "" {
		return i.Appliances.Check(platform.FlavourOf(demands))
	}
	if err := i.Validate(i.File); err != nil {
		return platform.Block(platform.System, fmt.Sprintf("The guests' image cannot be used: %v.", err),
			fmt.Sprintf("Make one with `tilemark image build --format %s --out FILE`.", i.Format))
	}
	return platform.OKf(platform.System, "Guests start from %s.", i.File)
}

// file returns the image's file, and builds it if need be.
func (i Image) file(ctx context.Context, flavour node.Flavour) (string, error) {
	if i.File != "" {
		return i.File, nil
	}
	return i.Appliances(flavour).Build(ctx)
}

// flavourOf returns the flavour that some nodes need. A run has at most one.
func flavourOf(nodes []node.Spec) (flavour node.Flavour) {
	for _, spec := range nodes {
		flavour = cmp.Or(flavour, spec.Flavour)
	}
	return flavour
}
