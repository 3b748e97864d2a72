package verify

import (
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// judged names the fields of a step that its rules decide. All the others are measurements, which no rules change.
var judged = []string{"verdict", "cause", "labels", "bottleneck", "saturated", "intervals", "pooled", "legs"}

// checkByOtherRules checks a result that another version's rules judged. Its measurements must agree with
// its records as any result's must. Where today's rules conclude otherwise from them, that is no sign of an edit.
func (o *Outcome) checkByOtherRules(stated, drawn record.Summary) error {
	for i, today := range drawn.Steps {
		then := stated.Steps[i]
		if today.Verdict != then.Verdict {
			o.Rejudged = append(o.Rejudged, rejudged(then, today))
		}
		metrics := redrawn(then.Metrics, today.Metrics)
		for n, m := range then.Metrics {
			if !restsOnRules(m) {
				continue
			}
			if value := metrics[n].Value; record.Round(value) != record.Round(m.Value) {
				o.Rejudged = append(o.Rejudged, fmt.Sprintf("Step %d has a %s of %.4g, and today's rules give %.4g.",
					then.Number, m.Name, m.Value, value))
			}
			metrics[n] = m
		}
		drawn.Steps[i].Metrics = metrics
	}
	measured := differences(record.Summary{Steps: stated.Steps}, record.Summary{Steps: drawn.Steps}, judged...)
	o.Disagreements = append(o.Disagreements, measured...)
	if len(o.Rejudged) > 0 {
		return nil // the run's own figures follow from its steps' verdicts
	}

	again, err := copyOf(stated)
	if err != nil {
		return err
	}
	drawRun(&again)
	again.Metrics = redrawn(stated.Metrics, again.Metrics)
	for i := range again.Repeats {
		again.Repeats[i].Metrics = redrawn(stated.Repeats[i].Metrics, again.Repeats[i].Metrics)
	}
	o.Departures = again.Departures
	o.Rejudged = differences(stated, again, "comparisons", "calibration")
	return nil
}

func rejudged(then, today record.Step) string {
	sentence := fmt.Sprintf("Step %d has the verdict %s, and today's rules give %s.",
		then.Number, then.Verdict, today.Verdict)
	if len(today.Reasons) > 0 {
		sentence += " " + today.Reasons[0]
	}
	return sentence
}

// restsOnRules reports whether a step's metric is a conclusion, and not a plain measurement.
func restsOnRules(m record.Metric) bool {
	switch strings.TrimSuffix(m.Name, record.PerKilowatt) {
	case record.Elasticity, record.Recovery, record.Duration, record.Downtime, record.InfraScore, record.Score:
		return true
	}
	return false
}

// redrawn returns the stated metrics, each with the values that were drawn for it.
// It keeps the stated list, since versions of the rules differ in which metrics they give.
func redrawn(stated, drawn []record.Metric) []record.Metric {
	type key struct {
		name string
		of   record.Subject
	}
	byKey := map[key]record.Metric{}
	for _, m := range drawn {
		byKey[key{m.Name, m.Of}] = m
	}
	metrics := slices.Clone(stated)
	for i, m := range metrics {
		if today, found := byKey[key{m.Name, m.Of}]; found {
			metrics[i].Value, metrics[i].Samples, metrics[i].AtLeast = today.Value, today.Samples, today.AtLeast
		}
	}
	return metrics
}
