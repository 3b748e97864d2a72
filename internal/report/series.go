package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// repeated reports whether a run has variants or repeats.
func repeated(s record.Summary) bool { return len(s.Variants) > 0 || len(s.Repeats) > 0 }

// hasJobs reports whether a run's steps are jobs.
func hasJobs(s record.Summary) bool {
	return slices.ContainsFunc(s.Steps, func(step record.Step) bool { return step.Job != "" })
}

// byMetrics reports whether the result of a run is its metrics, and not any one step.
func byMetrics(s record.Summary) bool { return repeated(s) || hasJobs(s) }

// metricsOutcome completes the outcome of a run whose result is its metrics.
func metricsOutcome(s record.Summary, o outcome) outcome {
	var ran []string
	var missing bulletList
	for _, v := range s.Variants {
		if v.LeftOut == "" {
			ran = append(ran, phrase.Line(v.Name))
		} else {
			missing = append(missing, bullet{Sentence: phrase.Line(v.Name + ": " + v.LeftOut)})
		}
	}
	done := len(slices.DeleteFunc(slices.Clone(s.Repeats), func(r record.Repeat) bool { return !r.Complete }))
	o.Headline = english.Plural(done, "repeat", "")
	switch {
	case !repeated(s):
		o.Headline = english.Plural(len(s.Steps), "job", "") + " measured"
	case len(s.Calibration) > 0:
		first := s.Calibration[0]
		o.Headline = fmt.Sprintf("%d repeats resolve a change of %s in %s",
			first.Repeats, phrase.Share(first.Resolves), phrase.Line(first.Metric))
	case len(scaleOutOf(s)) > 1:
		o.Headline = scaleOutOf(s).headline()
	case len(ran) > 1:
		o.Headline = english.WordSeries(ran[1:], "and") + " against " + ran[0]
		o.KeepCase = true
	case len(s.Metrics) > 0 && strings.HasPrefix(s.Metrics[0].Name, "max_"):
		o.Headline = fmt.Sprintf("maximum %s, the mean of %s",
			valueOf(s.Metrics[0]), english.Plural(len(s.Metrics[0].Samples), "repeat", ""))
	}
	o.Findings = append(o.Findings, sweepFindings(s)...)
	if c := comparisonIn(s); c != nil && len(ran) > 1 {
		o.Reasons = append(o.Reasons, c.sentences()...)
		o.Findings = append(o.Findings, gateFinding(c.gate))
	} else if s.Gate != nil && verdictOf(s) != s.Verdict {
		o.Findings = append(o.Findings, gateFinding(*s.Gate))
	}
	if len(missing) > 0 {
		variants := english.Plural(len(missing), "variant", "")
		o.Findings = append(o.Findings, finding{Title: "Left out", Figure: variants, Reasons: missing})
	}
	return o
}

func repeatsSection(in *input) section {
	return newSection("Repeats", compact, repeatsTable(in.summary))
}

// repeatsTable has a row for each variant, which names the repeats that did not pass.
func repeatsTable(s record.Summary) table {
	t := table{Columns: []column{
		words("variant"), numbers("passed"), words("missed the limits"), words("invalid"), words("unfinished"),
	}}
	for _, repeats := range partition(s.Repeats, func(r record.Repeat) string { return r.Variant }) {
		numbered := map[record.Verdict][]string{}
		for _, r := range repeats {
			if !r.Complete {
				r.Verdict = unfinished
			}
			numbered[r.Verdict] = append(numbered[r.Verdict], strconv.Itoa(r.Repeat))
		}
		which := func(verdict record.Verdict) cell {
			if numbered[verdict] == nil {
				return plain("")
			}
			return plain("repeat " + strings.Join(numbered[verdict], ", ")).alarm(true)
		}
		passed := fmt.Sprintf("%d of %d", len(numbered[record.Pass]), len(repeats))
		t.add(plain(repeats[0].Variant), plain(passed), which(record.Fail), which(record.Invalid), which(unfinished))
	}
	t.dropEmpty("variant", "missed the limits", "invalid", "unfinished")
	return t
}

// calibrationSection is in the short form only together with the comparison that it comes from.
func calibrationSection(in *input) section {
	if in.form == short && in.comparison == nil {
		return section{}
	}
	return newSection("Calibration", compact, calibrationTable(in.summary))
}

func calibrationTable(s record.Summary) table {
	t := table{
		Columns: []column{words("of"), words("metric"), numbers("noise"), numbers("repeats"), numbers("resolve")},
		Footnote: "Noise is the standard deviation between repeats. " +
			"So many repeats a side would find the change that they resolve 19 times in 20. " +
			"The last columns give the repeats that each change takes; " +
			"a dash is over 1,000, or finer than the search.",
	}
	for _, c := range s.Calibration {
		row := []cell{
			plain(phrase.Of(c.Of)), plain(c.Metric), plain(phrase.Share(c.Noise)),
			count(int64(c.Repeats)), plain(phrase.Share(c.Resolves)),
		}
		for _, need := range s.Calibration[0].Needs {
			if len(t.Rows) == 0 {
				t.Columns = append(t.Columns, numbers("for "+phrase.Share(need.Change)))
			}
			repeats := plain("")
			known := func(n record.Need) bool { return n.Change == need.Change && n.Repeats > 0 }
			if i := slices.IndexFunc(c.Needs, known); i >= 0 {
				repeats = count(int64(c.Needs[i].Repeats))
			}
			row = append(row, repeats)
		}
		t.add(row...)
	}
	t.dropEmpty("of")
	return t
}
