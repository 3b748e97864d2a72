//go:build !linux

package local

import (
	"context"
	"errors"
	"runtime"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

var errNotLinux = errors.New("local nodes and drivers need Linux, and this is " + runtime.GOOS)

// Platform is this machine, on which no node can be created.
type Platform struct{ overSSH bool }

func newPlatform(datastores, string) *Platform { return &Platform{} }

// Check says that Linux is needed.
func (*Platform) Check(context.Context, node.RunID, []node.Demand) []platform.Finding {
	return []platform.Finding{{
		Topic: platform.System, Severity: platform.Blocker,
		Message: "Local nodes and drivers need Linux, and this is " + runtime.GOOS + ".",
		Remedy:  "Name a remote platform, and drivers of the kind ssh or platform; or run tilemark on Linux.",
	}}
}

// Lease fails.
func (*Platform) Lease(context.Context, node.RunID, []node.Spec) error { return errNotLinux }

// Create fails.
func (*Platform) Create(context.Context, node.Spec, node.Identity) (platform.Node, error) {
	return nil, errNotLinux
}

// List returns nothing, as no run can have been here.
func (*Platform) List(context.Context) ([]platform.Resource, error) { return nil, nil }

// Destroy fails.
func (*Platform) Destroy(context.Context, platform.Resource) error { return errNotLinux }

// Describe fails.
func (*Platform) Describe(context.Context) ([]record.Host, error) { return nil, errNotLinux }

// Capabilities returns none.
func (*Platform) Capabilities() platform.Capabilities { return platform.Capabilities{} }
