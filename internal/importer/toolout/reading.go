package toolout

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// reading collects what a parser finds, and makes of it an Output that keeps the package's promises.
type reading struct {
	version string
	trials  []*trial
	notes   []string
}

// mostNotes keeps a file that warns on every line from burying its figures.
const mostNotes = 20

func (r *reading) note(sentence string, args ...any) {
	switch note := fmt.Sprintf(sentence, args...); {
	case len(r.notes) > mostNotes || slices.Contains(r.notes, note):
	case len(r.notes) == mostNotes:
		r.notes = append(r.notes, "Further notes are left out.")
	default:
		r.notes = append(r.notes, note)
	}
}

func (r *reading) noteUnfinished(runs int) {
	if runs == 1 {
		r.note("1 unfinished run is left out.")
	} else if runs > 1 {
		r.note("%d unfinished runs are left out.", runs)
	}
}

func (r *reading) start(name string) *trial {
	t := &trial{name: printable(name), settings: map[string]string{}, details: map[string]string{}}
	r.trials = append(r.trials, t)
	return t
}

// ranWith gives the version behind a trial, since the runs of one file need not share it.
func (r *reading) ranWith(t *trial, version string) {
	t.details["version"] = version
	r.version = cmp.Or(r.version, printable(version))
}

func (r *reading) output() (Output, error) {
	for _, t := range r.trials {
		t.figures = slices.DeleteFunc(t.figures, func(f figure) bool {
			impossible := f.value < 0 || math.IsNaN(f.value) || math.IsInf(f.value, 0) ||
				f.unit == record.Ratio && f.value > 1
			if impossible {
				name := strings.Join(strings.Fields(t.name+" "+f.operation+" "+f.name), " ")
				r.note("The figure %s is left out, since %v cannot be right; the test may have been too short to time.",
					quote(name), f.value)
			}
			return impossible
		})
	}
	r.trials = slices.DeleteFunc(r.trials, func(t *trial) bool { return len(t.figures) == 0 })
	if len(r.trials) == 0 {
		if len(r.notes) > 0 {
			return Output{}, fmt.Errorf("%w. %s", errNoResult, strings.TrimSuffix(strings.Join(r.notes, " "), "."))
		}
		return Output{}, errNoResult
	}
	settings := r.settings()
	r.disambiguate()
	var metrics []record.Metric
	conditions := map[record.Subject]map[string]string{}
	for _, t := range r.trials {
		own := t.loadConditions()
		for _, f := range t.figures {
			of := record.Subject{Instance: t.name, Operation: f.operation}
			m := record.NewMetric(f.name, of, f.unit, f.better, f.value)
			conditions[m.Of] = own
			m.Headline = f.headline
			if f.unit == record.WattsUnit {
				m.Of.Covers = record.CoversServer
			}
			metrics = append(metrics, m)
		}
	}
	return Output{
		Version: r.version, Metrics: record.Join(metrics), Notes: r.notes, Settings: settings, Conditions: conditions,
	}, nil
}

// disambiguate adds to the name of trials that would share a subject the conditions in which they differ.
func (r *reading) disambiguate() {
	for _, rivals := range r.rivals() {
		keys := map[string]bool{}
		for _, t := range rivals {
			for key := range t.settings {
				keys[key] = true
			}
			for key := range t.details {
				keys[key] = true
			}
		}
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			if agree(rivals, key) {
				continue
			}
			for _, t := range rivals {
				if value := t.condition(key); value != "" {
					t.name = printable(t.name + " " + key + "=" + value)
				}
			}
		}
	}
}

// rivals groups the trials that have one name and are linked by the operations that they share.
func (r *reading) rivals() map[record.Subject][]*trial {
	leaders := map[record.Subject]record.Subject{}
	leader := func(t *trial, f figure) record.Subject {
		of := record.Subject{Instance: t.name, Operation: f.operation}
		for next, ok := leaders[of]; ok; next, ok = leaders[of] {
			of = next
		}
		return of
	}
	for _, t := range r.trials {
		for _, f := range t.figures {
			if first, other := leader(t, t.figures[0]), leader(t, f); other != first {
				leaders[other] = first
			}
		}
	}
	groups := map[record.Subject][]*trial{}
	for _, t := range r.trials {
		first := leader(t, t.figures[0])
		groups[first] = append(groups[first], t)
	}
	return groups
}

func agree(trials []*trial, key string) bool {
	return !slices.ContainsFunc(trials, func(t *trial) bool { return t.condition(key) != trials[0].condition(key) })
}

// settings omits what varies within one name, since that becomes part of the subject.
func (r *reading) settings() map[string]string {
	named := map[string][]*trial{}
	for _, t := range r.trials {
		named[t.name] = append(named[t.name], t)
	}
	settings := map[string]string{}
	for key, value := range r.trials[0].settings {
		if value != "" && agree(r.trials, key) {
			settings[key] = printable(value)
		}
	}
	for name, trials := range named {
		for key, value := range trials[0].settings {
			if _, common := settings[key]; !common && value != "" && agree(trials, key) {
				settings[name+"."+key] = printable(value)
			}
		}
	}
	return settings
}
