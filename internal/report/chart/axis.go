package chart

import (
	"math"

	"gonum.org/v1/plot"
)

// Scale says how an axis is spaced, and which of its values are round.
type Scale int

// The scales.
const (
	Linear      Scale = iota // from zero
	Logarithmic              // marked at powers of ten, and between them if there is room
	Whole                    // from zero, marked only at whole numbers
	Clock                    // seconds from zero, marked at round times
)

// Axis describes an axis. Its range follows from the data.
type Axis struct {
	Title  string
	Scale  Scale
	Format func(float64) string
}

// extent is the range of the positive values on an axis. Both ends are zero if there are none.
type extent struct{ low, high float64 }

func (e *extent) cover(value float64) {
	if value > 0 && !math.IsInf(value, 0) {
		if e.low == 0 || value < e.low {
			e.low = value
		}
		e.high = max(e.high, value)
	}
}

// apply fits an axis to the data, with about the given number of ticks, and
// with its length stretched by the factor room to leave space beyond the data.
func (a Axis) apply(axis *plot.Axis, data extent, ticks, room float64) {
	if data.high == 0 {
		data = extent{1, 1}
	}
	var marks plot.ConstantTicks
	mark := func(value float64) { marks = append(marks, plot.Tick{Value: value, Label: a.Format(value)}) }
	if a.Scale == Logarithmic {
		const mostDecades = 7
		high := math.Log10(data.high)
		low := math.Floor(max(math.Log10(data.low), high-mostDecades))
		high = low + max((high-low)*room, 1)
		axis.Scale = plot.LogScale{}
		axis.Min, axis.Max = math.Pow10(int(low)), math.Pow(10, high)
		factors := []float64{1}
		if 2*(high-low) <= ticks {
			factors = []float64{1, 2, 5}
		}
		for power := low; power <= high; power++ {
			for _, factor := range factors {
				if value := factor * math.Pow10(int(power)); value <= axis.Max {
					mark(value)
				}
			}
		}
	} else {
		axis.Min, axis.Max = 0, data.high*room
		step := a.roundStep(axis.Max / max(ticks, 3))
		for i := 0.0; i*step <= axis.Max; i++ {
			mark(i * step)
		}
	}
	axis.Tick.Marker = marks
	axis.Label.Text = a.Title
	axis.Padding, axis.Label.Padding = 0, 6
	axis.Tick.Length = 4
	axis.Color, axis.Tick.Color = axisGrey, axisGrey
	axis.Width, axis.Tick.Width = 1, 1
	axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = face(13), ink
	axis.Tick.Label.Font, axis.Tick.Label.Color = face(12), softInk
}

// roundStep returns a round distance between ticks, near the given one.
func (a Axis) roundStep(near float64) float64 {
	if a.Scale == Clock {
		for _, step := range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
			if step >= near {
				return step
			}
		}
		return 3600 * math.Ceil(near/3600)
	}
	if a.Scale == Whole {
		near = max(near, 1)
	}
	power := math.Pow10(int(math.Floor(math.Log10(near))))
	for _, factor := range []float64{1, 2, 5} {
		if near <= 1.4*factor*power {
			return factor * power
		}
	}
	return 10 * power
}
