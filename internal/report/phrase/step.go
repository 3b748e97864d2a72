package phrase

import (
	"fmt"
	"strings"

	"tilemark/internal/record"
)

// Level reads like "6,400 users" or, in a study that varies the size, "4 CPUs, 40 users".
func Level(load record.Load, scale record.Scale) string {
	if scale.Size() == 0 {
		return load.String()
	}
	return fmt.Sprintf("%v, %v", scale, load)
}

// Stage names a step. One with a name, which is its job or its tenancy, reads like "redis", "web-get, 2 instances"
// or "together". Any other reads as Level gives it.
func Stage(name string, load record.Load, scale record.Scale) string {
	switch {
	case name == "":
		return Level(load, scale)
	case scale.Size() == 0:
		return Line(name)
	}
	return fmt.Sprintf("%s, %v", Line(name), scale)
}

// Turn reads like "docker, repeat 2". It is empty for the zero turn.
func Turn(t record.RepeatID) string {
	if t.Repeat == 0 {
		return Line(t.Variant)
	}
	return strings.TrimPrefix(fmt.Sprintf("%s, repeat %d", Line(t.Variant), t.Repeat), ", ")
}

// Score gives the two decimals to which every score is stated.
func Score(value float64) string { return fmt.Sprintf("%.2f", value) }

// AppScore reads like "app score 2.39 @ 2.4 tiles".
func AppScore(value float64, at record.Load) string {
	return fmt.Sprintf("app score %s @ %v", Score(value), at)
}

// Scores reads like "score 2.10 @ 2.4 tiles (app score 2.39, infra score 0.94)", or as AppScore
// does without a full score. Only a step that passed has any.
func Scores(step record.Step) (string, bool) {
	app, found := StepScore(step)
	if full, ok := step.Metric(record.Score); ok && found {
		infra, _ := step.Metric(record.InfraScore)
		return fmt.Sprintf("score %s @ %v (app score %s, infra score %s)",
			Score(full.Value), step.Load, Score(app), Score(infra.Value)), true
	}
	return AppScore(app, step.Load), found
}

// StepScore returns a step's app score. Only a step that passed has one.
func StepScore(step record.Step) (score float64, found bool) {
	m, found := step.Metric(record.AppScore)
	return m.Value, found && step.Verdict == record.Pass
}

// Efficiency gives a scaling efficiency in whole per cent. Unlike Percent, it rounds a ratio just over 1 to 100%.
func Efficiency(ratio float64) string { return fmt.Sprintf("%.0f%%", 100*ratio) }
