package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"tilemark/internal/record"
)

// A candidate may miss its limits more often than a baseline that also missed. That fails the gate if its
// p-value is at most missesFail, and keeps the gate from passing if it is at most missesUnsettled.
const (
	missesFail      = 0.01
	missesUnsettled = 0.2
)

// faults words the rules whose breach is a harm of its own, which no figure shows and no version of the rules excuses.
var faults = map[record.Rule]string{
	record.AuditRule: "lost or corrupted data",
	record.NodeRule:  "lost a node",
	record.InfraRule: "failed an infrastructure operation",
}

// outcomes counts the verdicts of one side at one load.
type outcomes struct {
	judged, missed int
	// narrow counts the misses that were so slight that the same build might pass another time.
	narrow int
	faults map[record.Rule]int
}

// outcomesOf counts a side's verdicts at each fixed load. A search or a run without steps is counted whole,
// since probes are meant to fail.
func outcomesOf(s Side) (levels []record.Subject, at map[record.Subject]outcomes) {
	at = map[record.Subject]outcomes{}
	count := func(step record.Step) {
		level := levelOf(step)
		o, seen := at[level]
		if !seen {
			levels = append(levels, level)
			o.faults = map[record.Rule]int{}
		}
		o.add(step)
		at[level] = o
	}
	for _, step := range fixedSteps(s) {
		count(step)
	}
	if len(levels) > 0 {
		return levels, at
	}
	for _, r := range s.Repeats {
		count(record.Step{RepeatID: r.RepeatID, Verdict: r.Verdict})
	}
	if len(levels) == 0 {
		count(record.Step{Verdict: s.Verdict})
	}
	return levels, at
}

func (o *outcomes) add(step record.Step) {
	if step.Verdict == record.Pass {
		o.judged++
	}
	if step.Verdict != record.Fail {
		return
	}
	o.judged++
	o.missed++
	if missedNarrowly(step) {
		o.narrow++
	}
	if step.Cause != nil {
		for _, rule := range step.Cause.Rules {
			o.faults[rule]++
		}
	}
}

// missedNarrowly reports whether a failed step might pass another time.
// A job's miss is narrow up to the same multiple of its limit as an operation's.
func missedNarrowly(step record.Step) bool {
	const narrowFactor = 1.5
	if step.Cause != nil {
		return step.Cause.Narrow
	}
	return len(step.Limits) > 0 && !slices.ContainsFunc(step.Limits, func(l record.JobLimit) bool {
		return l.Measured == nil || *l.Measured > narrowFactor*l.Limit
	})
}

// addMisses says where the candidate misses its limits, or comes to harm, more often than the baseline.
func (e *evidence) addMisses(base, candidate Side) {
	_, before := outcomesOf(base)
	levels, after := outcomesOf(candidate)
	for _, level := range levels {
		was, is := before[level], after[level]
		if was.judged == 0 && base.Verdict == record.Pass && level == (record.Subject{}) {
			was.judged = 1 // only the candidate lacks steps
		}
		if was.judged == 0 || is.missed == 0 {
			continue
		}
		say := func(what string, baseCount, count int) string {
			others := "none"
			if baseCount > 0 {
				others = fmt.Sprintf("%d of %d", baseCount, was.judged)
			}
			return fmt.Sprintf("%s %s%s in %d of %d repeats, and %s in %s.",
				candidate.Name, what, placeOf(level), count, is.judged, base.Name, others)
		}
		for _, rule := range slices.Sorted(maps.Keys(faults)) {
			e.note(judgeFault(was, is, rule), say(faults[rule], was.faults[rule], is.faults[rule]))
		}
		verdict := record.Invalid
		if !rulesDiffer(base, candidate) {
			verdict = judgeMisses(was, is)
		}
		e.note(verdict, say("missed its limits", was.missed, is.missed))
	}
}

// note keeps a sentence as a reason to fail, or not to pass.
func (e *evidence) note(verdict record.Verdict, sentence string) {
	switch verdict {
	case record.Fail:
		e.misses = append(e.misses, sentence)
	case record.Invalid:
		e.gaps = append(e.gaps, sentence)
	default:
	}
}

// judgeMisses compares the misses of a candidate that missed at least once with the baseline's.
// It allows for a build near its limit, which misses narrowly now and then, as may an equal one.
func judgeMisses(was, is outcomes) record.Verdict {
	chance := fisher(was.missed, was.judged, is.missed, is.judged)
	always, widely := is.missed == is.judged, is.missed > is.narrow
	baseNearLimit := was.missed == was.narrow && was.missed < was.judged
	switch {
	case chance <= missesFail, was.missed == 0 && (always || widely):
		return record.Fail
	case chance <= missesUnsettled, was.missed == 0, baseNearLimit && widely:
		return record.Invalid
	}
	return record.Pass
}

// judgeFault never passes a candidate that had a fault more often than the baseline.
func judgeFault(was, is outcomes, rule record.Rule) record.Verdict {
	before, after := was.faults[rule], is.faults[rule]
	switch {
	case after*was.judged <= before*is.judged:
		return record.Pass
	case before == 0, fisher(before, was.judged, after, is.judged) <= missesFail:
		return record.Fail
	}
	return record.Invalid
}

// fisher is Fisher's exact test, on one side: the chance that so many of all the misses, or more,
// fall to the candidate if the two are equal.
func fisher(baseMissed, baseRepeats, missed, repeats int) (chance float64) {
	choose := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	all := baseMissed + missed
	for k := missed; k <= min(all, repeats); k++ {
		chance += math.Exp(choose(repeats, k) + choose(baseRepeats, all-k) - choose(baseRepeats+repeats, all))
	}
	return chance
}

// placeOf reads like " in docker at 100 users". It is empty for a whole run.
func placeOf(level record.Subject) (place string) {
	if level.Variant != "" {
		place = " in " + level.Variant
	}
	if level.Load().Amount() > 0 {
		place += fmt.Sprint(" at ", level.Load())
	} else if level.Job != "" {
		place += " at " + record.JobAt(level.Job, level.Point)
	}
	return place
}
