package power

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/model"

	"tilemark/internal/importer/toolout"
)

// unit is so many watts or, for an energy, joules.
type unit struct {
	// name is the value of the key "unit".
	name   string
	energy bool
	scale  float64
	// spelling matches the ways in which a metric's name ends with it.
	spelling string
}

// units has those with a prefix first, since "kilo_watts" also ends with "watts". Neither "mw" nor "mwh" is here,
// since a name in lower case does not tell milli from mega.
var units = []unit{
	{"kwh", true, 3.6e6, `kilo_?watt_?hours?|kwh`},
	{"wh", true, 3600, `watt_?hours?|wh`},
	{"millijoules", true, 1e-3, `milli_?joules?`},
	{"microjoules", true, 1e-6, `micro_?joules?|uj`},
	{"joules", true, 1, `joules?|watt_?seconds?`},
	{"kilowatts", false, 1e3, `kilo_?watts?|kw`},
	{"milliwatts", false, 1e-3, `milli_?watts?`},
	{"microwatts", false, 1e-6, `micro_?watts?|uw`},
	{"watts", false, 1, `watts?|w`},
}

var (
	// unitEndings has a pattern for each of the units, whose first group is the rest of the name.
	unitEndings = func() (patterns []*regexp.Regexp) {
		for _, u := range units {
			patterns = append(patterns, regexp.MustCompile(`^(|.*[_:.])(`+u.spelling+`)$`))
		}
		return patterns
	}()
	// unitModifier is a word before a unit that makes it another.
	unitModifier = regexp.MustCompile(
		`(^|_)(pico|nano|micro|milli|centi|deci|deca|hecto|kilo|mega|giga|[kmu]|` +
			`(ten|hundred|thousand)ths?(_of)?|per|x?10+)_$`)
	// estimator is in the names of exporters that read RAPL or GPUs, whatever they call the figure.
	estimator = regexp.MustCompile(`(?i)rapl|^(scaph|kepler|dcgm|nvidia|nvml|rocm|amd|pcm)_|package|container|process`)
	// placeLabels say where a server is, and nothing of what is measured in it.
	placeLabels = []model.LabelName{
		"instance",
		"job",
		"host",
		"hostname",
		"node",
		"server",
		"target",
		"cluster",
		"rack",
	}
)

// unitOf goes by the study, or else by the end of the metric's name. It never guesses.
func (e *exporter) unitOf(family *dto.MetricFamily) (unit, error) {
	var names []string
	for _, u := range units {
		if u.name == e.Unit {
			return u, nil
		}
		names = append(names, u.name)
	}
	name, total := strings.CutSuffix(strings.ToLower(e.Metric), "_total")
	counts := family.GetType() == dto.MetricType_COUNTER || total && family.GetType() != dto.MetricType_GAUGE
	for i, u := range units {
		match := unitEndings[i].FindStringSubmatch(name)
		if match == nil || unitModifier.MatchString(match[1]) {
			continue
		}
		if counts && !u.energy {
			return unit{}, permanentf(
				`%s is a counter, but its name ends with a unit of power; set "unit" to one of %s`,
				e.Metric, strings.Join(names, ", "))
		}
		return u, nil
	}
	return unit{}, permanentf(`the name %s does not end with its unit; set "unit" to one of %s`,
		e.Metric, strings.Join(names, ", "))
}

// checkCoverage keeps series that seem to be of a part from passing for the server, which is the default.
func (e *exporter) checkCoverage(picked []model.LabelSet) error {
	if e.coversStated {
		return nil
	}
	for _, labels := range picked {
		words := []string{e.Metric}
		for _, name := range slices.Sorted(maps.Keys(labels)) {
			if !slices.Contains(placeLabels, name) {
				words = append(words, string(name), string(labels[name]))
			}
		}
		for _, word := range words {
			oneSupply := toolout.NamesSupply(word) && len(picked) == 1
			if oneSupply || toolout.NamesPart(word) || estimator.MatchString(word) {
				return permanentf(`%q suggests that %s is the power of a part, and not of the whole server; `+
					`set "covers" to cpu, storage or server`, word, e.Metric)
			}
		}
	}
	return nil
}
