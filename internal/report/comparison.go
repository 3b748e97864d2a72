package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// comparison is the rows of a run's variants, or of two runs.
type comparison struct {
	baseline string
	// candidate is empty where each row's variant is its candidate.
	candidate   string
	rows        []record.Row
	gate        record.Gate
	differences []record.Difference
}

// comparisonIn returns nil for a run with nothing to compare, or whose variants are only numbers of servers, run once.
func comparisonIn(s record.Summary) *comparison {
	if len(s.Variants) < 2 || s.Gate == nil || s.Variants[0].Servers > 0 && len(s.Repeats) <= len(s.Variants) {
		return nil
	}
	return &comparison{baseline: phrase.Line(s.Variants[0].Name), rows: s.Comparisons, gate: *s.Gate, differences: s.Differences}
}

func (p Pair) comparison() *comparison {
	return &comparison{phrase.Line(p.Baseline), phrase.Line(p.Candidate), p.Rows, p.Gate, p.Differences}
}

func (p Pair) outcome() outcome {
	headline := map[record.Verdict]string{record.Pass: "no regression", record.Fail: "a regression", record.Invalid: "not conclusive"}[p.Gate.Verdict]
	return outcome{Name: phrase.Line(p.Candidate + " against " + p.Baseline), Verdict: string(p.Gate.Verdict), Headline: headline, Reasons: reasonsOf(p.Gate.Reasons)}
}

// sides names a row's baseline and candidate.
func (c *comparison) sides(r record.Row) (baseline, candidate string) {
	variant := phrase.Line(r.Of.Variant)
	switch {
	case c.candidate == "":
		return c.baseline, variant
	case variant == "":
		return c.baseline, c.candidate
	}
	return variant + " in " + c.baseline, variant + " in " + c.candidate
}

func (c *comparison) sentence(r record.Row) string {
	baseline, candidate := c.sides(r)
	return sentenceOf(r, baseline, candidate)
}

func weight(r record.Row) int {
	if r.Regression {
		return 0
	}
	return 1 + slices.Index([]record.Finding{record.Worse, record.Better, record.Inconclusive, record.Same}, r.Verdict)
}

// chosen returns the weightiest rows, headline ones first, in their own order.
func (c *comparison) chosen(most int, headlinesOnly bool) (rows []record.Row) {
	var places []int
	for i, r := range c.rows {
		if r.Headline || !headlinesOnly {
			places = append(places, i)
		}
	}
	rank := func(i int) int {
		if c.rows[i].Headline {
			return weight(c.rows[i])
		}
		return 10 + weight(c.rows[i])
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	for _, i := range slices.Sorted(slices.Values(places[:min(len(places), most)])) {
		rows = append(rows, c.rows[i])
	}
	return rows
}

// sentences speaks of the headline figures, and where there are many, only of those that differ.
func (c *comparison) sentences() (all []reason) {
	const few, most = 6, 12
	rows := c.chosen(len(c.rows), true)
	counts := map[record.Finding]int{}
	for _, r := range rows {
		counts[r.Verdict]++
	}
	for _, r := range c.chosen(most, true) {
		if len(rows) <= few || r.Verdict == record.Better || r.Verdict == record.Worse {
			all = append(all, reason{Sentence: c.sentence(r)})
		}
	}
	if len(all) < len(rows) {
		all = append(all, reason{Sentence: fmt.Sprintf("Of %d headline comparisons, %d came out worse, %d better, %d the same and %d inconclusive. "+
			"Among equal things, one in twenty differs by chance; the gate allows for that.",
			len(rows), counts[record.Worse], counts[record.Better], counts[record.Same], counts[record.Inconclusive])})
	}
	return all
}

func (c *comparison) table(most int, headlinesOnly bool) table {
	t := table{Columns: []column{
		words("of"), words("metric"), words("variant"), numbers("baseline"), numbers("candidate"), numbers("change"), numbers("95% interval"), words("verdict"), numbers("needs"),
	}}
	rows := c.chosen(most, headlinesOnly)
	for _, like := range partition(rows, rowKey) {
		for _, r := range like {
			verdict, needs := plain(string(r.Verdict)).alarm(r.Verdict == record.Worse), plain("")
			if r.RepeatsNeeded > 0 {
				needs = count(int64(r.RepeatsNeeded))
			}
			t.add(plain(phrase.Of(r.Of)), plain(r.Metric), plain(r.Of.Variant), plain(phrase.Amount(r.Baseline, r.Unit)), plain(phrase.Amount(r.Candidate, r.Unit)),
				optional(r.Change, phrase.Change), plain(intervalOf(r)), verdict, needs)
			// What the last column does not already say.
			if reason := phrase.Line(r.Reason); (r.RepeatsNeeded == 0 || r.Low == nil) && !strings.Contains(t.Footnote, reason) {
				t.Footnote += fmt.Sprintf("%s: %s ", phrase.Line(r.Metric), reason)
			}
		}
	}
	if t.dropEmpty("of", "variant", "needs"); t.column("needs") >= 0 {
		t.Footnote += `"Needs" is the repeats a side that would probably settle it. `
	}
	if len(rows) < len(c.rows) {
		t.Footnote += fmt.Sprintf("The CSV and JSON reports have all %d rows.", len(c.rows))
	}
	return t
}

// rowKey is the same for the rows of one figure in several variants.
func rowKey(r record.Row) record.Key {
	r.Of.Variant = ""
	return record.Key{Name: r.Metric, Of: r.Of}
}

func (c *comparison) differencesTable(most int) table {
	t := table{Columns: []column{words("variant"), words("what"), words("baseline"), words("candidate"), words("asked for")}}
	// Hundreds of packages can differ, and must not crowd out the rest.
	all := slices.Clone(c.differences)
	packaged := func(d record.Difference) int { return strings.Count(d.What, "package ") }
	slices.SortStableFunc(all, func(a, b record.Difference) int { return packaged(a) - packaged(b) })
	for _, d := range all[:min(len(all), most)] {
		asked := plain("")
		if d.Varied {
			asked = plain("yes")
		} else if c.candidate == "" {
			asked = plain("no").alarm(true)
			t.Footnote = "Warning: a difference that the study did not ask for may account for some of the change. "
		}
		t.add(plain(d.Variant), plain(d.What), plain(d.Baseline), plain(d.Candidate), asked)
	}
	if len(all) > most {
		t.Footnote += fmt.Sprintf("The JSON report has all %d.", len(all))
	}
	t.dropEmpty("variant", "asked for")
	return t
}

// gateFinding is for a run, whose own verdict is another matter.
func (c *comparison) gateFinding() finding {
	figure := map[record.Verdict]string{record.Pass: "passes", record.Fail: "fails", record.Invalid: "cannot tell"}[c.gate.Verdict]
	return finding{Title: "Gate at a margin of " + phrase.Share(c.gate.Margin), Figure: figure, Reasons: reasonsOf(c.gate.Reasons)}
}
