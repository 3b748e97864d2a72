// Package record holds what a run measures and concludes: the rules that a
// step is judged by, its per-second records, and the verdicts and metrics drawn
// from them. The JSON form of these types is the run folder's format.
package record

import (
	"math"

	"github.com/dustin/go-humanize"
)

// Load is one load level. Exactly one field is set.
type Load struct {
	Users int     `json:"users"`
	Rate  float64 `json:"rate"`
	Tiles float64 `json:"tiles"`
}

// Axis is the quantity in which a load is stated.
type Axis string

// The axes of load.
const (
	Users Axis = "users"
	Rate  Axis = "rate"
	Tiles Axis = "tiles"
)

// TileParts is the number of steps in which load grows by one tile.
const TileParts = 5

// At returns the load of the given amount on this axis.
func (a Axis) At(amount float64) Load {
	switch a {
	case Rate:
		return Load{Rate: amount}
	case Tiles:
		return Load{Tiles: amount}
	default:
		return Load{Users: int(math.Round(amount))}
	}
}

// Unit returns the unit of amounts on this axis.
func (a Axis) Unit() Unit {
	if a == Rate {
		return OpsPerSecond
	}
	return Unit(a)
}

// Axis returns the axis on which the load is stated.
func (l Load) Axis() Axis {
	switch {
	case l.Rate > 0:
		return Rate
	case l.Tiles > 0:
		return Tiles
	default:
		return Users
	}
}

// Amount returns the size of the load on its own axis.
func (l Load) Amount() float64 { return float64(l.Users) + l.Rate + l.Tiles }

// String reads like "6,400 users" or "250 ops/s".
func (l Load) String() string {
	unit := string(l.Axis().Unit())
	if l.Amount() == 1 && l.Axis() != Rate {
		unit = unit[:len(unit)-1]
	}
	return humanize.Commaf(math.Round(l.Amount()*100)/100) + " " + unit
}
