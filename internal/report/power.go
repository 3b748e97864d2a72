package report

import (
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

var coverages = []record.Coverage{
	record.CoversServer, record.CoversStorage, record.CoversServerAndStorage, record.CoversCPU,
}

func coverageWords(covers record.Coverage) string {
	if covers == record.CoversCPU {
		return "processors"
	}
	return phrase.Line(strings.ReplaceAll(string(covers), "-", " "))
}

func wattsWords(w record.Watts) string { return phrase.Amount(float64(w), record.WattsUnit) }

// powerDraw reads like "412 W (server), 95 W (processors)".
func powerDraw(p *record.Power) string {
	var parts []string
	for _, covers := range coverages {
		if watts, ok := p.Of(covers); ok {
			parts = append(parts, fmt.Sprintf("%s (%s)", wattsWords(watts), coverageWords(covers)))
		}
	}
	return strings.Join(parts, ", ")
}

// powerClass says which class of result the metered power makes this.
func powerClass(p *record.Power) string {
	if _, ok := p.Of(record.CoversServerAndStorage); ok {
		return "This is a result with server and storage power."
	}
	if _, ok := p.Of(record.CoversServer); ok {
		return "This is a result with server power."
	}
	return "Without the servers' power, this is a result of performance only."
}

// powerFindings gives the power at the step that decided the result, and when idle.
func powerFindings(s record.Summary) (findings []finding) {
	if key := keySteps(s); !byMetrics(s) && len(key) > 0 && key[0].Power != nil {
		step := key[0]
		f := finding{Title: "Power at " + levelOf(step), Figure: powerDraw(step.Power), Detail: powerClass(step.Power)}
		var perKilowatt []string
		for _, m := range step.Metrics {
			if name, ok := strings.CutSuffix(m.Name, record.PerKilowatt); ok {
				name = map[string]string{record.Score: "score ", record.AppScore: "app score "}[name]
				amount := phrase.Amount(m.Value, m.Unit)
				perKilowatt = append(perKilowatt, fmt.Sprintf("%s%s (%s)", name, amount, coverageWords(m.Of.Covers)))
			}
		}
		if perKilowatt != nil {
			f.Detail += " That is " + strings.Join(perKilowatt, ", ") + "."
		}
		if f.Figure == "" {
			f.Figure = "not known"
		}
		findings = append(findings, f)
		if idle := powerDraw(s.Steps[len(s.Steps)-1].Idle); idle != "" {
			findings = append(findings, finding{Title: "Idle power", Figure: idle})
		}
	}
	metered := func(step record.Step) bool { return powerDraw(step.Power) != "" }
	if i := slices.IndexFunc(s.Steps, metered); byMetrics(s) && i >= 0 {
		findings = append(findings, finding{Title: "Power", Figure: "metered", Detail: powerClass(s.Steps[i].Power)})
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
				meters[key] = append(meters[key], draw.Meter)
				all[draw.Meter] = true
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

func missingPowerReasons(p *record.Power) (reasons []string) {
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
			absent := missingPowerReasons(p)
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
	f := finding{
		Title:   "Windows that lack power",
		Figure:  fmt.Sprintf("%d of %d", lacking, windows),
		Reasons: reasonsOf(why),
	}
	return f, lacking > 0
}

// powerSection is left out of the short form for repeats at fixed loads, whose metrics already give the power.
func powerSection(in *input) section {
	s := in.summary
	searched := len(s.Repeats) > 0 && s.Repeats[0].Search != nil
	if in.form == short && repeated(s) && !searched && sweepTable(s).empty() {
		return section{}
	}
	return newSection("Power", compact, powerTable(s))
}

func powerChartsSection(in *input) section { return newSection("", gallery, powerFigures(in.summary)) }

// powerTable has a row for each step with a figure, and for idle. With one step the findings say it all.
func powerTable(s record.Summary) table {
	t := table{Columns: []column{
		numbers("step"), words("repeat"), numbers("load"), words("verdict"), numbers(runRateUnit(s).unit()),
	}}
	var optional []string
	for _, covers := range coverages {
		t.Columns = append(t.Columns, numbers(coverageWords(covers)))
		optional = append(optional, coverageWords(covers))
	}
	add := func(p *record.Power, cells ...cell) {
		for _, covers := range coverages {
			if watts, ok := p.Of(covers); ok {
				cells = append(cells, plain(wattsWords(watts)))
			} else {
				cells = append(cells, plain(""))
			}
		}
		if powerDraw(p) != "" {
			t.add(cells...)
		}
	}
	for _, step := range withoutCurveSearch(s) {
		var throughput string
		if perSecond, ok := phrase.StepThroughput(step); ok {
			throughput = runRateUnit(s).number(perSecond)
		}
		isMaximum := slices.ContainsFunc(s.Repeats, func(r record.Repeat) bool {
			return r.Search != nil && r.Search.MaximumStep == step.Number
		})
		if repeated(s) && step.Purpose != record.Fixed && !isMaximum {
			step.Power = nil // Of several searches, only the maxima are shown.
		}
		add(step.Power, count(int64(step.Number)), plain(turnOf(s, step)), plain(levelOf(step)),
			verdictCell(step.Verdict), plain(throughput))
		add(step.Idle, plain(""), plain(turnOf(s, step)), plain("idle"), plain(""), plain(""))
	}
	t.dropEmpty(append(optional, "repeat", runRateUnit(s).unit())...)
	if len(s.Steps) == 1 && !byMetrics(s) {
		return table{}
	}
	return t
}

// efficiencyName is a chart's name for throughput over watts.
// It is not one of the run's metrics, since it is also drawn for processors alone.
const efficiencyName = "efficiency"

// powerFigures draws watts and efficiency against load, with a line for each variant.
func powerFigures(s record.Summary) (figures figureList) {
	for _, covers := range coverages {
		var watts, idle, efficiencies []record.Metric
		for _, step := range withoutCurveSearch(s) {
			of := step.Subject()
			of.Variant, of.Covers = step.Variant, covers
			if w, ok := step.Idle.Of(covers); ok {
				atIdle := record.Subject{Variant: step.Variant, Covers: covers}
				idle = append(idle, wattsMetric(atIdle, w))
			}
			w, ok := step.Power.Of(covers)
			if !ok || step.Amount() == 0 || step.Tenancy != "" || step.Verdict == record.Invalid {
				continue
			}
			watts = append(watts, wattsMetric(of, w))
			if perSecond, ok := phrase.StepThroughput(step); ok && step.Verdict == record.Pass {
				perJoule := record.NewMetric(efficiencyName, of, "ops/J", record.Higher, perSecond/float64(w))
				efficiencies = append(efficiencies, perJoule)
			}
		}
		for _, points := range [][]record.Metric{watts, efficiencies} {
			if !formsCurve(points) {
				continue
			}
			what := "Efficiency"
			if points[0].Unit == record.WattsUnit {
				what = "Power"
				points = append(points, idle...)
			}
			f := metricFigure(s, record.Join(points))
			f.Title = fmt.Sprintf("%s of the %s", what, coverageWords(covers))
			figures = append(figures, f)
		}
	}
	return figures
}

func wattsMetric(of record.Subject, w record.Watts) record.Metric {
	return record.NewMetric(record.MeanWatts, of, record.WattsUnit, record.Lower, float64(w))
}

// curveHeadline returns the headline of a run that measured at shares of its maximum.
func curveHeadline(curve record.Curve) string {
	if curve.AtLeast {
		return fmt.Sprintf("a curve from %v, which may be less than the maximum", curve.Maximum)
	}
	return fmt.Sprintf("a curve from the maximum of %v", curve.Maximum)
}
