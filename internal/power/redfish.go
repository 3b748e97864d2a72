package power

import (
	"context"
	"fmt"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

func decodeRedfish(at study.Section, keys *common) opener {
	given := struct {
		common
		webKeys
		Chassis string `study:"chassis"`
		Sensor  string `study:"sensor"`
	}{common: *keys}
	at.Decode(&given)
	*keys = given.common
	if given.Covers == record.CoversCPU && given.Chassis == "" && given.Sensor == "" {
		at.Key("covers").Faultf(
			`a BMC tells the power of the whole server; name the processors' "sensor", or remove this key`)
	}
	address := given.site(at, "https")
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		s, err := address.connect(4 * textfile.MiB)
		if err != nil {
			return nil, err
		}
		b := &bmc{site: s}
		wanted := survey{browser: newBrowser(b), covers: c.Covers, chassis: given.Chassis, sensor: given.Sensor}
		return poll(c, &redfish{bmc: b, survey: wanted}), nil
	}
}

// redfish reads one resource of one chassis, so that nothing can be counted twice.
type redfish struct {
	*bmc
	survey survey
	gauge  gauge
	// entry is the part of a Power resource that was last read.
	entry string
}

// gauge is where a BMC gives some watts.
type gauge struct {
	resource string
	// control is the name that the study gives for an entry of a Power resource.
	control string
}

func (r *redfish) read(ctx context.Context) (record.Reading, error) {
	if r.gauge.resource == "" {
		found, err := r.survey.find(ctx)
		if err != nil {
			return record.Reading{}, err
		}
		r.gauge = found
	}
	answer, err := r.get(ctx, r.gauge.resource)
	if err != nil {
		return record.Reading{}, err
	}
	if !answer.ok() {
		return record.Reading{}, answer.refusal(r.gauge.resource)
	}
	power, err := toolout.ParseRedfish(answer.body, r.gauge.control)
	if err != nil {
		return record.Reading{}, fmt.Errorf("%s: %w", r.gauge.resource, err)
	}
	r.entry = power.Entry
	return watts(power.Watts, nil)
}

func (r *redfish) origin() origin {
	return origin{source: pathOf(r.gauge.resource) + r.entry, place: endpoint(&r.url)}
}
