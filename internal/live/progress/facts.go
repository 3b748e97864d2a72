package progress

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// facts is a Status in words. It shares no memory with the run, and what is not known is empty.
type facts struct {
	phase   Phase
	inPhase time.Duration
	left    time.Duration

	turn    string
	step    int // zero outside a step
	load    string
	purpose record.Purpose
	timing  record.Timing
	elapsed time.Duration
	// open is the time so far of a step that lasts whole passes, whose length is not known.
	open       time.Duration
	throughput string
	failures   string
	nearest    string
	pressure   float64 // of the nearest operation: its latency over its limit
}

func factsOf(status Status) facts {
	f := facts{phase: status.Phase, left: status.Left, turn: phrase.Turn(status.Turn)}
	if plan := status.Step; plan != nil {
		f.step = plan.Number
		f.load = phrase.Stage(plan.Name(), plan.Load, plan.Scale)
		if status.Turn.Variant == "" && plan.Variant != "" {
			f.load = phrase.Line(plan.Variant) + ", " + f.load
		}
		f.purpose = plan.Purpose
		f.timing = plan.Timing
		f.elapsed = min(max(status.Elapsed, 0), plan.Timing.Total())
		if f.timing.Passes > 0 {
			f.open = status.Elapsed
		}
	}
	if status.Throughput != nil {
		f.throughput = phrase.Throughput(*status.Throughput)
	}
	if failed := status.Failed; failed.Count > 0 {
		f.failures = phrase.Line(fmt.Sprintf("%s failed, such as %s: %s",
			phrase.Number(float64(failed.Count)), failed.Operation, failed.Example))
	}
	f.nearest, f.pressure, _ = phrase.Nearest(status.Operations)
	return f
}

func (f facts) underLoad() bool {
	return f.step > 0 && (f.phase == Ramping || f.phase == WarmingUp || f.phase == Measuring)
}

// clock reads like "12 s of 25 s".
func (f facts) clock() string {
	if f.open > 0 {
		return phrase.Duration(f.open.Truncate(time.Second))
	}
	return phrase.Duration(f.elapsed.Truncate(time.Second)) + " of " + phrase.Duration(f.timing.Total())
}

// timeLeft reads like "about 2 min left". It is rounded, because the estimate behind it is rough.
func (f facts) timeLeft() string {
	if f.left <= 0 {
		return ""
	}
	unit := 5 * time.Second
	switch {
	case f.left > 5*time.Minute:
		unit = time.Minute
	case f.left > time.Minute:
		unit = 10 * time.Second
	}
	return "about " + phrase.Duration(max(f.left.Round(unit), unit)) + " left"
}

// purposeOf names a search's kinds of step. A fixed load needs no word.
func purposeOf(purpose record.Purpose) string {
	if purpose == record.Fixed {
		return ""
	}
	return string(purpose)
}

// outcome sums up a finished step by its first reason or, if it has none, its figures.
func outcome(step record.Step) string {
	if len(step.Reasons) > 0 {
		return firstReason(step)
	}
	if step.Job != "" {
		return phrase.Headlines(step.Metrics)
	}
	var score, throughput, efficiency string
	if scores, ok := phrase.Scores(step); ok {
		score = scores
	}
	if m, ok := step.Metric(record.ScalingEfficiency); ok {
		efficiency = "scaling efficiency " + phrase.Efficiency(m.Value)
	}
	if perSecond, ok := phrase.StepThroughput(step); ok {
		throughput = phrase.Throughput(perSecond)
	}
	nearest, _, _ := phrase.Nearest(step.Operations)
	return join(", ", score, throughput, efficiency, nearest)
}

// firstReason is one line. If the step has several instances, it says which one broke.
func firstReason(step record.Step) string {
	reason := strings.TrimSuffix(phrase.Lines(step.Reasons[0])[0], "; its output ends:")
	if step.Cause == nil || len(step.Instances) < 2 {
		return reason
	}
	// The cause can lie in another instance than the first reason does, so it gets a sentence of its own.
	if broke := phrase.Line(step.Cause.Instance); !strings.Contains(reason, broke) {
		reason += " " + broke + " broke first."
	}
	return reason
}

func stepName(number int) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprintf("step %d", number)
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
