package schedule

import (
	"math"
	"slices"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/record"
)

// Curve runs steps at shares of a maximum. Only the first repeat of a run searches for that.
type Curve struct {
	Search
	// Shares are fractions of the maximum, and Least is the lowest load that the workload can take.
	Shares []float64
	Least  float64
}

// maximum returns nil until a search has found one.
func (c Curve) maximum(h History) *record.Curve {
	if h.Curve != nil {
		return h.Curve
	}
	summary := c.summary(h)
	if next, _ := conclude.Next(summary); !next.Done {
		return nil
	}
	return conclude.Curve(summary, *summary.Search)
}

// At returns the stages for a maximum, as nearly at its shares as the workload can take them.
func (c Curve) At(maximum record.Load) List {
	perUnit := map[record.Axis]float64{record.Users: 1, record.Rate: 1000, record.Tiles: record.TileParts}[c.Axis]
	var list List
	for _, share := range c.Shares {
		amount := math.Round(share*maximum.Amount()*perUnit) / perUnit
		amount = min(maximum.Amount(), max(amount, c.Least))
		stage := Stage{Purpose: record.Fixed, Level: Level{Load: c.Axis.At(amount)}}
		if !slices.Contains(list, stage) {
			list = append(list, stage)
		}
	}
	return list
}

// Ahead implements Schedule.
func (c Curve) Ahead(h History) []Stage {
	if found := c.maximum(h); found != nil {
		return c.At(found.Maximum).Ahead(h)
	}
	searching := c.Search.Ahead(h)
	if len(searching) == 0 {
		return nil // there is no maximum
	}
	return append(searching, c.Expected(false)...)
}

// Expected implements Schedule.
func (c Curve) Expected(first bool) []Stage {
	shares := slices.Repeat([]Stage{{Purpose: record.Fixed}}, len(c.Shares))
	if first {
		return append(c.Search.Expected(first), shares...)
	}
	return shares
}

// Below implements Schedule.
func (c Curve) Below(h History, amount float64, fits func(Level) bool) (record.Load, bool) {
	if c.maximum(h) != nil {
		return record.Load{}, false
	}
	return c.Search.Below(h, amount, fits)
}

// State implements Schedule. Once there is a maximum, the curve takes the search's place.
func (c Curve) State(h History) (*record.Search, *record.Curve) {
	if found := c.maximum(h); found != nil {
		return nil, found
	}
	return c.Search.State(h)
}
