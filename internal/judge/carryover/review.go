package carryover

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/record"
)

const (
	// sure is the chance at which noise is ruled out as the cause of an effect. It is small, since a run tests
	// many effects, after every round. suspect is the chance at which an effect widens the intervals.
	sure, suspect = 1e-4, 0.005
	// hinted is the chance at which it keeps a run from stopping early.
	hinted = 0.1
	// ownTolerance is by how much turns may move a figure, if they move that of every variant alike.
	ownTolerance = 0.03
	// countedTolerance is by how much two variants may differ in work that was counted, whatever the margin.
	// Idle nodes on two platforms differ by less.
	countedTolerance = 0.015
	// idleDifference is by how much two equal nodes that only idle may be counted to differ.
	idleDifference = 0.004
	// nearLags are those at which work that is put off falls mostly on the others, and so flatters its variant.
	nearLags = 2
	// leastTurns is how many turns it takes to tell an effect from noise.
	leastTurns = 12
	// leastTurnsInStep is how many it takes for a step to know its own error.
	leastTurnsInStep = 6
)

// Finding is what the rounds so far say of turns of one length, at one stage.
type Finding struct {
	// Stage counts a repeat's steps from 0, and Of is the baseline's subject there.
	Stage int
	Of    record.Subject
	Turn  time.Duration
	// Steps are the numbers of the steps in such turns, and Rounds the rounds in which they ran.
	Steps, Rounds []int
	// Cause is empty unless the turns have changed a figure. Reason is then a clause on how.
	Cause  record.EffectKind
	Reason string
	// Busy is that clause for CPU time out of turn, if that is among the causes.
	Busy string
	// Lag is how many turns back the strongest cause lies of those that have a delay.
	Lag int
	// Doubt holds, by variant, by how much the turns may have moved its ratio to the baseline. It is 0 if nothing
	// suggests that they have.
	Doubt map[string]float64
	// Hint is the same for effects that may well be noise. It is reason enough for another round.
	Hint map[string]float64
	// Superseded is true if they have changed a figure, and the latest round has not taken them.
	Superseded bool
}

// Review returns a finding for each stage, and each length of turn that it has had.
func Review(s record.Summary, margin float64) []Finding {
	type trial struct {
		stage int
		turn  time.Duration
	}
	var trials []trial
	steps := map[trial][]record.Step{}
	latest := 0
	for _, step := range s.Steps {
		latest = max(latest, step.Repeat)
		if step.Aborted || step.Turns == nil {
			continue
		}
		t := trial{stage: step.Turns.Stage, turn: step.Turns.Length()}
		if steps[t] == nil {
			trials = append(trials, t)
		}
		steps[t] = append(steps[t], step)
	}
	var findings []Finding
	for _, t := range trials {
		f := assess(steps[t], s.VariantNames(), margin)
		f.Stage, f.Turn = t.stage, t.turn
		f.Superseded = f.Cause != "" && latest > slices.Max(f.Rounds)
		findings = append(findings, f)
	}
	return findings
}

func newFinding(steps []record.Step, baseline string) Finding {
	f := Finding{Of: steps[0].Subject(), Doubt: map[string]float64{}, Hint: map[string]float64{}}
	for _, step := range steps {
		f.Steps = append(f.Steps, step.Number)
		if !slices.Contains(f.Rounds, step.Repeat) {
			f.Rounds = append(f.Rounds, step.Repeat)
		}
		if step.Variant == baseline {
			f.Of = step.Subject()
		}
	}
	return f
}

// assess holds each variant's effects against nothing, and against the baseline's, which is the first.
func assess(steps []record.Step, variants []string, margin float64) Finding {
	f := newFinding(steps, variants[0])
	baseline := pool(steps, variants[0])
	var strongest, strongestLagged float64
	note := func(e pooled, variant string) {
		if size := math.Abs(e.Bias); size > strongest {
			strongest = size
			f.Cause, f.Reason = e.Kind, describe(e.TurnEffect, variant)
		}
		if e.Kind == record.CPUOutOfTurn {
			f.Busy = describe(e.TurnEffect, variant)
		}
		if size := math.Abs(e.Bias); e.Lag > 0 && size > strongestLagged {
			strongestLagged, f.Lag = size, e.Lag
		}
	}
	for _, variant := range variants {
		for _, e := range pool(steps, variant) {
			if math.Abs(e.Bias) > ownTolerance && e.chance() <= sure {
				note(e, variant)
			}
			i := slices.IndexFunc(baseline, e.like)
			if i < 0 {
				continue
			}
			relative := e.minus(baseline[i])
			size, chance := math.Abs(relative.Bias), relative.chance()
			switch {
			case chance <= sure && size > relative.tolerance(margin):
				if math.Abs(e.Bias) >= math.Abs(baseline[i].Bias) {
					note(e, variant)
				} else {
					note(baseline[i], variants[0])
				}
			case e.Kind == record.Overrun:
			case e.counted(): // what one variant sheds falls on another, so it counts twice
				f.Doubt[variant] = max(f.Doubt[variant], 2*(size-idleDifference))
			case chance <= suspect/5, chance <= suspect && e.Lag <= nearLags:
				f.Doubt[variant] = max(f.Doubt[variant], size)
			case chance <= hinted && e.Lag <= nearLags:
				f.Hint[variant] = max(f.Hint[variant], size)
			}
		}
	}
	return f
}

// pooled is an effect over some rounds.
type pooled struct {
	record.TurnEffect
	// joint is true for the sum of those at the near lags.
	joint bool
}

func (e pooled) like(other pooled) bool {
	return e.Kind == other.Kind && e.Lag == other.Lag && e.joint == other.joint
}

func (e pooled) counted() bool { return e.Kind != record.WithinTurn && e.Kind != record.AfterOthers }

// pool returns the mean of each of a variant's effects.
func pool(steps []record.Step, variant string) []pooled {
	var sums []pooled
	var biases [][]float64
	for _, step := range steps {
		if step.Variant != variant {
			continue
		}
		for _, effect := range step.Turns.Effects {
			i := slices.IndexFunc(sums, pooled{TurnEffect: effect}.like)
			if i < 0 {
				i = len(sums)
				sums = append(sums, pooled{TurnEffect: record.TurnEffect{Kind: effect.Kind, Lag: effect.Lag}})
				biases = append(biases, nil)
			}
			biases[i] = append(biases[i], effect.Bias)
			sums[i].Error = math.Hypot(sums[i].Error, effect.Error)
			sums[i].Turns += effect.Turns
		}
	}
	for i, rounds := range biases {
		sums[i].Bias = record.Mean(rounds)
		sums[i].Error /= float64(len(rounds))
		// A step of few turns can take a change of the machine's speed for a sure effect. Other rounds then disagree.
		if sums[i].Turns < leastTurnsInStep*len(rounds) {
			sums[i].Error = max(sums[i].Error, standardError(rounds))
		}
	}
	return withJoint(sums)
}

// withJoint adds the sum of the effects at the near lags. Work that is put off by a turn and a half shows in two,
// and may be too faint in either.
func withJoint(effects []pooled) []pooled {
	sum := pooled{TurnEffect: record.TurnEffect{Kind: record.AfterOthers, Lag: nearLags}, joint: true}
	for _, e := range effects {
		if e.Kind == record.AfterOthers && e.Lag <= nearLags {
			sum.Bias, sum.Error, sum.Turns = sum.Bias+e.Bias, math.Hypot(sum.Error, e.Error), e.Turns
		}
	}
	return append(effects, sum)
}

func (e pooled) minus(other pooled) pooled {
	e.Bias -= other.Bias
	e.Error = math.Hypot(e.Error, other.Error)
	e.Turns = min(e.Turns, other.Turns)
	return e
}

// tolerance is by how much an effect may differ between a variant and the baseline.
func (e pooled) tolerance(margin float64) float64 {
	if e.counted() {
		return max(margin/4, countedTolerance)
	}
	return margin / 4
}

// chance is that of so large an effect, either way, if there is none.
func (e pooled) chance() float64 {
	switch {
	case e.counted():
		return 0
	case e.Turns < leastTurns:
		return 1
	case e.Error == 0:
		return 0
	}
	// About half of the turns say anything about a lag, and bursts of noise make those count for less.
	return 2 * distuv.StudentsT{Sigma: 1, Nu: float64(e.Turns) / 3}.Survival(math.Abs(e.Bias)/e.Error)
}

func describe(e record.TurnEffect, variant string) string {
	size := fmt.Sprintf("%.2g%%", min(99, 100*math.Abs(e.Bias)))
	whether := map[bool]string{true: "slower", false: "faster"}[e.Bias > 0]
	return map[record.EffectKind]string{
		record.WithinTurn:    fmt.Sprintf("the start of each turn made %s look %s %s", variant, size, whether),
		record.AfterOthers:   fmt.Sprintf("the turns before its own made %s look %s %s", variant, size, whether),
		record.CPUOutOfTurn:  fmt.Sprintf("%s used %s of its CPU time during the others' turns", variant, size),
		record.DiskOutOfTurn: fmt.Sprintf("%s made %s of its writes during the others' turns", variant, size),
		record.Overrun:       fmt.Sprintf("%s of the operations of %s outlasted their turn", size, variant),
	}[e.Kind]
}

func sortedKeys[K cmp.Ordered, V record.HalfTurn | float64](m map[K]V) []K {
	return slices.Sorted(maps.Keys(m))
}
