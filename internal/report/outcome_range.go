package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// rangeSentence says where another run would probably land. It is empty for a run without a range,
// and for one of several variants, whose comparison has intervals of its own.
func rangeSentence(s record.Summary) string {
	i := slices.IndexFunc(s.Metrics, func(m record.Metric) bool { return strings.HasPrefix(m.Name, "max_") })
	if i < 0 || len(s.VariantNames()) > 1 {
		return ""
	}
	maximum := s.Metrics[i]
	low, high, ok := maximum.Ends()
	if !ok {
		return ""
	}
	round := func(value float64) float64 { return value }
	if maximum.Unit != record.Tiles.Unit() && high > low {
		// Digits that are much finer than the range would only seem exact.
		digit := math.Pow(10, math.Floor(math.Log10((high-low)/4)))
		round = func(value float64) float64 { return math.Round(value/digit) * digit }
	}
	text := fmt.Sprintf("Another run here would probably find about %s (%s to %s)",
		phrase.Amount(round(maximum.Value), maximum.Unit), phrase.Number(round(low)), phrase.Number(round(high)))
	return text + scoreRange(s.Metrics) + "; " + variationClause(s) + "."
}

// scoreRange reads like ", with an app score of 2.19 to 2.59". A full score takes the place of the app score.
func scoreRange(metrics []record.Metric) string {
	for _, score := range []struct{ name, words string }{{record.Score, "a score"}, {record.AppScore, "an app score"}} {
		for _, m := range metrics {
			if low, high, ok := m.Ends(); ok && m.Name == score.name {
				return fmt.Sprintf(", with %s of %s to %s", score.words, phrase.Score(low), phrase.Score(high))
			}
		}
	}
	return ""
}

// variationClause gives the most that the speed varied in any of a run's searches.
func variationClause(s record.Summary) string {
	searches := []*record.Search{s.Search}
	if s.Curve != nil {
		searches = append(searches, &s.Curve.Search)
	}
	for _, repeat := range s.Repeats {
		searches = append(searches, repeat.Search)
	}
	var most *record.Search
	for _, search := range searches {
		if search != nil && search.Variation != nil && (most == nil || *search.Variation > *most.Variation) {
			most = search
		}
	}
	if most == nil {
		return "the steps do not show how steady this machine is, so runs may differ by more"
	}
	text := "this machine's speed varied by " + phrase.Percent(*most.Variation)
	if *most.Variation < 0.01 {
		text = "its steps showed no change in this machine's speed"
	}
	switch {
	case len(s.Repeats) > 1:
		text += " within a search"
	case most.Readings < 3:
		text += ", on few readings" // which is why the range may be far wider than that
	}
	return text
}

// rangeOf reads like "7,340 to 8,790", and is empty for a figure without a range.
func rangeOf(m record.Metric) string {
	low, high, ok := m.Ends()
	if !ok {
		return ""
	}
	return phrase.Number(low) + " to " + phrase.Number(high)
}
