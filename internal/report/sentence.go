package report

import (
	"fmt"
	"math"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// wording holds the formats that say that a figure is higher or lower. Their %s stands for the amount.
type wording struct{ higher, lower, noun string }

func wordingOf(r record.Row) wording {
	counted := func(verb, things, noun string) wording {
		return wording{verb + " %s more " + things, verb + " %s fewer " + things, noun}
	}
	noun := strings.ReplaceAll(phrase.Line(r.Metric), "_", " ")
	switch {
	case r.Metric == record.Throughput:
		return counted("serves", "requests", noun)
	case r.Metric == record.Bandwidth:
		return counted("moves", "bytes a second", noun)
	case r.Metric == record.MeanWatts, r.Metric == record.IdleWatts:
		return wording{"draws %s more power", "draws %s less power", "power"}
	case r.Metric == record.Users.MaximumName():
		return counted("carries", "users", "maximum")
	case r.Metric == record.Tiles.MaximumName():
		return counted("carries", "tiles", "maximum")
	case r.Metric == record.Rate.MaximumName():
		return counted("carries", "requests a second", "maximum")
	case record.IsPercentile(r.Metric):
		noun += " latency"
	}
	safe := strings.ReplaceAll(noun, "%", "%%")
	return wording{"has %s higher " + safe, "has %s lower " + safe, noun}
}

// sentenceOf reads like "docker-bridge serves 12% fewer requests than native (9% to 15%)".
func sentenceOf(r record.Row, baseline, candidate string) string {
	w := wordingOf(r)
	var text string
	switch {
	case r.Change == nil && r.Verdict == record.Same:
		text = fmt.Sprintf("%s has the same %s as %s. %s", candidate, w.noun, baseline, phrase.Line(r.Reason))
	case r.Change == nil && (r.Verdict == record.Worse || r.Verdict == record.Better || r.Unsettled && r.Watched):
		text = withoutRatio(r, baseline, candidate)
	case r.Change == nil || r.Low == nil || r.High == nil:
		text = fmt.Sprintf("%s cannot be told from %s in %s. %s", candidate, baseline, w.noun, phrase.Line(r.Reason))
	case r.Verdict == record.Same:
		text = fmt.Sprintf("%s has the same %s as %s (%s).", candidate, w.noun, baseline, intervalOf(r))
	case r.Verdict == record.Inconclusive:
		text = fmt.Sprintf("%s cannot be told from %s in %s (%s). %s",
			candidate, baseline, w.noun, intervalOf(r), phrase.Line(r.Reason))
	default:
		form := w.higher
		if *r.Change < 0 {
			form = w.lower
		}
		least, most := min(math.Abs(*r.Low), math.Abs(*r.High)), max(math.Abs(*r.Low), math.Abs(*r.High))
		change := fmt.Sprintf(form, phrase.Share(*r.Change))
		text = fmt.Sprintf("%s %s than %s (%s to %s).",
			candidate, change, baseline, phrase.Share(least), phrase.Share(most))
	}
	if of := phrase.Of(r.Of); of != "" {
		return of + ": " + text
	}
	return text
}

// withoutRatio reads like "change is worse than main in failure rate: 4% against 0%".
func withoutRatio(r record.Row, baseline, candidate string) string {
	finding := "is " + string(r.Verdict)
	if r.Verdict == record.Inconclusive {
		finding = "may be worse"
	}
	return fmt.Sprintf("%s %s than %s in %s: %s against %s.",
		candidate, finding, baseline, wordingOf(r).noun, amountIn(r, r.Candidate), amountIn(r, r.Baseline))
}

// amountIn formats one of a row's means.
func amountIn(r record.Row, mean float64) string {
	if r.Metric == record.FailureRate {
		return phrase.Number(100*mean) + "%"
	}
	return phrase.Amount(mean, r.Unit)
}

// intervalOf is empty for a row without one.
func intervalOf(r record.Row) string {
	if r.Low == nil || r.High == nil {
		return ""
	}
	return phrase.Change(*r.Low) + " to " + phrase.Change(*r.High)
}
