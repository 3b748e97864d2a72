package power

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"tilemark/internal/importer/toolout"
)

// chassis is any box, board or card that a BMC lists.
type chassis struct {
	ID                                 string `json:"Id"`
	ChassisType                        string
	Power, EnvironmentMetrics, Sensors link
	Links                              struct {
		ContainedBy               link
		Contains, ComputerSystems []link
	}

	path string
	// failure says why the chassis could not be read, in which case only its path is known.
	failure error
}

var (
	serverTypes = []string{"RackMount", "StandAlone", "Blade", "Sled", "Cartridge"}
	// otherTypes are a part of a server, or can hold more than one.
	otherTypes = []string{
		"Card", "Component", "Module", "Zone", "Expansion", "Sidecar", "Drawer", "IPBasedDrive", "StorageEnclosure",
		"Enclosure", "Shelf", "Rack", "RackGroup", "Row", "Pod",
		"ImmersionTank", "HeatExchanger", "PowerStrip",
	}
)

func (c *chassis) name() string { return cmp.Or(c.ID, path.Base(c.path)) }

func (c *chassis) isCalled(name string) bool {
	return strings.EqualFold(c.name(), name) || strings.EqualFold(path.Base(c.path), name) || c.path == pathOf(name)
}

func (c *chassis) hasServerType() bool { return slices.Contains(serverTypes, c.ChassisType) }

// mayBeServer is also true of a chassis that does not say what it is, if it has a computer or is the only one.
func (c *chassis) mayBeServer(all []*chassis) bool {
	switch {
	case c.failure != nil || slices.Contains(otherTypes, c.ChassisType) || toolout.NamesPart(c.name()):
		return false
	case c.hasServerType() || len(all) == 1:
		return true
	}
	inServer := slices.ContainsFunc(all, func(outer *chassis) bool { return outer.hasServerType() && outer.holds(c) })
	return len(c.Links.ComputerSystems) > 0 && !inServer
}

// holds follows the links of either side, since BMCs often give only one.
func (c *chassis) holds(inner *chassis) bool {
	return pathOf(inner.Links.ContainedBy.Path) == c.path || inner.isAmong(c.Links.Contains)
}

func (c *chassis) isAmong(links []link) bool {
	return slices.ContainsFunc(links, func(l link) bool { return pathOf(l.Path) == c.path })
}

// serverAmong returns the one chassis that holds one whole server, or nil if that is not certain. Which of them have
// a meter plays no part, since a server without one must not be replaced by a board that has one.
func serverAmong(all []*chassis) *chassis {
	found := slices.DeleteFunc(slices.Clone(all), func(c *chassis) bool { return !c.mayBeServer(all) })
	if len(found) != 1 || len(found[0].Links.ComputerSystems) > 1 {
		return nil
	}
	return found[0]
}

// listed names the chassis with their types. The likeliest come first, since a long message is cut.
func listed(all []*chassis) string {
	var likely, metered, others []string
	for _, c := range all {
		name := c.name()
		if c.ChassisType != "" {
			name += " (" + c.ChassisType + ")"
		}
		switch {
		case c.mayBeServer(all):
			likely = append(likely, name)
		case !toolout.NamesPart(c.name()) && cmp.Or(c.Power.Path, c.EnvironmentMetrics.Path) != "":
			metered = append(metered, name)
		default:
			others = append(others, name)
		}
	}
	return strings.Join(slices.Concat(likely, metered, others), ", ")
}
