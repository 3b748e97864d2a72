package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

func outcomeOf(s record.Summary) outcome {
	o := buildOutcome(s)
	if simulated(s) {
		o.Headline += " (simulated)"
	}
	return o
}

// regressed opens the report of a run that met its limits, and whose gate fails but does not decide its exit code.
const regressed record.Verdict = "regression"

const regressedReason = "The limits were met, but the gate fails. Only with --gate does that decide the exit code."

// verdictOf returns the verdict that a report opens with. It is never a pass above a gate that fails.
func verdictOf(s record.Summary) record.Verdict {
	switch {
	case s.Gate == nil:
		return s.Verdict
	case s.Gated:
		return s.Gate.Verdict
	case s.Verdict == record.Pass && s.Gate.Verdict == record.Fail:
		return regressed
	}
	return s.Verdict
}

func buildOutcome(s record.Summary) outcome {
	o := outcome{
		Name:       cmp.Or(phrase.Line(s.Name), "unnamed run"),
		Verdict:    cmp.Or(phrase.Line(string(verdictOf(s))), string(record.NotJudged)),
		Headline:   headline(s),
		Range:      rangeSentence(s),
		Incomplete: !s.Complete,
		Reasons:    reasonsOf(s.Reasons),
	}
	if verdictOf(s) == regressed {
		o.Reasons = append(o.Reasons, bullet{Sentence: regressedReason})
	}
	if byMetrics(s) {
		o = metricsOutcome(s, o)
		if s.Curve != nil {
			o.Findings = append(o.Findings, finding{
				Title:  "Loads",
				Figure: curveHeadline(*s.Curve),
				Detail: "The first variant found it, and every variant ran at the same loads.",
			})
		}
		o.Findings = append(o.Findings, powerFindings(s)...)
		return o
	}
	if score, ok := scoreHeadline(s); ok {
		o.Headline, o.KeepCase = score, true
	}
	o.Findings = changeFindings(s)
	if f, ok := levelScores(s); ok {
		o.Findings = append(o.Findings, f)
	}
	if figure, ok := maximum(s); ok {
		f := finding{Title: "Maximum", Figure: figure}
		if step, ok := s.Step(s.Search.MaximumStep); ok {
			f.Detail = fmt.Sprintf("Confirmed in step %d%s.", step.Number, figuresOf(step, runRateUnit(s)))
		}
		o.Findings = append(o.Findings, f)
	}
	if step, ok := lowestMiss(s); ok {
		f := finding{Title: "Lowest load that did not pass", Figure: levelOf(step), Detail: whatBroke(step)}
		if step.Scale.Size() > 0 {
			f.Title = "Smallest size that did not pass"
		} else if len(step.Path) > 1 {
			f.Title = "Did not pass"
			f.Figure = fmt.Sprintf("the path from %v to %v", step.Path.Trough(), step.Load)
		}
		// The run's own reasons often repeat the step's.
		f.Reasons = reasonsOf(slices.DeleteFunc(slices.Clone(step.Reasons), func(r string) bool {
			return slices.ContainsFunc(s.Reasons, func(own string) bool { return strings.Contains(own, r) })
		}))
		if step.Bottleneck != nil {
			f.Detail += " " + phrase.Line(step.Bottleneck.Sentence)
		}
		o.Findings = append(o.Findings, f)
	}
	o.Findings = append(o.Findings, powerFindings(s)...)
	return o
}

func headline(s record.Summary) string {
	if figure, ok := maximum(s); ok {
		return "maximum " + figure
	}
	if s.Curve != nil {
		return curveHeadline(*s.Curve)
	}
	if text, ok := changeHeadline(s); ok {
		return text
	}
	p := runRateUnit(s)
	if sizes := scalingOf(s); len(sizes) > 0 {
		return sizes.headline(p)
	}
	switch {
	case s.Search != nil:
		return "no confirmed maximum"
	case len(s.Steps) == 0 && len(s.Metrics) > 0:
		return english.Plural(len(s.Metrics), "figure", "")
	case len(s.Steps) == 0:
		return "no step finished"
	case len(s.Steps) == 1 && tiled(s.Steps[0]):
		return "no score at " + levelOf(s.Steps[0])
	case len(s.Steps) == 1:
		step := s.Steps[0]
		perSecond, ok := phrase.StepThroughput(step)
		if !ok {
			return fmt.Sprint(step.Load)
		}
		if len(step.Path) > 1 {
			return fmt.Sprintf("%s on average, over a path from %v to %v",
				p.words(perSecond), step.Path.Trough(), step.Load)
		}
		return fmt.Sprintf("%s at %v", p.words(perSecond), step.Load)
	}
	return stepsPassed(s)
}

func stepsPassed(s record.Summary) string {
	passed := 0
	for _, step := range s.Steps {
		if step.Verdict == record.Pass {
			passed++
		}
	}
	return fmt.Sprintf("%d of %d steps passed", passed, len(s.Steps))
}

func maximumMetric(s record.Summary) (record.Metric, bool) {
	for _, m := range s.Metrics {
		if s.Search != nil && m.Name == s.Search.Axis.MaximumName() {
			return m, true
		}
	}
	return record.Metric{}, false
}

// maximum reads like "6,250 users" or "at least 6,250 users".
func maximum(s record.Summary) (string, bool) {
	m, ok := maximumMetric(s)
	if !ok {
		return "", false
	}
	figure := s.Search.Axis.At(m.Value).String()
	if m.AtLeast {
		figure = "at least " + figure
	}
	return figure, true
}

func figuresOf(step record.Step, p rateUnit) (text string) {
	if perSecond, ok := phrase.StepThroughput(step); ok {
		text = " at " + p.words(perSecond)
	}
	if cost, ok := step.Metric(record.CPUPerOperation); ok {
		text += fmt.Sprintf(", with %s of CPU for each operation", phrase.Amount(cost.Value, cost.Unit))
	}
	if nearest, pressure, ok := phrase.Nearest(step.Operations); ok {
		text += ". Nearest its limit: " + nearest
		if pressure > 1 && step.Verdict == record.Pass {
			text += ", on too few samples to count as a miss"
		}
	}
	return text
}

func whatBroke(step record.Step) string {
	if step.Verdict != record.Fail {
		return fmt.Sprintf("Step %d was %s, so it says nothing about the platform.",
			step.Number, phrase.Line(string(step.Verdict)))
	}
	if text, ok := whatBrokeInTile(step); ok {
		return text
	}
	if step.Cause == nil || step.Cause.Operation == "" {
		return fmt.Sprintf("Step %d failed.", step.Number)
	}
	name := phrase.Names(step.Operations)(step.Cause.Instance, step.Cause.Operation)
	return fmt.Sprintf("Step %d failed, and %s broke first.", step.Number, name)
}

// reasonsOf makes a bullet of each text. The first line is its sentence, and any further lines are quoted.
func reasonsOf(texts []string) (list bulletList) {
	for _, text := range texts {
		lines := phrase.Lines(text)
		list = append(list, bullet{Sentence: lines[0], Quoted: lines[1:]})
	}
	return list
}
