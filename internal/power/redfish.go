package power

import (
	"context"
	"fmt"

	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/toolout"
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
	address := given.site(at, "https")
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		s, err := address.connect()
		if err != nil {
			return nil, err
		}
		b := &bmc{site: s}
		return poll(c, &redfish{bmc: b, survey: survey{bmc: b, chassis: given.Chassis, sensor: given.Sensor, seen: map[string][]byte{}}}), nil
	}
}

// redfish reads one resource of one chassis, so that nothing can be counted twice.
type redfish struct {
	*bmc
	survey   survey
	resource string
}

func (r *redfish) read(ctx context.Context) (record.Reading, error) {
	if r.resource == "" {
		var err error
		if r.resource, err = r.survey.find(ctx); err != nil {
			return record.Reading{}, err
		}
	}
	answer, err := r.get(ctx, r.resource)
	if err != nil {
		return record.Reading{}, err
	}
	if !answer.ok() {
		return record.Reading{}, answer.refusal(r.resource)
	}
	power, err := toolout.ParseRedfish(answer.body)
	if err != nil {
		return record.Reading{}, fmt.Errorf("%s: %w", r.resource, err)
	}
	return watts(power.Watts, nil)
}
