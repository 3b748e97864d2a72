package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// comparisonSection sets each figure against the baseline's. Of many, the short form keeps the decisive ones.
func comparisonSection(in *input) section {
	const few = 20
	c := in.comparison
	if c == nil {
		return section{}
	}
	decisiveOnly := in.form == short && len(c.rows) > few && slices.ContainsFunc(c.rows, decisive)
	return newSection("Against "+c.baseline, compact, c.table(in.form.limits().metrics, decisiveOnly))
}

func differencesSection(in *input) section {
	if in.comparison == nil {
		return section{}
	}
	return newSection("What differed", compact, in.comparison.differencesTable(in.form.limits().differences))
}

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
	return &comparison{
		baseline:    phrase.Line(s.Variants[0].Name),
		rows:        s.Comparisons,
		gate:        *s.Gate,
		differences: s.Differences,
	}
}

func (p Pair) comparison() *comparison {
	return &comparison{phrase.Line(p.Baseline), phrase.Line(p.Candidate), p.Rows, p.Gate, p.Differences}
}

func (p Pair) outcome() outcome {
	headlines := map[record.Verdict]string{
		record.Pass:    "no regression",
		record.Fail:    "a regression",
		record.Invalid: "not conclusive",
	}
	return outcome{
		Name:     phrase.Line(p.Candidate + " against " + p.Baseline),
		Verdict:  string(p.Gate.Verdict),
		Headline: headlines[p.Gate.Verdict],
		Reasons:  reasonsOf(p.Gate.Reasons),
	}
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

// decisive reports whether a row is a headline, or else stops the gate.
func decisive(r record.Row) bool { return r.Headline || stopsGate(r) }

func stopsGate(r record.Row) bool { return r.Regression || r.Unsettled }

// rank is lowest for the rows that a reader most needs to see.
func rank(r record.Row) int {
	verdicts := []record.Finding{record.Worse, record.Better, record.Inconclusive, record.Same}
	byVerdict := slices.Index(verdicts, r.Verdict)
	switch {
	case r.Regression && (r.Headline || r.Metric == record.FailureRate):
		return 0
	case r.Regression:
		return 1
	case r.Unsettled && r.Watched:
		return 2
	case r.Headline:
		return 10 + byVerdict
	}
	return 20 + byVerdict
}

func byRank(a, b record.Row) int { return cmp.Compare(rank(a), rank(b)) }

// topRows returns the rows of the lowest rank, up to most of them, in their original order.
func (c *comparison) topRows(most int, decisiveOnly bool) (rows []record.Row) {
	var places []int
	for i, r := range c.rows {
		if decisive(r) || !decisiveOnly {
			places = append(places, i)
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return byRank(c.rows[a], c.rows[b]) })
	for _, i := range slices.Sorted(slices.Values(places[:min(len(places), most)])) {
		rows = append(rows, c.rows[i])
	}
	return rows
}

// sentences describes the figures that stop the gate, and the headline figures.
// If there are many headline figures, it leaves out those that do not differ.
func (c *comparison) sentences() (all bulletList) {
	const few, most = 6, 12
	headlines, told := 0, 0
	counts := map[record.Finding]int{}
	for _, r := range c.rows {
		if r.Headline {
			headlines++
			counts[r.Verdict]++
		}
	}
	rows := c.topRows(most, true)
	slices.SortStableFunc(rows, byRank)
	for _, r := range rows {
		if r.Headline && headlines > few && r.Verdict != record.Better && r.Verdict != record.Worse {
			continue
		}
		all = append(all, bullet{Sentence: c.sentence(r)})
		if r.Headline {
			told++
		}
	}
	if told < headlines {
		all = append(all, bullet{Sentence: fmt.Sprintf(
			"Of %d headline comparisons, %d came out worse, %d better, %d the same and %d inconclusive. "+
				"Among equal things, one in twenty differs by chance; the gate allows for that.",
			headlines, counts[record.Worse], counts[record.Better], counts[record.Same], counts[record.Inconclusive])})
	}
	return all
}

func (c *comparison) table(most int, decisiveOnly bool) table {
	t := table{Columns: []column{
		words("of"), words("metric"), words("variant"), numbers("baseline"), numbers("candidate"),
		numbers("change"), numbers("95% interval"), words("verdict"), words("gate"), numbers("needs"),
	}}
	rows := c.topRows(most, decisiveOnly)
	for _, like := range partition(rows, rowKey) {
		for _, r := range like {
			verdict, needs := plain(string(r.Verdict)).alarm(r.Verdict == record.Worse), plain("")
			// The gate does not wait for a watched figure that is only noisy.
			if r.RepeatsNeeded > 0 && (!r.Watched || r.Unsettled) {
				needs = count(int64(r.RepeatsNeeded))
			}
			t.add(plain(phrase.Of(r.Of)), plain(r.Metric), plain(r.Of.Variant),
				plain(amountIn(r, r.Baseline)), plain(amountIn(r, r.Candidate)),
				optional(r.Change, phrase.Change), plain(intervalOf(r)), verdict, gateCell(r), needs)
			t.Footnote += footnoteOf(r, t.Footnote)
		}
	}
	t.dropEmpty("of", "variant", "gate", "needs")
	if t.column("needs") >= 0 {
		t.Footnote += `"Needs" is the repeats a side that would probably settle it. `
	}
	if slices.ContainsFunc(rows, func(r record.Row) bool { return r.Change != nil && r.BaselineRepeats > 1 }) {
		t.Footnote += "A row with a change gives geometric means. "
	}
	if len(rows) < len(c.rows) {
		t.Footnote += fmt.Sprintf("The CSV and JSON reports have all %d rows.", len(c.rows))
	}
	return t
}

// gateCell says what a row does to the gate.
func gateCell(r record.Row) cell {
	switch {
	case r.Regression:
		return plain("fails").alarm(true)
	case r.Unsettled:
		return plain("open")
	}
	return plain("")
}

// footnoteOf returns a row's reason, unless the table or its footnote already says as much.
func footnoteOf(r record.Row, footnote string) string {
	reason := phrase.Line(r.Reason)
	switch {
	case r.RepeatsNeeded > 0 && r.Low != nil, strings.Contains(footnote, reason), r.Watched && !stopsGate(r):
		return ""
	case r.Metric == record.FailureRate:
		return fmt.Sprintf("%s: %s ", phrase.Line(cmp.Or(r.Of.Operation, "All operations")), reason)
	}
	return fmt.Sprintf("%s: %s ", phrase.Line(r.Metric), reason)
}

// rowKey is the same for the rows of one figure in several variants.
func rowKey(r record.Row) record.Key {
	r.Of.Variant = ""
	return record.Key{Name: r.Metric, Of: r.Of}
}

func (c *comparison) differencesTable(most int) table {
	t := table{Columns: []column{
		words("variant"), words("what"), words("baseline"), words("candidate"), words("asked for"),
	}}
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

// gateFinding states the gate's verdict in the report of a run, whose own verdict may differ.
func gateFinding(gate record.Gate) finding {
	figures := map[record.Verdict]string{record.Pass: "passes", record.Fail: "fails", record.Invalid: "cannot tell"}
	return finding{
		Title: "Gate at a margin of " + phrase.Share(gate.Margin), Figure: figures[gate.Verdict],
		Reasons: reasonsOf(gate.Reasons),
	}
}
