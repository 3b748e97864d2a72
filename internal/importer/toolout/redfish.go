package toolout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tilemark/internal/record"
)

var (
	redfishMark = regexp.MustCompile(
		`"(PowerControl|PowerWatts)"\s*:|"#(Power|EnvironmentMetrics|Sensor)\.v\d|"ReadingType"\s*:\s*"Power"`)
	// wholeName has a word for the whole server, and no word that could narrow it.
	wholeName = regexp.MustCompile(
		`(?i)^` + plainWords + `(total|sys|system|chassis|server|platform|node)` + plainWords + `$`)
	// notADraw is in the name of a sensor that gives watts other than those being drawn.
	notADraw = regexp.MustCompile(
		`(?i)limit|cap(\b|_|acity)|budget|peak|max|min(\b|_|imum)|average|avg|allocat|headroom`)
	// serverChassis is the Id that BMCs commonly give the server's own chassis.
	serverChassis = regexp.MustCompile(`(?i)^(1|self|system|chassis|server|system\.embedded\.1)$`)
	// chassisResource is a chassis's own meter, unlike those of its power supplies or of a processor.
	chassisResource = regexp.MustCompile(`(?i)/Chassis/([^/]+)/(Power|EnvironmentMetrics|Sensors/[^/]+)$`)

	// wattsPerUnit has the ReadingUnits of power. The schema's own unit, which a sensor may leave out, is the watt.
	wattsPerUnit = map[string]float64{"": 1, "W": 1, "Watt": 1, "Watts": 1, "watts": 1, "kW": 1e3, "mW": 1e-3}
)

const plainWords = `(total|system|sys|chassis|server|platform|node|board|power|pwr|consumption|consumed|control|` +
	`input|in|usage|reading|watts|[ _.-])*`

// RedfishPower is what a Power, EnvironmentMetrics or Sensor resource says.
type RedfishPower struct {
	Watts record.Watts
	// Average is the BMC's own, or 0.
	Average record.Watts
	// Partial is true for a reading that is not known to be of the whole chassis.
	Partial bool
	// Entry points to the entry of a Power resource that was read, like "#/PowerControl/0".
	Entry string
}

// SeveralControlsError is for a Power resource in which more than one entry could be the whole chassis.
type SeveralControlsError struct{ Names []string }

func (e *SeveralControlsError) Error() string {
	return fmt.Sprintf("the PowerControl entries %s may each be the whole server", strings.Join(e.Names, ", "))
}

// ErrNoSuchControl is for a name that no entry of a Power resource has.
var ErrNoSuchControl = errors.New("no PowerControl entry has that name")

// ParseRedfish reads one resource. Of a Power resource, it reads the entry whose Name or MemberId is control or, if
// that is empty, the entry for the whole chassis.
func ParseRedfish(reply []byte, control string) (RedfishPower, error) {
	if !json.Valid(reply) {
		return RedfishPower{}, errors.New("the reply is not JSON")
	}
	resource := gjson.ParseBytes(reply)
	switch {
	case resource.Get("PowerControl").Exists() || control != "":
		return readControls(resource.Get("PowerControl").Array(), control)
	case resource.Get("ReadingType").String() == "Power" || resource.Get("ReadingUnits").String() == "W":
		return readSensor(resource)
	}
	watts, err := wattsIn(resource, "PowerWatts.Reading")
	sensor := sensorName(resource.Get("PowerWatts.DataSourceUri").String())
	partial := isPart(resource.Get("PowerWatts"), sensor) || notADraw.MatchString(sensor)
	return RedfishPower{Watts: watts, Partial: partial}, err
}

func wattsIn(resource gjson.Result, field string) (record.Watts, error) {
	watts, ok := number(resource.Get(field).String())
	if !ok {
		return 0, fmt.Errorf("%w: the resource has no %s", ErrNoReading, field)
	}
	state := resource.Get("Status.State").String()
	if slices.Contains([]string{"Absent", "Disabled", "UnavailableOffline"}, state) {
		return 0, fmt.Errorf("%w: the sensor's state is %s", ErrNoReading, state)
	}
	return record.Watts(watts), nil
}

func readSensor(sensor gjson.Result) (RedfishPower, error) {
	watts, err := wattsIn(sensor, "Reading")
	if err != nil {
		return RedfishPower{}, err
	}
	unit := sensor.Get("ReadingUnits").String()
	scale, known := wattsPerUnit[unit]
	if !known {
		return RedfishPower{}, fmt.Errorf("%w: the sensor's ReadingUnits is %s, and not W", ErrNoReading, quote(unit))
	}
	id, name := sensor.Get("Id").String(), sensor.Get("Name").String()
	whole := isOfChassis(sensor) || wholeName.MatchString(id) || wholeName.MatchString(name)
	partial := !whole || isPart(sensor, id+" "+name) || notADraw.MatchString(id+" "+name)
	return RedfishPower{Watts: watts * record.Watts(scale), Partial: partial}, nil
}

// sensorName returns the end of a sensor's path, without the Id of its chassis, with which some BMCs start it.
func sensorName(link string) string {
	if match := chassisResource.FindStringSubmatch(link); match != nil {
		return strings.TrimPrefix(path.Base(link), match[1])
	}
	return path.Base(link)
}

// powerControl is an entry of a Power resource.
type powerControl struct {
	gjson.Result
	index int
}

func (c powerControl) name() string { return c.Get("Name").String() }

func (c powerControl) id() string { return cmp.Or(c.Get("MemberId").String(), fmt.Sprint(c.index)) }

// readControls reads one entry. The others are parts of it or other servers, and are never added.
func readControls(entries []gjson.Result, wanted string) (RedfishPower, error) {
	var controls []powerControl
	for i, entry := range entries {
		c := powerControl{entry, i}
		named := strings.EqualFold(c.name(), wanted) || strings.EqualFold(c.id(), wanted)
		if wanted != "" && named || wanted == "" && !isPart(entry, c.name()) {
			controls = append(controls, c)
		}
	}
	controls = preferred(controls, func(c powerControl) bool { return isOfChassis(c.Result) })
	controls = preferred(controls, func(c powerControl) bool { return wholeName.MatchString(c.name()) })
	controls = preferred(controls, func(c powerControl) bool { return c.Get("PowerConsumedWatts").Exists() })
	switch {
	case len(controls) == 0 && wanted != "":
		return RedfishPower{}, ErrNoSuchControl
	case len(controls) == 0:
		return RedfishPower{}, fmt.Errorf(
			"%w: the resource has no PowerConsumedWatts for the whole chassis",
			ErrNoReading,
		)
	case len(controls) > 1:
		several := &SeveralControlsError{}
		for _, c := range controls {
			several.Names = append(several.Names, strings.TrimSuffix(fmt.Sprintf("%s (%s)", c.id(), c.name()), " ()"))
		}
		return RedfishPower{}, several
	}
	c := controls[0]
	watts, err := wattsIn(c.Result, "PowerConsumedWatts")
	average, _ := number(c.Get("PowerMetrics.AverageConsumedWatts").String())
	entry := fmt.Sprintf("#/PowerControl/%d", c.index)
	return RedfishPower{Watts: watts, Average: record.Watts(average), Entry: entry}, err
}

// preferred returns the entries that pass a test, or all if none does.
func preferred(controls []powerControl, test func(powerControl) bool) []powerControl {
	if !slices.ContainsFunc(controls, test) {
		return controls
	}
	return slices.DeleteFunc(controls, func(c powerControl) bool { return !test(c) })
}

func isOfChassis(resource gjson.Result) bool {
	return resource.Get("PhysicalContext").String() == "Chassis"
}

func isPart(resource gjson.Result, name string) bool {
	context := resource.Get("PhysicalContext").String()
	inPart := !slices.Contains([]string{"", "Chassis", "SystemBoard", "Intake"}, context)
	return inPart || NamesPart(name) || NamesSupply(name)
}

func readRedfish(text string) (Output, error) {
	docs, err := documents[json.RawMessage](text)
	if err != nil {
		return Output{}, err
	}
	var replies []snapshot
	var fault error
	var resource, entry string
	var partial bool
	for _, doc := range docs {
		if doc == nil {
			replies = append(replies, snapshot{})
			fault = truncated("one of its replies is broken off")
			continue
		}
		id := strings.TrimSuffix(gjson.GetBytes(*doc, `\@odata\.id`).String(), "/")
		resource = cmp.Or(resource, id)
		if id != "" && id != resource {
			return Output{}, fmt.Errorf("the file holds both %s and %s; give each resource a file of its own",
				quote(resource), quote(id))
		}
		power, err := ParseRedfish(*doc, "")
		if errors.As(err, new(*SeveralControlsError)) {
			return Output{}, fmt.Errorf("%s; keep only the server's entry in the file", printable(err.Error()))
		}
		fault = cmp.Or(err, fault)
		entry = cmp.Or(power.Entry, entry)
		partial = partial || power.Partial
		replies = append(replies, snapshot{power.Watts, power.Average})
	}
	out, err := readReplies(replies, fault)
	if err != nil {
		return Output{}, err
	}
	out.Tool = Redfish // an output that travels in an error is not named by the caller
	if resource != "" {
		out.Settings["resource"] = printable(resource + entry)
	}
	switch match := chassisResource.FindStringSubmatch(resource); {
	case partial:
		return Output{}, &CoverageError{"this sensor", out}
	case resource != "" && (match == nil || !serverChassis.MatchString(match[1])):
		return Output{}, &CoverageError{quote(resource), out}
	}
	return out, nil
}
