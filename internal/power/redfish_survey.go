package power

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/toolout"
)

// survey finds the one resource that gives a server's power.
type survey struct {
	bmc             *bmc
	chassis, sensor string
	// seen lets a survey that ran out of time go on where it was.
	seen map[string][]byte
}

type chassis struct {
	ID                                 string `json:"Id"`
	ChassisType                        string
	Power, EnvironmentMetrics, Sensors link
	Links                              struct {
		ContainedBy               link
		Contains, ComputerSystems []link
	}

	path string
	// resource is empty if the chassis has no meter.
	resource string
}

func (c *chassis) name() string { return cmp.Or(c.ID, path.Base(c.path)) }

func (c *chassis) isServer() bool {
	return slices.Contains([]string{"Blade", "Sled", "Cartridge", "RackMount", "StandAlone"}, c.ChassisType)
}

func (c *chassis) isShared() bool {
	return slices.Contains([]string{"Enclosure", "Rack", "RackGroup", "Row", "Pod", "Shelf"}, c.ChassisType)
}

func (c *chassis) isPart() bool {
	return len(c.Links.ComputerSystems) == 0 && slices.Contains([]string{"Card", "Component", "Module", "Expansion", "Sidecar", "Drawer"}, c.ChassisType)
}

// encloses follows the links of either side, since BMCs often give only one.
func (c *chassis) encloses(inner *chassis, all []*chassis) bool {
	for range all {
		i := slices.IndexFunc(all, func(outer *chassis) bool {
			return path.Clean(inner.Links.ContainedBy.Path) == outer.path ||
				slices.ContainsFunc(outer.Links.Contains, func(l link) bool { return path.Clean(l.Path) == inner.path })
		})
		if i < 0 {
			break
		}
		if inner = all[i]; inner == c {
			return true
		}
	}
	return false
}

// fetch returns nil for what is not there. Any other failure ends the survey, which might else choose wrongly.
func (s *survey) fetch(ctx context.Context, link string) ([]byte, error) {
	if body, ok := s.seen[link]; ok || link == "" {
		return body, nil
	}
	answer, err := s.bmc.get(ctx, link)
	switch {
	case err != nil:
		return nil, err
	case answer.status == http.StatusNotFound:
		answer.body = nil
	case !answer.ok():
		return nil, answer.refusal(link)
	case !json.Valid(answer.body):
		return nil, fmt.Errorf("%s is not JSON", link)
	}
	s.seen[link] = answer.body
	return answer.body, nil
}

func (s *survey) members(ctx context.Context, collection string) ([]string, error) {
	var members, pages []string
	for collection != "" && !slices.Contains(pages, collection) {
		body, err := s.fetch(ctx, collection)
		if body == nil {
			return members, err
		}
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("%s: %w", collection, err)
		}
		for _, member := range page.Members {
			members = append(members, member.Path)
		}
		pages, collection = append(pages, collection), page.Next
	}
	return members, nil
}

func (s *survey) find(ctx context.Context) (resource string, err error) {
	defer func() {
		if isMistake(err) {
			clear(s.seen)
		}
	}()
	all, err := s.allChassis(ctx)
	if err != nil {
		return "", err
	}
	asked := all
	if s.chassis != "" {
		i := slices.IndexFunc(all, func(c *chassis) bool {
			return strings.EqualFold(c.name(), s.chassis) || c.path == path.Clean(s.chassis)
		})
		if i < 0 {
			return "", mistakef("the BMC has no chassis %q; it has %s", s.chassis, names(all))
		}
		asked = all[i : i+1]
	}
	var metered []*chassis
	for _, c := range asked {
		if c.resource, err = s.meterOf(ctx, c); err != nil {
			return "", err
		} else if c.resource != "" {
			metered = append(metered, c)
		}
	}
	if len(metered) == 0 {
		return "", mistakef("the BMC gives no power for the chassis %s in Power, EnvironmentMetrics or Sensors", names(asked))
	}
	if s.chassis != "" {
		return metered[0].resource, nil
	}
	if found := servers(metered, all); len(found) == 1 {
		return found[0].resource, nil
	}
	return "", mistakef(`the BMC gives power for %s, and it is not clear which is this server; name one with "chassis"`, names(metered))
}

func (s *survey) allChassis(ctx context.Context) ([]*chassis, error) {
	members, err := s.members(ctx, serviceRoot+"Chassis")
	if err != nil {
		return nil, err
	}
	var all []*chassis
	for _, member := range members {
		body, err := s.fetch(ctx, member)
		if err != nil {
			return nil, err
		}
		if body == nil {
			continue
		}
		c := &chassis{path: path.Clean(member)}
		if err := json.Unmarshal(body, c); err != nil {
			return nil, fmt.Errorf("%s: %w", member, err)
		}
		all = append(all, c)
	}
	if len(all) == 0 {
		return nil, mistakef(`%sChassis lists nothing; check that "url" is a BMC's`, serviceRoot)
	}
	return all, nil
}

// servers drops the chassis that are part of a server, or hold more than it.
func servers(metered, all []*chassis) []*chassis {
	found := slices.DeleteFunc(slices.Clone(metered), func(c *chassis) bool {
		holdsServer := slices.ContainsFunc(all, func(inner *chassis) bool { return inner.isServer() && c.encloses(inner, all) })
		return c.isPart() || c.isShared() && (holdsServer || len(c.Links.ComputerSystems) > 1)
	})
	outermost := slices.DeleteFunc(slices.Clone(found), func(c *chassis) bool {
		return slices.ContainsFunc(found, func(outer *chassis) bool { return outer.encloses(c, all) })
	})
	computers := slices.DeleteFunc(slices.Clone(outermost), func(c *chassis) bool { return len(c.Links.ComputerSystems) == 0 && !c.isServer() })
	if len(computers) > 0 {
		return computers
	}
	return outermost
}

func names(all []*chassis) string {
	var names []string
	for _, c := range all {
		names = append(names, c.name())
	}
	return strings.Join(names, ", ")
}

// meterOf prefers the newer resource, and any that has a credible reading to one that has not.
func (s *survey) meterOf(ctx context.Context, c *chassis) (string, error) {
	if s.sensor != "" {
		return s.namedSensor(ctx, c)
	}
	var doubtful string
	for _, resource := range []string{c.EnvironmentMetrics.Path, c.Power.Path} {
		body, err := s.fetch(ctx, resource)
		if err != nil {
			return "", err
		}
		power, err := toolout.ParseRedfish(body)
		if err == nil && toolout.CheckWatts(power.Watts) == nil {
			return resource, nil
		}
		if err == nil || errors.Is(err, toolout.ErrNoReading) && nullReading.Match(body) {
			doubtful = cmp.Or(doubtful, resource)
		}
	}
	if doubtful != "" || c.isPart() && s.chassis == "" {
		return doubtful, nil
	}
	return s.wholeSensor(ctx, c)
}

var (
	// nullReading is a meter that is there, and has nothing to say just now.
	nullReading = regexp.MustCompile(`"PowerConsumedWatts"\s*:\s*null|"PowerWatts"\s*:\s*\{[^}]*"Reading"\s*:\s*null`)
	// otherSensor saves fetching most of a BMC's hundreds of sensors.
	otherSensor = regexp.MustCompile(`(?i)temp|fan|volt`)
)

func (s *survey) namedSensor(ctx context.Context, c *chassis) (string, error) {
	members, err := s.members(ctx, c.Sensors.Path)
	if i := slices.IndexFunc(members, func(member string) bool { return strings.EqualFold(path.Base(member), s.sensor) }); i >= 0 {
		return members[i], nil
	}
	return "", err
}

func (s *survey) wholeSensor(ctx context.Context, c *chassis) (string, error) {
	members, err := s.members(ctx, c.Sensors.Path)
	if err != nil {
		return "", err
	}
	var whole, ids []string
	for _, member := range members {
		if otherSensor.MatchString(path.Base(member)) {
			continue
		}
		body, err := s.fetch(ctx, member)
		if err != nil {
			return "", err
		}
		if power, err := toolout.ParseRedfish(body); err == nil && !power.Partial {
			whole, ids = append(whole, member), append(ids, path.Base(member))
		}
	}
	if len(whole) > 1 {
		return "", mistakef(`the sensors %s may each give the power of the chassis %s; name one with "sensor"`, strings.Join(ids, ", "), c.name())
	}
	return cmp.Or(whole...), nil
}
