package report

import (
	"cmp"
	"math"
	"strings"

	"tilemark/internal/report/phrase"
)

// barGroup is one figure, in the baseline and each candidate.
type barGroup struct {
	Title string
	Bars  []bar
	// Baseline is where all bars would end if nothing had changed.
	Baseline float64
}

// bar is in per cent of its track. It has no whisker if its Spread is 0.
type bar struct {
	Name, Text, Class    string
	Length, From, Spread float64
}

// bars normalises each headline figure to the baseline. All start from zero, and share a scale unless one would dwarf the rest.
func (c *comparison) bars() (groups []barGroup) {
	const most, usual, farthest = 120, 1.5, 5.0
	for _, rows := range partition(c.chosen(most, true), rowKey) {
		top, first := usual, rows[0]
		for _, r := range rows {
			if r.Change != nil {
				top = max(top, 1+*r.Change, min(farthest, 1+*cmp.Or(r.High, r.Change)))
			}
		}
		along := func(change float64) float64 { return math.Round(1e4*min(1, (1+change)/top)) / 100 }
		g := barGroup{Baseline: along(0), Title: strings.TrimPrefix(phrase.Of(first.Of)+": "+wordingOf(first).noun, ": ") + ", " + phrase.Line(string(first.Better)) + " is better"}
		for i, r := range rows {
			baseline, candidate := c.sides(r)
			if i == 0 || c.candidate != "" {
				g.Bars = append(g.Bars, bar{Name: baseline, Text: phrase.Amount(r.Baseline, r.Unit), Class: "baseline", Length: along(0)})
			}
			b := bar{Name: candidate, Text: phrase.Amount(r.Candidate, r.Unit), Class: string(r.Verdict)}
			if r.Change != nil {
				b.Length, b.Text = along(*r.Change), phrase.Change(*r.Change)+", "+phrase.Line(string(r.Verdict))
			}
			if r.Low != nil && r.High != nil {
				b.From, b.Spread = along(*r.Low), math.Round(100*(along(*r.High)-along(*r.Low)))/100
			}
			g.Bars = append(g.Bars, b)
		}
		groups = append(groups, g)
	}
	return groups
}
