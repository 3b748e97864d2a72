package toolout

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tilemark/internal/record"
)

var (
	redfishMark = regexp.MustCompile(`"(PowerControl|PowerWatts)"\s*:|"#(Power|EnvironmentMetrics|Sensor)\.v\d|"ReadingType"\s*:\s*"Power"`)
	redfishPart = regexp.MustCompile(`(?i)cpu|processor|memory|dimm|gpu|fan|sub-?system|psu|supply|(\b|_)ps\d`)
	redfishAll  = regexp.MustCompile(`(?i)total|sys|chassis|server|platform|node`)
)

// RedfishPower is what a Power, EnvironmentMetrics or Sensor resource says.
type RedfishPower struct {
	Watts record.Watts
	// Average is the BMC's own, or 0.
	Average record.Watts
	// Partial is true for a sensor that is not known to measure the whole chassis.
	Partial bool
}

// ParseRedfish reads one resource.
func ParseRedfish(reply []byte) (RedfishPower, error) {
	if !json.Valid(reply) {
		return RedfishPower{}, errors.New("the reply is not JSON")
	}
	resource := gjson.ParseBytes(reply)
	var power RedfishPower
	now, field := resource.Get("PowerWatts.Reading"), "PowerWatts.Reading"
	switch controls := resource.Get("PowerControl"); {
	case controls.Exists():
		whole := wholeControl(controls.Array())
		resource, now, field = whole, whole.Get("PowerConsumedWatts"), "PowerConsumedWatts for the whole chassis"
		average, _ := number(whole.Get("PowerMetrics.AverageConsumedWatts").String())
		power.Average = record.Watts(average)
	case resource.Get("ReadingType").String() == "Power" || resource.Get("ReadingUnits").String() == "W":
		now, field = resource.Get("Reading"), "Reading"
		name := resource.Get("Id").String() + " " + resource.Get("Name").String()
		power.Partial = isPart(resource, name) || resource.Get("PhysicalContext").String() != "Chassis" && !redfishAll.MatchString(name)
	}
	watts, ok := number(now.String())
	if !ok {
		return RedfishPower{}, fmt.Errorf("%w: the resource has no %s", ErrNoReading, field)
	}
	if state := resource.Get("Status.State").String(); slices.Contains([]string{"Absent", "Disabled", "UnavailableOffline"}, state) {
		return RedfishPower{}, fmt.Errorf("%w: the sensor's state is %s", ErrNoReading, state)
	}
	power.Watts = record.Watts(watts)
	return power, nil
}

// wholeControl picks the entry for the chassis. The others are parts of it, and are never added.
func wholeControl(controls []gjson.Result) gjson.Result {
	controls = slices.DeleteFunc(controls, func(c gjson.Result) bool { return isPart(c, c.Get("Name").String()) })
	if len(controls) == 0 {
		return gjson.Result{}
	}
	return controls[max(0, slices.IndexFunc(controls, func(c gjson.Result) bool { return c.Get("PhysicalContext").String() == "Chassis" }))]
}

func isPart(resource gjson.Result, name string) bool {
	context := resource.Get("PhysicalContext").String()
	return redfishPart.MatchString(name) || !slices.Contains([]string{"", "Chassis", "SystemBoard", "Intake"}, context)
}

func readRedfish(text string) (Output, error) {
	docs, err := documents[json.RawMessage](text)
	if err != nil {
		return Output{}, err
	}
	var replies []snapshot
	var fault error
	var first string
	for _, doc := range docs {
		if doc == nil {
			replies, fault = append(replies, snapshot{}), truncated("one of its replies is broken off")
			continue
		}
		id := strings.TrimSuffix(gjson.GetBytes(*doc, `\@odata\.id`).String(), "/")
		if first == "" {
			first = id
		} else if id != "" && id != first {
			return Output{}, fmt.Errorf("the file holds both %s and %s; give each resource a file of its own", quote(first), quote(id))
		}
		power, err := ParseRedfish(*doc)
		if power.Partial {
			return Output{}, errors.New("this sensor is not known to measure the whole server; save the chassis's Power or EnvironmentMetrics")
		} else if err != nil {
			fault = err
		}
		replies = append(replies, snapshot{power.Watts, power.Average})
	}
	return readReplies(replies, fault)
}
