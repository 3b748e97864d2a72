package power

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
)

// survey finds the one resource that gives a server's power. Where that is not certain, it names the key to set.
type survey struct {
	*browser
	covers          record.Coverage
	chassis, sensor string
}

func (s *survey) find(ctx context.Context) (gauge, error) {
	found, err := s.search(ctx)
	switch {
	case ctx.Err() != nil: // a choice made without the remaining answers could be wrong
		return gauge{}, context.Cause(ctx)
	case err == nil || isPermanent(err):
		s.browser = newBrowser(s.bmc)
	default:
		clear(s.failed)
	}
	return found, err
}

func (s *survey) search(ctx context.Context) (gauge, error) {
	all, err := s.readChassis(ctx)
	if err != nil {
		return gauge{}, err
	}
	if s.chassis != "" {
		i := slices.IndexFunc(all, func(c *chassis) bool { return c.isCalled(s.chassis) })
		if i < 0 {
			return gauge{}, ambiguousChassis(all, `the BMC has no chassis %q; set "chassis" to one of`, s.chassis)
		}
		all = all[i : i+1]
		if all[0].failure != nil {
			return gauge{}, all[0].failure
		}
	}
	switch {
	case s.sensor != "":
		return s.namedSensor(ctx, all)
	case s.chassis != "", s.covers == record.CoversStorage && len(all) == 1 && all[0].failure == nil:
		return s.wholeOf(ctx, all[0])
	}
	server := serverAmong(all)
	if server == nil || !s.isOnlyServer(ctx, server, all) {
		return gauge{}, ambiguousChassis(all,
			`it is not certain which chassis is this server; name one with "chassis":`)
	}
	return s.wholeOf(ctx, server)
}

// ambiguousChassis returns an error that ends with the chassis to choose from.
// The error is not permanent while a chassis that failed may yet answer.
func ambiguousChassis(all []*chassis, format string, args ...any) error {
	message := fmt.Sprintf(format, args...) + " " + listed(all)
	for _, c := range all {
		if c.failure != nil {
			return fmt.Errorf("%w, so %s", c.failure, message)
		}
	}
	return permanentError{errors.New(message)}
}

// readChassis reads all chassis, or only the one whose path has the name that the study gives.
func (s *survey) readChassis(ctx context.Context) ([]*chassis, error) {
	members, err := s.members(ctx, chassisCollection)
	if err != nil {
		return nil, err
	}
	var all []*chassis
	for i, member := range members {
		if s.chassis != "" && (&chassis{path: pathOf(member)}).isCalled(s.chassis) {
			members = members[i : i+1]
			break
		}
	}
	for _, member := range members {
		c := &chassis{path: pathOf(member)}
		body, err := s.fetch(ctx, member)
		listedTwice := slices.ContainsFunc(all, func(other *chassis) bool { return other.path == c.path })
		if body == nil && err == nil || listedTwice {
			continue
		}
		c.failure = err
		_ = json.Unmarshal(body, c) // a field that an old BMC gives in another form is left empty
		all = append(all, c)
	}
	if len(all) == 0 {
		return nil, permanentf(`%s lists nothing; check that "url" is a BMC's`, chassisCollection)
	}
	return all, nil
}

// isOnlyServer reports whether the chassis that could not be read are known to be no servers. They are if the BMC has
// one computer, which is in the server's chassis and in none of them.
func (s *survey) isOnlyServer(ctx context.Context, server *chassis, all []*chassis) bool {
	unread := slices.DeleteFunc(slices.Clone(all), func(c *chassis) bool { return c.failure == nil })
	if len(unread) == 0 {
		return true
	}
	systems, err := s.members(ctx, serviceRoot+"Systems")
	if err != nil || len(systems) != 1 {
		return false
	}
	body, _ := s.fetch(ctx, systems[0]) // a system that cannot be read is in no chassis
	var system struct{ Links struct{ Chassis []link } }
	_ = json.Unmarshal(body, &system)
	holdsSystem := func(c *chassis) bool { return c.isAmong(system.Links.Chassis) }
	return holdsSystem(server) && !slices.ContainsFunc(unread, holdsSystem)
}

// namedSensor looks for the study's sensor among the Sensors of each chassis, and then among the entries of its Power.
func (s *survey) namedSensor(ctx context.Context, all []*chassis) (gauge, error) {
	found := map[*chassis]gauge{}
	var owners []*chassis
	var failure error
	for _, c := range all {
		g, err := s.namedSensorOf(ctx, c)
		failure = cmp.Or(failure, c.failure, err)
		if g.resource != "" {
			found[c] = g
			owners = append(owners, c)
		}
	}
	server := serverAmong(all)
	switch {
	case len(owners) == 1 && failure == nil:
		return found[owners[0]], nil
	case slices.Contains(owners, server) && s.isOnlyServer(ctx, server, all):
		return found[server], nil
	case len(owners) > 0:
		return gauge{}, ambiguousChassis(all,
			`several chassis may have the sensor %q; name one with "chassis":`, s.sensor)
	case failure != nil:
		return gauge{}, failure
	}
	return gauge{}, permanentf(`there is no "sensor" %q in the Sensors or Power of %s`, s.sensor, listed(all))
}

func (s *survey) namedSensorOf(ctx context.Context, c *chassis) (gauge, error) {
	members, failure := s.members(ctx, c.Sensors.Path)
	for _, member := range members {
		if strings.EqualFold(path.Base(member), s.sensor) {
			return gauge{resource: member}, nil
		}
	}
	body, err := s.fetch(ctx, c.Power.Path)
	if body == nil {
		return gauge{}, cmp.Or(failure, err)
	}
	if _, err := toolout.ParseRedfish(body, s.sensor); errors.Is(err, toolout.ErrNoSuchControl) {
		return gauge{}, failure
	}
	return gauge{resource: c.Power.Path, control: s.sensor}, nil
}

var (
	// nullReading is a meter that is there, and has nothing to say just now.
	nullReading = regexp.MustCompile(`"PowerConsumedWatts"\s*:\s*null|"PowerWatts"\s*:\s*\{[^}]*"Reading"\s*:\s*null`)
	// otherSensor saves fetching most of a BMC's hundreds of sensors.
	otherSensor = regexp.MustCompile(`(?i)temp|fan|volt`)
	// likelySensor puts a sensor first in a list to choose from.
	likelySensor = regexp.MustCompile(`(?i)sys|total`)
)

// wholeOf takes the first of EnvironmentMetrics, Power and Sensors that has a credible reading of the whole chassis.
func (s *survey) wholeOf(ctx context.Context, c *chassis) (gauge, error) {
	// transient is a failure that may be gone at the next reading.
	var transient error
	for _, resource := range []string{c.EnvironmentMetrics.Path, c.Power.Path} {
		body, err := s.fetch(ctx, resource)
		if body == nil {
			transient = cmp.Or(transient, err)
			continue
		}
		power, err := toolout.ParseRedfish(body, "")
		switch {
		case errors.As(err, new(*toolout.SeveralControlsError)):
			return gauge{}, permanentf(`in %s, %w; name one with "sensor"`, resource, err)
		case power.Partial || err != nil && !nullReading.Match(body):
			continue
		case err == nil && toolout.CheckWatts(power.Watts) == nil:
			return gauge{resource: resource}, nil
		}
		transient = cmp.Or(transient, fmt.Errorf("%s: %w", resource, cmp.Or(err, checkPlausible(power.Watts))))
		defer s.forget(resource)
	}
	whole, others, err := s.powerSensors(ctx, c)
	transient = cmp.Or(transient, err)
	switch {
	case len(whole) == 1:
		return gauge{resource: whole[0]}, nil
	case len(whole) > 1:
		return gauge{}, permanentf(`several sensors may give the power of the chassis %s; name one with "sensor": %s`,
			c.name(), baseNames(whole))
	case len(others) > 0:
		choose := fmt.Sprintf(`no sensor is known to cover all of the chassis %s; `+
			`if one does, name it with "sensor": %s`, c.name(), baseNames(others))
		if transient != nil {
			return gauge{}, fmt.Errorf("%w, and %s", transient, choose)
		}
		return gauge{}, permanentError{errors.New(choose)}
	case transient != nil:
		return gauge{}, transient
	}
	return gauge{}, permanentf(`the BMC gives no power for all of the chassis %s in Power, EnvironmentMetrics `+
		`or Sensors; name another with "chassis", or an entry of its Power with "sensor"`, c.name())
}

// powerSensors returns a chassis's sensors of power, and the first failure among those that could not be read.
func (s *survey) powerSensors(ctx context.Context, c *chassis) (whole, others []string, failure error) {
	members, failure := s.members(ctx, c.Sensors.Path)
	for _, member := range members {
		if otherSensor.MatchString(path.Base(member)) {
			continue
		}
		body, err := s.fetch(ctx, member)
		failure = cmp.Or(failure, err)
		switch power, err := toolout.ParseRedfish(body, ""); {
		case err != nil:
		case !power.Partial:
			whole = append(whole, member)
		case likelySensor.MatchString(path.Base(member)):
			others = slices.Insert(others, 0, member)
		default:
			others = append(others, member)
		}
	}
	return whole, others, failure
}

func baseNames(links []string) string {
	var names []string
	for _, link := range links {
		names = append(names, path.Base(link))
	}
	return strings.Join(names, ", ")
}
