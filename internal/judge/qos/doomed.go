package qos

import (
	"time"

	"tilemark/internal/record"
)

// Doomed reports whether a window, of which some has elapsed, already holds more
// bad operations than the whole of it could allow. It assumes that the window
// will hold up to twice the operations that are expected, or that its pace so far implies.
func Doomed(rules record.Rules, w record.Window, elapsed, whole time.Duration) bool {
	if elapsed <= 0 {
		return false
	}
	var mixMost, mixFailed int64
	for _, op := range rules.Operations {
		tally := w.Tallies.Of(op.Name)
		samples := independent(op, w)
		most := int64(2 * whole.Seconds() * max(op.Expected, float64(samples)/min(elapsed, whole).Seconds()))
		for _, limit := range op.Limits {
			bad := missed(limit, limited(rules, tally))
			if op.Class == record.Group && bad > limit.Percentile.Allowed(most) {
				return true
			}
			if samples > 0 && certainToMiss(bad*samples/tally.Due(), most, limit.Percentile) {
				return true
			}
		}
		if op.Class.InMix() {
			mixMost += most
			mixFailed += tally.Failed()
		}
	}
	return certainToMiss(mixFailed, mixMost, rules.Success())
}

// certainToMiss reports whether bad samples are too many for any count up to most,
// with or without the allowance for few.
func certainToMiss(bad, most int64, p record.Percentile) bool {
	return bad > p.Allowed(most) && (p.Tail() == 0 || surelyAbove(bad, most, p.Tail()))
}
