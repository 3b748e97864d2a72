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
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

type seriesKeys struct {
	Metric    string            `study:"metric,required"`
	Labels    map[string]string `study:"labels"`
	Sum       bool              `study:"sum"`
	AllowZero bool              `study:"allow_zero"`

	Unit string `study:"unit,oneof=watts|milliwatts|microwatts|kilowatts|joules|millijoules|microjoules|wh|kwh"`

	Scale float64 `study:"scale"`
}

func decodePrometheus(at study.Section, keys *common) opener {
	given := struct {
		common
		webKeys
		seriesKeys
	}{common: *keys, seriesKeys: seriesKeys{Scale: 1}}
	at.Decode(&given)
	*keys = given.common
	if given.Scale <= 0 || !finite(given.Scale) {
		at.Key("scale").Faultf("%s must be above 0, such as 0.1 for a metric in tenths of its unit", at.Key("scale"))
	}
	coversStated := at.Key("covers").Exists()
	address := given.site(at, "http")
	if address.url.Path == "" {
		address.url.Path = "/metrics"
	}
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		s, err := address.connect(64 * textfile.MiB)
		if err != nil {
			return nil, err
		}
		return poll(
			c,
			&exporter{site: s, seriesKeys: given.seriesKeys, coversStated: coversStated, every: c.interval()},
		), nil
	}
}

type exporter struct {
	*site
	seriesKeys
	coversStated bool
	every        time.Duration

	// series are those of the latest reading. A sum must keep as many for all of its steps.
	series []string
	unit   unit
	// last has the value of each series of a counter at the step's last reading, which was taken at lastAt.
	last   map[string]float64
	lastAt time.Time
	used   record.Joules
	// decimals is the most digits that any value has had after its point.
	decimals int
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
	e.unit, err = e.unitOf(family)
	if err != nil {
		return record.Reading{}, err
	}
	if len(values) < len(e.series) {
		return record.Reading{}, fmt.Errorf("%s has lost some of its %d series", e.Metric, len(e.series))
	}
	e.series = slices.Sorted(maps.Keys(values))
	if e.unit.energy {
		return e.count(values)
	}
	var sum float64
	for _, series := range e.series {
		if values[series] == 0 && e.needsAll() {
			return record.Reading{}, e.deadSeries(series, "is 0")
		}
		sum += values[series]
	}
	return watts(record.Watts(sum*e.unit.scale*e.Scale), nil)
}

// needsAll reports whether this is a sum in which a series that shows no power has failed.
func (e *exporter) needsAll() bool { return len(e.series) > 1 && !e.AllowZero }

func (e *exporter) deadSeries(series, symptom string) error {
	return fmt.Errorf(`%s%s %s, so the sum may be too low; if it really draws nothing, set "allow_zero: true"`,
		e.Metric, series, symptom)
}

// count adds the energy since the last reading.
func (e *exporter) count(values map[string]float64) (record.Reading, error) {
	last, waited := e.last, time.Since(e.lastAt)
	e.last, e.lastAt = values, time.Now()
	var sum float64
	var still string
	for _, series := range e.series {
		now := values[series]
		_, fraction, _ := strings.Cut(strconv.FormatFloat(now, 'f', -1, 64), ".")
		e.decimals = max(e.decimals, len(fraction))
		switch before, known := last[series]; {
		case last == nil:
		case !known || now < before:
			return record.Reading{}, errors.New("its counter started again")
		case now == before:
			still = series
		default:
			sum += now - before
		}
	}
	if still != "" && sum > 0 && waited >= e.every/2 && e.needsAll() {
		return record.Reading{}, e.deadSeries(still, `stood still for one "every"`)
	}
	joules := e.unit.scale * e.Scale
	e.used += record.Joules(sum * joules)
	resolution := float64(len(e.series)) * math.Pow10(-e.decimals) * joules
	return record.Reading{Joules: new(e.used), Resolution: record.Joules(resolution)}, nil
}

func (e *exporter) origin() origin {
	source := e.Metric + strings.TrimSuffix(e.series[0], "{}")
	if len(e.series) > 1 {
		source = fmt.Sprintf("the sum of %d series of %s", len(e.series), e.Metric)
	}
	source += ", in " + e.unit.name
	if e.Scale != 1 {
		source += fmt.Sprintf(" times %g", e.Scale)
	}
	return origin{source: source, place: fmt.Sprint(endpoint(&e.url), e.url.RequestURI(), e.series)}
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
	families, err := parser.TextToMetricFamilies(
		bytes.NewReader(bytes.ReplaceAll(append(answer.body, '\n'), []byte("\r\n"), []byte("\n"))),
	)
	if err != nil {
		return nil, fmt.Errorf("%s is not in Prometheus's text format: %w", e.url.Path, err)
	}
	family, ok := families[e.Metric]
	if !ok {
		known := slices.DeleteFunc(
			slices.Sorted(maps.Keys(families)),
			func(name string) bool { return !aboutPower.MatchString(name) },
		)
		if len(known) == 0 {
			return nil, permanentf("%s has no metric %q, nor any other of power", e.url.Path, e.Metric)
		}
		return nil, permanentf("%s has no metric %q%s", e.url.Path, e.Metric, study.Suggest(e.Metric, known))
	}
	return family, nil
}

var aboutPower = regexp.MustCompile(`(?i)watt|joule|power|energy`)

// pick returns the values of the series that have the labels, by all their labels.
func (e *exporter) pick(family *dto.MetricFamily) (map[string]float64, error) {
	values := map[string]float64{}
	var picked []model.LabelSet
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
			return nil, permanentf("%s is neither a gauge nor a counter", e.Metric)
		}
		value := m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()
		if math.IsNaN(value) || value < 0 || value > 1e30 {
			return nil, fmt.Errorf("%s is %v, which cannot be right", e.Metric, value)
		}
		values[labels.String()] = value
		picked = append(picked, labels)
	}
	switch series := slices.Sorted(maps.Keys(values)); {
	case len(series) == 0:
		return nil, permanentf("no series of %s has those labels", e.Metric)
	case len(series) > 1 && !e.Sum:
		return nil, permanentf(
			`%s has %d series, such as %s and %s; choose with "labels", or set "sum: true" if none includes another`,
			e.Metric,
			len(series),
			series[0],
			series[1],
		)
	}
	return values, e.checkCoverage(picked)
}

func (e *exporter) forget() { e.last = nil }

func (e *exporter) logout(context.Context) error { //nolint:unparam // the poller asks for this form
	e.client.CloseIdleConnections()
	return nil
}
