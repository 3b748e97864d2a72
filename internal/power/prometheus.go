package power

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"tilemark/internal/record"
	"tilemark/internal/study"
)

type seriesKeys struct {
	Metric string            `study:"metric,required"`
	Labels map[string]string `study:"labels"`
	Sum    bool              `study:"sum"`
	Unit   string            `study:"unit,oneof=watts|milliwatts|microwatts|kilowatts|joules|millijoules|microjoules|wh|kwh"`
}

// unit is so many watts or, for an energy, joules.
type unit struct {
	energy bool
	scale  float64
}

var (
	units = map[string]unit{
		"watts": {false, 1}, "milliwatts": {false, 1e-3}, "microwatts": {false, 1e-6}, "kilowatts": {false, 1e3},
		"joules": {true, 1}, "millijoules": {true, 1e-3}, "microjoules": {true, 1e-6}, "wh": {true, 3600}, "kwh": {true, 3.6e6},
	}
	lastWord = regexp.MustCompile(`([a-z]+?)(_total)?$`)
)

func decodePrometheus(at study.Section, keys *common) opener {
	given := struct {
		common
		webKeys
		seriesKeys
	}{common: *keys}
	at.Decode(&given)
	*keys = given.common
	address := given.site(at, "http")
	if address.url.Path == "" {
		address.url.Path = "/metrics"
	}
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		s, err := address.connect()
		if err != nil {
			return nil, err
		}
		return poll(c, &exporter{site: s, seriesKeys: given.seriesKeys}), nil
	}
}

type exporter struct {
	*site
	seriesKeys
	// last has the value of each series at the step's last reading.
	last map[string]float64
	used record.Joules
}

func (e *exporter) read(ctx context.Context) (record.Reading, error) {
	family, err := e.scrape(ctx)
	if err != nil {
		return record.Reading{}, err
	}
	values, err := e.pick(family)
	if err != nil {
		return record.Reading{}, err
	}
	u := e.unitOf(family)
	if len(values) < len(e.last) {
		return record.Reading{}, fmt.Errorf("%s has lost some of its series", e.Metric)
	}
	last := e.last
	e.last = values
	var sum float64
	for _, series := range slices.Sorted(maps.Keys(values)) {
		before, known := last[series]
		switch now := values[series]; {
		case !u.energy:
			sum += now
		case last == nil:
		case !known || now < before:
			return record.Reading{}, errors.New("its counter started again")
		default:
			sum += now - before
		}
	}
	if !u.energy {
		return watts(record.Watts(sum*u.scale), nil)
	}
	e.used += record.Joules(sum * u.scale)
	return record.Reading{Joules: new(e.used)}, nil
}

func (e *exporter) scrape(ctx context.Context) (*dto.MetricFamily, error) {
	header := e.basic()
	header.Set("Accept", "text/plain;version=0.0.4")
	answer, err := e.send(ctx, http.MethodGet, e.url, header, nil)
	if err != nil {
		return nil, err
	}
	if !answer.ok() {
		return nil, answer.refusal(e.url.Path)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(bytes.ReplaceAll(append(answer.body, '\n'), []byte("\r\n"), []byte("\n"))))
	if err != nil {
		return nil, fmt.Errorf("%s is not in Prometheus's text format: %w", e.url.Path, err)
	}
	family, ok := families[e.Metric]
	if !ok {
		known := slices.DeleteFunc(slices.Sorted(maps.Keys(families)), func(name string) bool { return !aboutPower.MatchString(name) })
		if len(known) == 0 {
			return nil, mistakef("%s has no metric %q, nor any other of power", e.url.Path, e.Metric)
		}
		return nil, mistakef("%s has no metric %q%s", e.url.Path, e.Metric, study.Suggest(e.Metric, known))
	}
	return family, nil
}

var aboutPower = regexp.MustCompile(`(?i)watt|joule|power|energy`)

// pick returns the values of the series that have the labels, by all their labels.
func (e *exporter) pick(family *dto.MetricFamily) (map[string]float64, error) {
	values := map[string]float64{}
	for _, m := range family.GetMetric() {
		labels := model.LabelSet{}
		for _, pair := range m.GetLabel() {
			labels[model.LabelName(pair.GetName())] = model.LabelValue(pair.GetValue())
		}
		wanted := true
		for name, value := range e.Labels {
			wanted = wanted && string(labels[model.LabelName(name)]) == value
		}
		if !wanted {
			continue
		}
		if m.Gauge == nil && m.Counter == nil && m.Untyped == nil {
			return nil, mistakef("%s is neither a gauge nor a counter", e.Metric)
		}
		value := m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()
		if math.IsNaN(value) || value < 0 || value > 1e30 {
			return nil, fmt.Errorf("%s is %v, which cannot be right", e.Metric, value)
		}
		values[labels.String()] = value
	}
	switch series := slices.Sorted(maps.Keys(values)); {
	case len(series) == 0:
		return nil, mistakef("no series of %s has those labels", e.Metric)
	case len(series) > 1 && !e.Sum:
		return nil, mistakef(`%s has %d series, such as %s and %s; choose with "labels", or set "sum: true" if none includes another`, e.Metric, len(series), series[0], series[1])
	}
	return values, nil
}

// unitOf goes by the study, then by the end of the metric's name, then by its type.
func (e *exporter) unitOf(family *dto.MetricFamily) unit {
	if u, ok := units[e.Unit]; ok {
		return u
	}
	word := lastWord.FindStringSubmatch(e.Metric)
	counts := family.GetType() == dto.MetricType_COUNTER
	if word != nil {
		if u, ok := units[word[1]]; ok && (u.energy || !counts) {
			return u
		}
	}
	return unit{counts, 1}
}

func (e *exporter) forget() { e.last = nil }

func (e *exporter) logout(context.Context) error { //nolint:unparam // the poller asks for this form
	e.client.CloseIdleConnections()
	return nil
}
