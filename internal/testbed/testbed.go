// Package testbed joins an arm of an experiment to its platform. It checks that the arm fits there, and looks after
// the hosts' meters and power settings. It creates no nodes.
package testbed

import (
	"context"

	"tilemark/internal/deploy"
	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Testbed is an arm, with its platform and what has been learnt of that.
type Testbed struct {
	*plan.Arm
	// LeftOut says why an optional variant is not run.
	LeftOut string
	// Warnings are those of its latest preflight that its result is to carry.
	Warnings []platform.Finding

	// platform holds both nodes and drivers, and capabilities are those of the part under test.
	platform     platform.Platform
	capabilities platform.Capabilities
	facts        plan.Facts
	// tooLarge says which of the study's sizes there is no room for.
	tooLarge []platform.Finding
}

// New returns a testbed that has yet to contact anything.
func New(arm *plan.Arm) *Testbed {
	t := &Testbed{Arm: arm}
	t.Reconnect()
	return t
}

// Reconnect forgets all that was learnt of the hosts, and any connection to them.
func (t *Testbed) Reconnect() {
	t.Disconnect()
	tested, whole := t.Platform.Open()
	t.platform = whole
	t.capabilities = tested.Capabilities()
	t.facts = plan.Facts{}
	if t.Drivers.Place == plan.OnController {
		t.facts.Drivers = controllerLimits()
	}
}

// Disconnect ends the platform's logins.
func (t *Testbed) Disconnect() { platform.Disconnect(t.platform) }

// Facts returns what has been learnt so far.
func (t *Testbed) Facts() plan.Facts { return t.facts }

// Hosts asks the platform for the hosts under test, and learns all that the arm's steps depend on.
func (t *Testbed) Hosts(ctx context.Context) ([]record.Host, error) {
	hosts, err := t.platform.Describe(ctx)
	if err != nil {
		return nil, err
	}
	t.facts.Hosts = len(hosts)
	t.learnDriverLimits(ctx)
	return hosts, nil
}

// NewDeployment returns an empty deployment on the testbed's platform.
func (t *Testbed) NewDeployment(id node.RunID) *deploy.Deployment {
	return deploy.New(id, t.platform, t.capabilities)
}
