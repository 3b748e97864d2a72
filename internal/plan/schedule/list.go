package schedule

import (
	"tilemark/internal/judge/conclude"
	"tilemark/internal/record"
)

// List is the stages that a study names, in their order.
type List []Stage

// Ahead implements Schedule.
func (l List) Ahead(h History) []Stage { return l[min(len(l), len(conclude.Fixed(h.Steps))):] }

// Expected implements Schedule.
func (l List) Expected(bool) []Stage { return l }

// Below implements Schedule.
func (List) Below(History, float64, func(Level) bool) (record.Load, bool) {
	return record.Load{}, false
}

// Reach implements Schedule.
func (List) Reach(float64) (Level, bool) { return Level{}, false }

// State implements Schedule.
func (List) State(History) (*record.Search, *record.Curve) { return nil, nil }

// ThenIdle is a schedule that ends with a stage without load.
type ThenIdle struct{ Schedule }

// Ahead implements Schedule.
func (t ThenIdle) Ahead(h History) []Stage {
	ahead := t.Schedule.Ahead(h)
	if len(ahead) == 0 && h.IdleDue {
		return []Stage{{Idle: true}}
	}
	return ahead
}

// Expected implements Schedule.
func (t ThenIdle) Expected(first bool) []Stage {
	return append([]Stage{{Idle: true}}, t.Schedule.Expected(first)...)
}
