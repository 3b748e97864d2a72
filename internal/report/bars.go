package report

import (
	"math"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

func barsSection(in *input) section {
	if in.comparison == nil {
		return section{}
	}
	return newSection("As a share of the baseline", wide, barChart{
		Groups: in.comparison.bars(),
		Caption: "Bars start from zero, and the dotted line is the baseline. " +
			"A whisker is the 95% interval of the change.",
	})
}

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

// bars normalises each figure that decides the gate to the baseline.
func (c *comparison) bars() (groups []barGroup) {
	const most = 120
	for _, rows := range partition(c.topRows(most, true), rowKey) {
		first, scale := rows[0], scaleOf(rows)
		title := phrase.Of(first.Of) + ": " + wordingOf(first).noun
		g := barGroup{
			Title:    strings.TrimPrefix(title, ": ") + ", " + phrase.Line(string(first.Better)) + " is better",
			Baseline: scale.along(first.Baseline),
		}
		for i, r := range rows {
			baseline, candidate := c.sides(r)
			if i == 0 || c.candidate != "" {
				g.Bars = append(g.Bars, bar{
					Name: baseline, Text: amountIn(r, r.Baseline), Class: "baseline", Length: scale.along(r.Baseline),
				})
			}
			g.Bars = append(g.Bars, candidateBar(r, candidate, scale))
		}
		groups = append(groups, g)
	}
	return groups
}

func candidateBar(r record.Row, name string, scale barScale) bar {
	b := bar{Name: name, Text: amountIn(r, r.Candidate), Class: string(r.Verdict), Length: scale.along(r.Candidate)}
	if r.Change != nil {
		b.Text = phrase.Change(*r.Change)
	}
	b.Text += ", " + phrase.Line(string(r.Verdict))
	if r.Low != nil && r.High != nil {
		b.From = scale.along(r.Baseline * (1 + *r.Low))
		b.Spread = math.Round(100*(scale.along(r.Baseline*(1+*r.High))-b.From)) / 100
	}
	return b
}

// barScale is the figure at the end of a track. All tracks start from zero.
type barScale float64

// scaleOf puts the baseline at the same place in every group, unless a candidate would not fit.
func scaleOf(rows []record.Row) barScale {
	const usual, farthest = 1.5, 5.0
	var top float64
	for _, r := range rows {
		top = max(top, usual*r.Baseline, r.Candidate)
		if r.High != nil {
			top = max(top, r.Baseline*min(farthest, 1+*r.High))
		}
	}
	return barScale(top)
}

// along returns a figure's place in per cent of the track.
func (top barScale) along(figure float64) float64 {
	if top <= 0 {
		return 0
	}
	return math.Round(1e4*min(1, max(0, figure/float64(top)))) / 100
}
