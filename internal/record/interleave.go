package record

import (
	"math"
	"math/rand/v2"
	"time"
)

// Interleaving is a step's place among those of other variants, with which it takes short turns under load.
//
// A turn has a lead-in, a measured part and a lead-out, and the load runs through all three. Each variant has one turn
// in each cycle. A cycle's order is drawn by lot, and the next cycle's is the reverse, as in A B B A.
//
// There are thus three clocks, which all start with the ramp. The wall clock never stops. The load clock runs during
// the variant's own turns, and users keep their schedules by it. The step clock runs only during the measured parts,
// and the step's timing and records go by it. For a nil Interleaving the three are the same.
type Interleaving struct {
	// Stage counts the steps of a repeat from 0.
	Stage int `json:"stage"`
	// Place is the variant's, from 0, among Of that take turns.
	Place int `json:"place"`
	Of    int `json:"of"`
	// Turn is the length of each turn's measured part.
	Turn time.Duration `json:"turn_ns"`
	// Seed decides the order, and is the same for all that take turns.
	Seed uint64 `json:"seed"`
}

// LeadIn is the time in which a variant's caches warm up, and the last one's work ends.
func (in *Interleaving) LeadIn() time.Duration { return in.Turn / 4 }

// leadOut is the time in which the last measured operations finish, under the variant's own load.
func (in *Interleaving) leadOut() time.Duration { return in.Turn / 16 }

// Slot is the whole length of a turn.
func (in *Interleaving) Slot() time.Duration { return in.LeadIn() + in.Turn + in.leadOut() }

// TurnsIn returns how many of its own turns it takes to fill some time of the step clock.
func (in *Interleaving) TurnsIn(step time.Duration) int { return int((step + in.Turn - 1) / in.Turn) }

// SlotOf returns which of all variants' turns, counted from 0, is the variant's own in a cycle.
func (in *Interleaving) SlotOf(cycle int) int {
	lotOf := func(place int) uint64 {
		const golden = 0x9e3779b97f4a7c15 // neighbouring seeds give related first draws, so they are scrambled
		var lot rand.PCG
		lot.Seed(in.Seed+uint64(place)*golden, uint64(cycle/2)*golden)
		return lot.Uint64()&^0xff | uint64(place) // no two are equal
	}
	own, position := lotOf(in.Place), 0
	for place := range in.Of {
		if lotOf(place) < own {
			position++
		}
	}
	if cycle%2 == 1 {
		position = in.Of - 1 - position
	}
	return cycle*in.Of + position
}

// Owns reports whether one of all variants' turns is this variant's.
func (in *Interleaving) Owns(slot int) bool { return slot >= 0 && in.SlotOf(slot/in.Of) == slot }

// TurnStart returns when the variant's turn in a cycle starts, by the wall clock.
func (in *Interleaving) TurnStart(cycle int) time.Duration {
	return time.Duration(in.SlotOf(cycle)) * in.Slot()
}

// Cycle is the time in which each variant has one turn.
func (in *Interleaving) Cycle() time.Duration { return time.Duration(in.Of) * in.Slot() }

// LoadAtWall returns what the load clock shows at a time by the wall clock, and whether it is running then.
func (in *Interleaving) LoadAtWall(wall time.Duration) (load time.Duration, running bool) {
	if in == nil || wall < 0 {
		return wall, true
	}
	cycle := int(wall / in.Cycle())
	into := wall - in.TurnStart(cycle)
	return time.Duration(cycle)*in.Slot() + min(max(0, into), in.Slot()), into >= 0 && into < in.Slot()
}

// WallAtLoad returns when the load clock is running and shows a time.
func (in *Interleaving) WallAtLoad(load time.Duration) time.Duration {
	if in == nil || load < 0 {
		return load
	}
	return in.TurnStart(int(load/in.Slot())) + load%in.Slot()
}

// StepAtLoad returns what the step clock shows at a time by the load clock, and whether it is running then.
func (in *Interleaving) StepAtLoad(load time.Duration) (step time.Duration, running bool) {
	if in == nil || load < 0 {
		return load, true
	}
	into := load%in.Slot() - in.LeadIn()
	before := int(load / in.Slot())
	return time.Duration(before)*in.Turn + min(max(0, into), in.Turn), into >= 0 && into < in.Turn
}

// LoadAtStep returns when the step clock first shows a time, by the load clock.
func (in *Interleaving) LoadAtStep(step time.Duration) time.Duration {
	if in == nil || step <= 0 {
		return step
	}
	before := int((step - 1) / in.Turn)
	return step + time.Duration(before)*(in.Slot()-in.Turn) + in.LeadIn()
}

// WallAtStep returns when the step clock first shows a time, by the wall clock.
func (in *Interleaving) WallAtStep(step time.Duration) time.Duration {
	return in.WallAtLoad(in.LoadAtStep(step))
}

// StepAtWall returns what the step clock shows at a time by the wall clock.
func (in *Interleaving) StepAtWall(wall time.Duration) time.Duration {
	load, _ := in.LoadAtWall(wall)
	step, _ := in.StepAtLoad(load)
	return step
}

// OnLoadClock returns a step's timing as its users have it.
func (in *Interleaving) OnLoadClock(t Timing) Timing {
	opens, closes := in.LoadAtStep(t.Lead()), in.LoadAtStep(t.Total())
	t.Warmup, t.Measure = opens-t.Ramp, closes-opens
	return t
}

// HalfTurn is the successful operations that were due in one half of a turn's measured part.
// Polls and deliveries are left out, since they wait for others.
type HalfTurn struct {
	// Half counts the halves of the variant's own turns from the start of the ramp, the first being 0.
	Half  int   `json:"half"`
	Count int64 `json:"count"`
	// Latency is the sum of theirs, and Overran counts those that outlasted their turn.
	Latency time.Duration `json:"latency_ns"`
	Overran int64         `json:"overran,omitempty"`
}

// Turns is what a step's own data says of its short turns.
type Turns struct {
	// Stage counts the steps of a repeat from 0.
	Stage int `json:"stage"`
	// Seconds is the length of each turn's measured part.
	Seconds float64 `json:"seconds"`
	// Effects are ways in which the turns may have changed the step's figures.
	Effects []TurnEffect `json:"effects,omitempty"`
	// Superseded is true if turns of this length did change them, and later rounds took longer ones.
	// The step then counts for nothing.
	Superseded bool `json:"superseded,omitempty"`
}

// Length returns that of each turn's measured part, or 0 for a step without turns.
func (t *Turns) Length() time.Duration {
	if t == nil {
		return 0
	}
	return time.Duration(math.Round(t.Seconds * float64(time.Second)))
}

// TurnEffect estimates by what fraction the turns moved a variant's figures in one way.
type TurnEffect struct {
	Kind EffectKind `json:"kind"`
	// Lag says how many turns back the turn lies on which an AfterOthers depends.
	Lag  int     `json:"lag,omitempty"`
	Bias float64 `json:"bias"`
	// Error is the standard error of an estimate. A bias that was counted has none.
	Error float64 `json:"error,omitempty"`
	// Turns is how many turns an estimate rests on.
	Turns int `json:"turns,omitempty"`
}

// EffectKind is a way in which turns can change a figure.
type EffectKind string

// The kinds of effect.
const (
	// WithinTurn is a difference between the first half of a turn and the second, as a cold cache makes.
	WithinTurn EffectKind = "within-turn"
	// AfterOthers is a difference between turns that follow the variant's own and those that follow another's.
	AfterOthers EffectKind = "after-others"
	// CPUOutOfTurn and DiskOutOfTurn are work that its nodes did during the others' turns.
	CPUOutOfTurn  EffectKind = "cpu-out-of-turn"
	DiskOutOfTurn EffectKind = "disk-out-of-turn"
	// Overrun is the share of the operations that outlasted their turn.
	Overrun EffectKind = "overrun"
)

// Design says how a run's variants were measured against each other.
type Design struct {
	// Apart says why they did not stand together, and each took whole turns. It is empty if they did.
	Apart string `json:"apart,omitempty"`
	// Sequential is there if the number of rounds followed from the results.
	Sequential *Sequential `json:"sequential,omitempty"`
}

// Spent returns how long a sequential run has taken so far, or else 0.
func (d *Design) Spent() time.Duration {
	if d == nil || d.Sequential == nil {
		return 0
	}
	return time.Duration(d.Sequential.Seconds * float64(time.Second))
}

// Sequential is the state of a run that adds rounds until its headlines are settled.
type Sequential struct {
	// Seconds is how long it has run. BudgetSpent is true if that is what ended it.
	Seconds     float64 `json:"seconds"`
	BudgetSpent bool    `json:"budget_spent"`
}
