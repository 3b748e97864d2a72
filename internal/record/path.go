package record

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Leg is a stretch of a Path at one load.
type Leg struct {
	Load
	For time.Duration `json:"for_ns"`
}

// LegResult is how the operations that were due in one leg fared.
type LegResult struct {
	Leg
	Verdict Verdict `json:"verdict"`
	// Throughput is in successful operations a second.
	Throughput *float64    `json:"throughput,omitempty"`
	Operations []Operation `json:"operations"`
}

// Path is a load that changes within one window. Its legs are all on one axis.
// The ramp and the warm-up are at its first load.
type Path []Leg

// Length returns the time that all legs take.
func (p Path) Length() (total time.Duration) {
	for _, leg := range p {
		total += leg.For
	}
	return total
}

func byAmount(a, b Leg) int { return cmp.Compare(a.Amount(), b.Amount()) }

// Peak returns the highest load of a path that is not empty.
func (p Path) Peak() Load { return slices.MaxFunc(p, byAmount).Load }

// Trough returns the lowest load of a path that is not empty.
func (p Path) Trough() Load { return slices.MinFunc(p, byAmount).Load }

// Over repeats a path until it fills a window. A window that is shorter than the path holds it once, squeezed.
func (p Path) Over(window time.Duration) (legs Path) {
	if len(p) == 0 {
		return nil
	}
	squeeze := min(1, float64(window)/float64(p.Length()))
	for i, left := 0, window; left > 0; i++ {
		leg := p[i%len(p)]
		leg.For = min(left, time.Duration(math.Ceil(float64(leg.For)*squeeze)))
		legs = append(legs, leg)
		left -= leg.For
	}
	return legs
}

// Through is Over for a window and its overtime, in which the bursts begin again.
func (p Path) Through(t Timing) Path {
	return slices.Repeat(p.Over(t.Measure), 1+int(math.Ceil(float64(t.Overtime)/float64(max(t.Measure, time.Second)))))
}
