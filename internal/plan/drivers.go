package plan

import (
	"tilemark/internal/node"
	"tilemark/internal/topology"
)

// DriverPlace says what sort of machines the drivers run on.
type DriverPlace string

// The places.
const (
	NoDrivers DriverPlace = ""
	// OnController makes them processes on this machine, and OnHosts on machines that are reached over ssh.
	OnController DriverPlace = "controller"
	OnHosts      DriverPlace = "hosts"
	// InNodes makes each a container or a guest.
	InNodes DriverPlace = "nodes"
)

// Drivers says where an arm's load comes from.
type Drivers struct {
	Place DriverPlace
	// spec is each one's size, which a study can set if they are nodes of the platform.
	spec node.Spec
	// machines is how many ranges of source ports they have. It is 0 if each has its own.
	machines int
}

// Facts is what an arm's steps depend on, and only its platform can tell.
type Facts struct {
	// Hosts counts those under test. It is 0 until they are known.
	Hosts int
	// Drivers is nil if their machines cannot be asked.
	Drivers *topology.DriverLimits
}

// UsualDriverLimits are those of a new Linux guest or container, which cannot be asked before it exists.
// Its platform checks its descriptors.
var UsualDriverLimits = topology.DriverLimits{CPUs: 1, Descriptors: 1 << 20, Ports: 60999 - 32768 + 1}

func (a *Arm) planDrivers() {
	d, s := &a.Drivers, a.study
	switch {
	case a.batch() != nil:
		d.Place = NoDrivers
	case s.Drivers.Kind == "ssh":
		d.Place, d.machines = OnHosts, len(s.Drivers.Hosts)
	case s.Drivers.Kind != "platform" || s.Platform.Kind == "local":
		d.Place, d.machines = OnController, 1
	case s.Platform.Kind == "ssh":
		d.Place, d.machines = OnHosts, 1 // where the platform will place them is not known
	default:
		d.Place = InNodes
	}
}

func (d Drivers) limits(facts Facts) topology.DriverLimits {
	if facts.Drivers != nil {
		return *facts.Drivers
	}
	limits := UsualDriverLimits
	limits.CPUs = max(1, int(d.spec.CPUs))
	return limits
}

// Ports returns how many source ports so many drivers have between them.
func (d Drivers) Ports(count int, facts Facts) int {
	if d.machines > 0 {
		count = min(count, d.machines)
	}
	return count * d.limits(facts).Ports
}
