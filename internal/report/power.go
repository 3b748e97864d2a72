package report

import (
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

var coverages = []record.Coverage{record.CoversServer, record.CoversStorage, record.CoversServerAndStorage, record.CoversCPU}

func coverageWords(covers record.Coverage) string {
	if covers == record.CoversCPU {
		return "processors"
	}
	return phrase.Line(strings.ReplaceAll(string(covers), "-", " "))
}

func wattsWords(w record.Watts) string { return phrase.Amount(float64(w), record.WattsUnit) }

// drawn reads like "412 W (server), 95 W (processors)".
func drawn(p *record.Power) string {
	var parts []string
	for _, covers := range coverages {
		if watts, ok := p.Of(covers); ok {
			parts = append(parts, fmt.Sprintf("%s (%s)", wattsWords(watts), coverageWords(covers)))
		}
	}
	return strings.Join(parts, ", ")
}

func classOf(p *record.Power) string {
	if _, ok := p.Of(record.CoversServerAndStorage); ok {
		return "This is a result with server and storage power."
	} else if _, ok := p.Of(record.CoversServer); ok {
		return "This is a result with server power."
	}
	return "Without the servers' power, this is a result of performance only."
}

// powerFindings gives the power at the step that decided the result, and when idle.
func powerFindings(s record.Summary) (findings []finding) {
	if key := keySteps(s); !byMetrics(s) && len(key) > 0 && key[0].Power != nil {
		step := key[0]
		f := finding{Title: "Power at " + levelOf(step), Figure: drawn(step.Power), Detail: classOf(step.Power)}
		var perKilowatt []string
		for _, m := range step.Metrics {
			if name, ok := strings.CutSuffix(m.Name, record.PerKilowatt); ok {
				name = map[string]string{record.Score: "score ", record.AppScore: "app score "}[name]
				perKilowatt = append(perKilowatt, fmt.Sprintf("%s%s (%s)", name, phrase.Amount(m.Value, m.Unit), coverageWords(m.Of.Covers)))
			}
		}
		if perKilowatt != nil {
			f.Detail += " That is " + strings.Join(perKilowatt, ", ") + "."
		}
		if f.Figure == "" {
			f.Figure = "not known"
		}
		findings = append(findings, f)
		if idle := drawn(s.Steps[len(s.Steps)-1].Idle); idle != "" {
			findings = append(findings, finding{Title: "Idle power", Figure: idle})
		}
	}
	if i := slices.IndexFunc(s.Steps, func(step record.Step) bool { return drawn(step.Power) != "" }); byMetrics(s) && i >= 0 {
		findings = append(findings, finding{Title: "Power", Figure: "metered", Detail: classOf(s.Steps[i].Power)})
	}
	if f, ok := meterSources(s); ok {
		findings = append(findings, f)
	}
	if f, ok := unmetered(s); ok {
		findings = append(findings, f)
	}
	return findings
}

// meterSources says what was read for the figures, with one sentence for all meters that read alike.
func meterSources(s record.Summary) (finding, bool) {
	type reads struct {
		source string
		covers record.Coverage
	}
	var order []reads
	meters, all := map[reads][]string{}, map[string]bool{}
	for _, step := range s.Steps {
		for _, p := range []*record.Power{step.Power, step.Idle} {
			if p == nil {
				continue
			}
			for _, draw := range p.Meters {
				key := reads{draw.Source, draw.Covers}
				if draw.Watts == nil || draw.Source == "" || slices.Contains(meters[key], draw.Meter) {
					continue
				}
				if meters[key] == nil {
					order = append(order, key)
				}
				meters[key], all[draw.Meter] = append(meters[key], draw.Meter), true
			}
		}
	}
	var sentences []string
	for _, key := range order {
		covers, names := coverageWords(key.covers), strings.Join(meters[key], ", ")
		sentences = append(sentences, fmt.Sprintf("For the %s, %s read %s.", covers, names, key.source))
	}
	return finding{Title: "Meters read", Figure: fmt.Sprint(len(all)), Reasons: reasonsOf(sentences)}, len(all) > 0
}

func withoutPower(p *record.Power) (reasons []string) {
	if p != nil {
		for _, sum := range p.Sums {
			if sum.Watts == nil && !slices.Contains(reasons, sum.Reason) {
				reasons = append(reasons, sum.Reason)
			}
		}
	}
	return reasons
}

// unmetered says why some windows have no power.
func unmetered(s record.Summary) (finding, bool) {
	const most = 4
	var windows, lacking int
	var why []string
	for _, step := range s.Steps {
		for _, p := range []*record.Power{step.Power, step.Idle} {
			if p == nil {
				continue
			}
			absent := withoutPower(p)
			windows++
			if len(absent) > 0 {
				lacking++
			}
			for _, reason := range absent {
				if len(why) < most && !slices.Contains(why, reason) {
					why = append(why, reason)
				}
			}
		}
	}
	return finding{Title: "Windows that lack power", Figure: fmt.Sprintf("%d of %d", lacking, windows), Reasons: reasonsOf(why)}, lacking > 0
}

// powerTable has a row for each step with a figure, and for idle. With one step the findings say it all.
func powerTable(s record.Summary) table {
	t := table{Columns: []column{numbers("step"), words("repeat"), numbers("load"), words("verdict"), numbers(runPace(s).unit())}}
	var optional []string
	for _, covers := range coverages {
		t.Columns, optional = append(t.Columns, numbers(coverageWords(covers))), append(optional, coverageWords(covers))
	}
	add := func(p *record.Power, cells ...cell) {
		for _, covers := range coverages {
			if watts, ok := p.Of(covers); ok {
				cells = append(cells, plain(wattsWords(watts)))
			} else {
				cells = append(cells, plain(""))
			}
		}
		if drawn(p) != "" {
			t.add(cells...)
		}
	}
	for _, step := range withoutCurveSearch(s) {
		var throughput string
		if perSecond, ok := phrase.StepThroughput(step); ok {
			throughput = runPace(s).number(perSecond)
		}
		if repeated(s) && step.Purpose != record.Fixed && !slices.ContainsFunc(s.Repeats, func(r record.Repeat) bool { return r.Search != nil && r.Search.MaximumStep == step.Number }) {
			step.Power = nil // of several searches, only the maxima
		}
		add(step.Power, count(int64(step.Number)), plain(turnOf(s, step)), plain(phrase.Stage(step.Name(), step.Load, step.Scale)), verdictCell(step.Verdict), plain(throughput))
		add(step.Idle, plain(""), plain(turnOf(s, step)), plain("idle"), plain(""), plain(""))
	}
	t.dropEmpty(append(optional, "repeat", runPace(s).unit())...)
	if len(s.Steps) == 1 && !byMetrics(s) {
		return table{}
	}
	return t
}

// efficiencyName is a chart's name for throughput over watts. It is no metric, since it is also drawn for processors alone.
const efficiencyName = "efficiency"

// powerFigures draws watts and efficiency against load, with a line for each variant.
func powerFigures(s record.Summary) (figures []*figure) {
	for _, covers := range coverages {
		var watts, idle, efficiencies []record.Metric
		for _, step := range withoutCurveSearch(s) {
			of := step.Subject()
			of.Variant, of.Covers = step.Variant, covers
			if w, ok := step.Idle.Of(covers); ok {
				idle = append(idle, record.NewMetric(record.MeanWatts, record.Subject{Variant: step.Variant, Covers: covers}, record.WattsUnit, record.Lower, float64(w)))
			}
			w, ok := step.Power.Of(covers)
			if !ok || step.Amount() == 0 || step.Tenancy != "" || step.Verdict == record.Invalid {
				continue
			}
			watts = append(watts, record.NewMetric(record.MeanWatts, of, record.WattsUnit, record.Lower, float64(w)))
			if perSecond, ok := phrase.StepThroughput(step); ok && step.Verdict == record.Pass {
				efficiencies = append(efficiencies, record.NewMetric(efficiencyName, of, "ops/J", record.Higher, perSecond/float64(w)))
			}
		}
		for _, points := range [][]record.Metric{watts, efficiencies} {
			if !slices.ContainsFunc(points, func(m record.Metric) bool { return place(m) != place(points[0]) }) {
				continue
			}
			what := "Efficiency"
			if points[0].Unit == record.WattsUnit {
				what, points = "Power", append(points, idle...)
			}
			f := metricFigure(s, record.Join(points))
			f.Title = fmt.Sprintf("%s of the %s", what, coverageWords(covers))
			figures = append(figures, f)
		}
	}
	return figures
}

// curveHeadline is that of a run that measured at shares of its maximum.
func curveHeadline(curve record.Curve) string {
	if curve.AtLeast {
		return fmt.Sprintf("a curve from %v, which may be less than the maximum", curve.Maximum)
	}
	return fmt.Sprintf("a curve from the maximum of %v", curve.Maximum)
}
