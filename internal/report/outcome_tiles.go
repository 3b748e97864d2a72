package report

import (
	"fmt"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// scoreOf returns nil for a step without a score.
func scoreOf(step record.Step) *float64 {
	if score, ok := phrase.StepScore(step); ok {
		return &score
	}
	return nil
}

// scoreHeadline reads like "app score 2.39 @ 2.4 tiles". Any qualifier follows that, so that it can be quoted whole.
func scoreHeadline(s record.Summary) (string, bool) {
	if s.Search == nil {
		step, _ := highestPass(s)
		text, ok := phrase.Scores(step)
		if len(s.Steps) > 1 {
			text += "; " + stepsPassed(s)
		}
		return text, ok
	}
	most, ok := maximumMetric(s)
	atMaximum := record.Step{Verdict: record.Pass, Load: s.Search.Axis.At(most.Value), Metrics: s.Metrics}
	text, scored := phrase.Scores(atMaximum)
	if !ok || !scored {
		return "", false
	}
	if most.AtLeast {
		text += ", at least"
	}
	return text, true
}

// levelScores lists the score at each of several fixed levels of tiles.
func levelScores(s record.Summary) (finding, bool) {
	best, _ := highestPass(s)
	f := finding{Title: "Highest load that passed", Figure: levelOf(best)}
	for _, step := range s.Steps {
		if scores, ok := phrase.Scores(step); ok {
			f.Reasons = append(f.Reasons, bullet{Sentence: scores})
		}
	}
	return f, s.Search == nil && len(s.Steps) > 1 && len(f.Reasons) > 0
}

// whatBrokeInTile names the workload, the tile and the operation behind a failed step, if its cause lies in a tile.
func whatBrokeInTile(step record.Step) (string, bool) {
	for _, in := range step.Instances {
		if step.Cause == nil || in.Name != step.Cause.Instance || in.Tile == 0 {
			continue
		}
		text := fmt.Sprintf("Step %d failed at %v: %s in tile %d broke first",
			step.Number, step.Load, phrase.Line(in.Workload), in.Tile)
		if step.Cause.Operation != "" {
			text += ", by its operation " + phrase.Line(step.Cause.Operation)
		}
		return text + ".", true
	}
	return "", false
}
