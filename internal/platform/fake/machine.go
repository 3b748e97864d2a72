package fake

import (
	"context"

	"tilemark/internal/host/machine"
	"tilemark/internal/record"
)

// machine returns the system of a host, or nil unless the platform is Tunable.
func (p *Platform) machine(host record.Host) machine.Machine {
	if !p.Tunable {
		return nil
	}
	return hostSystem{platform: p, name: host.Name}
}

// hostSystem has no files, and only logs its orders.
type hostSystem struct {
	platform *Platform
	name     string
}

// Files implements machine.Machine.
func (hostSystem) Files(context.Context, ...string) (map[string]string, error) {
	return map[string]string{}, nil
}

// Tune implements machine.Machine.
func (h hostSystem) Tune(ctx context.Context, order machine.Order) (leftover bool, _ error) {
	return false, h.platform.call(ctx, "tune %s: %v", h.name, order.Action)
}
