package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/judge/compare"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

const (
	// leastRounds is how many it takes to tell a change from noise, and mostRounds is what "repeat" allows.
	leastRounds, mostRounds = 3, 1000
	// usualRounds is a guess at how many "repeat: auto" takes.
	usualRounds = 6
)

// Round is one repeat of each arm.
type Round struct {
	Repeats []Repeat
	// Together is true if they stand at the same time. Otherwise each is removed before the next is deployed,
	// and Apart says why, if there are several.
	Together bool
	Apart    string
	// Later is about how long the rounds after it will take. It is 0 if none is expected.
	Later time.Duration
}

// Repeat is one pass through the steps of one arm, with a deployment of its own.
type Repeat struct {
	record.RepeatID
	Arm *Arm
	// Shown is what the display calls it, and is zero in a study that runs once.
	Shown record.RepeatID
	// LogName names each node's log, and FileFolder holds the other files that nodes leave.
	LogName, FileFolder string
	// Reconnect is true if the hosts may have changed since they were checked, as by some variant's command.
	Reconnect bool
	// NeedsCurve is true if it has no loads to run unless the first repeat found a maximum.
	NeedsCurve bool
	// Short holds the short turns of each stage, but for the arm's place in them.
	// That of a stage which is run whole is nil.
	Short []*record.Interleaving
	// Expected is about how long it will take.
	Expected time.Duration
}

// Round returns a round of some of the arms, given the run so far. Rounds count from 1.
// It returns false if the run is to end before that one.
func (e *Experiment) Round(arms []*Arm, number int, soFar record.Summary) (Round, bool) {
	findings := carryover.Review(soFar, float64(e.Margin))
	round := e.layOut(arms, number, soFar.Design, findings)
	usual := Duration(e.layOut(arms, number+1, soFar.Design, findings).Repeats)
	begun := slices.ContainsFunc(soFar.Repeats, func(r record.Repeat) bool { return r.Repeat >= number })
	if e.Rounds > 0 {
		wanted := e.Rounds + e.roundsLost(findings)
		round.Later = time.Duration(max(0, wanted-number)) * usual
		return round, begun || number <= wanted
	}
	spent := soFar.Design.Spent()
	round.Later = max(time.Second, time.Duration(leastRounds-number)*usual, e.budget(arms)-spent-usual)
	if begun || number <= leastRounds {
		return round, true
	}
	affordable := spent+spent/time.Duration(number-1) <= e.budget(arms) && number <= mostRounds
	tooFew := number <= leastRounds+e.roundsLost(findings)
	return round, affordable && (tooFew || !compare.Settled(soFar))
}

// budget returns how long a run may go on adding rounds.
func (e *Experiment) budget(arms []*Arm) time.Duration {
	each := 8 * time.Minute
	if arms[0].study.Profile == record.Standard {
		each = time.Hour
	}
	return cmp.Or(e.Budget, time.Duration(len(arms))*each)
}

// Estimate returns about how long all rounds of some of the arms will take.
func (e *Experiment) Estimate(arms []*Arm) time.Duration {
	first, usual := Duration(e.layOut(arms, 1, nil, nil).Repeats), Duration(e.layOut(arms, 2, nil, nil).Repeats)
	if e.Rounds == 0 {
		return max(first+(leastRounds-1)*usual, min(first+(usualRounds-1)*usual, e.budget(arms)))
	}
	return first + time.Duration(e.Rounds-1)*usual
}

func (e *Experiment) layOut(arms []*Arm, number int, design *record.Design, findings []carryover.Finding) Round {
	var round Round
	if len(arms) > 1 {
		round.Apart = e.whyApart(arms, design, findings)
		round.Together = round.Apart == ""
	}
	for _, i := range compare.Order(len(arms), number-1, e.Rounds%2 == 0) {
		arm := arms[i]
		first := number == 1 && len(round.Repeats) == 0
		repeat := Repeat{RepeatID: record.RepeatID{Variant: arm.Variant.Name, Repeat: number}, Arm: arm}
		repeat.NeedsCurve = !first && arm.study.Load.Curve != nil
		repeat.Expected = arm.Length(arm.Schedule.Expected(first), arm.usualOverhead())
		if round.Together {
			repeat.Short = e.shortTurns(arms[0], number, findings)
			repeat.Expected += arm.lengthOfLeadIns(repeat.Short)
		}
		repeat = e.named(repeat)
		if round.Together {
			repeat.Shown.Variant = ""
		}
		round.Repeats = append(round.Repeats, repeat)
	}
	return round
}

func (e *Experiment) named(t Repeat) Repeat {
	if e.Form == Flat {
		t.LogName = "agent.log"
		return t
	}
	t.Shown, t.Reconnect = t.RepeatID, true
	t.FileFolder = fmt.Sprintf("%s-%d", study.Study{Name: cmp.Or(t.Variant, "repeat")}.Slug(), t.Repeat)
	t.LogName = t.FileFolder + ".log"
	return t
}

// Duration returns about how long some repeats will take.
func Duration(repeats []Repeat) (total time.Duration) {
	for _, repeat := range repeats {
		total += repeat.Expected
	}
	return total
}
