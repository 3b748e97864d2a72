package search

import (
	"math"

	"tilemark/internal/record"
)

// perUnit returns how many loads there are to try in one unit of the axis, near
// a load. Users and rates keep three significant digits, so that results read well.
func (c Config) perUnit(load float64) float64 {
	if c.Axis == record.Tiles {
		return record.TileParts
	}
	perUnit := math.Pow(10, 2-math.Floor(math.Log10(load)+1e-9))
	if c.Axis == record.Users {
		return min(perUnit, 1)
	}
	return perUnit
}

// resolutionAt returns the fraction of a load to which the search narrows there.
func (c Config) resolutionAt(load float64) float64 {
	if c.Axis == record.Tiles {
		return 1 / c.perUnit(load) / load
	}
	return c.Resolution
}

// onGrid returns the load that is a number of grid points from the nearest one to load.
func (c Config) onGrid(load, points float64) float64 {
	perUnit := c.perUnit(load)
	n := math.Round(load*perUnit) + points
	if perUnit < 1 {
		return n * math.Round(1/perUnit) // stays a whole number, which dividing might not
	}
	return n / perUnit
}

func (c Config) round(load float64) float64 { return c.onGrid(load, 0) }
func (c Config) up(load float64) float64    { return c.onGrid(load, 1) }
func (c Config) down(load float64) float64  { return c.onGrid(load, -1) }

// under returns the lowest load on the grid that is within a fraction under another, or else the next one down.
func (c Config) under(load, fraction float64) float64 {
	lower := c.round(load / (1 + fraction))
	if lower*(1+fraction)+1e-9 < load {
		lower = c.up(lower)
	}
	return min(lower, c.down(load))
}

// over returns the highest load on the grid that is within a fraction over another, or else the next one up.
func (c Config) over(load, fraction float64) float64 {
	higher := c.round(load * (1 + fraction))
	if higher > load*(1+fraction)+1e-9 {
		higher = c.down(higher)
	}
	return max(higher, c.up(load))
}

func (c Config) clamp(load float64) float64 {
	if c.Highest > 0 {
		load = min(load, c.Highest)
	}
	return max(load, c.Lowest)
}

// between returns the geometric mean of two loads, on the grid.
// It reports false if they are within a fraction of each other, or are neighbours on the grid.
func (c Config) between(low, high, fraction float64) (float64, bool) {
	middle := c.round(math.Sqrt(low * high))
	return middle, high > low*(1+fraction)+1e-9 && middle > low && middle < high
}

// HighestThat returns the highest load from low up to high for which fits is
// true, to the search's resolution. It takes low to fit, and high not to.
func (c Config) HighestThat(low, high float64, fits func(load float64) bool) float64 {
	for {
		middle, ok := c.between(low, high, c.resolutionAt(low))
		switch {
		case !ok:
			return low
		case fits(middle):
			low = middle
		default:
			high = middle
		}
	}
}
