package record

import (
	"cmp"
	"time"
)

// PassLength says how long a pass takes. A pass is the round of operations that each user of some workloads
// makes again and again. The steps of such workloads last whole passes: each user makes one that is not measured,
// then those that are, and then goes on unmeasured until all have done so.
type PassLength struct {
	// Count is how many are measured. If it is 0, they are as many as cover the study's window.
	Count                    int
	Shortest, Usual, Longest time.Duration
}

// Over returns the timing of a step of passes.
// Its window opens before any first pass can have ended, and is cut after the last measured one.
func (p PassLength) Over(t Timing) Timing {
	n := cmp.Or(p.Count, int((t.Measure+p.Shortest-1)/p.Shortest))
	ramp := min(t.Ramp, p.Shortest)
	return Timing{
		Ramp:     ramp,
		Warmup:   p.Shortest - ramp,
		Measure:  time.Duration(n) * p.Shortest,
		Overtime: time.Duration(n+1) * p.Longest,
		Passes:   n,
	}
}

// Measures reports whether a user's nth pass, counting from 0, is measured.
func (t Timing) Measures(pass int) bool { return pass >= 1 && pass <= t.Passes }

// Covered returns how much time a window's operations cover, if it is cut now that some of it has elapsed.
// Measure holds all the operations of passes, at their fastest pace.
func (t Timing) Covered(elapsed time.Duration) time.Duration {
	if t.Passes > 0 {
		return t.Measure
	}
	return max(t.Measure, min(elapsed, t.Measure+t.Overtime))
}

// GaugeRule names a figure that users measure beside their operations: one sum over another.
type GaugeRule struct {
	Name   string    `json:"name"`
	Unit   Unit      `json:"unit"`
	Better Direction `json:"better"`
}

// Gauges holds the two sums of each such figure.
type Gauges map[string][2]float64

// Add adds to the sums of the named gauge.
func (g *Gauges) Add(name string, sums [2]float64) {
	if *g == nil {
		*g = Gauges{}
	}
	(*g)[name] = [2]float64{(*g)[name][0] + sums[0], (*g)[name][1] + sums[1]}
}

// The names of desktops' metrics.
const (
	// DisplayTraffic is what one user's display sends, and VideoFrames the share of a video's frames that reach it.
	DisplayTraffic = "display_traffic"
	VideoFrames    = "video_frame_share"
	// TimeToUsable runs from the power-on of nodes that start at once until all their users could begin.
	TimeToUsable = "time_to_usable"
)
