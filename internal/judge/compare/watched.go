package compare

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// Among equal builds, watchedFails is the most that a family of watched rows adds to the chance that the
// gate fails. Its tests add up to about watchedUnsettled to the chance that the gate cannot tell.
const (
	watchedFails     = 0.01
	watchedUnsettled = 0.1
)

// noisiness says how much leeway a watched figure needs.
type noisiness struct {
	// coarse marks a figure that is so erratic that only a change by a factor of two counts.
	coarse bool
	// sparse marks a latency of so few samples that chance alone can double it.
	sparse bool
}

// judgeWatched holds each row to the lenient test, which is for figures that are too noisy to rule out a small
// loss in. A row is a regression if it is surely worse by more than it may be. It is unsettled if it is probably
// so, or if it is twice as bad as it may be, whatever the noise. Noise alone stops nothing.
func judgeWatched(rows []*row, margin float64) {
	chance := func(r *row) float64 { return r.chanceOfLoss(margin) }
	significant := holm(rows, watchedFails, chance)
	// Chance seldom takes a coarse row past its tolerance, so those do not raise the bar for the others.
	fine := 0
	for _, r := range rows {
		if !r.coarse {
			fine++
		}
	}
	probable := min(alpha, watchedUnsettled/float64(max(1, fine)))
	for _, r := range rows {
		if r.estimate == nil {
			continue
		}
		// A row without an interval can take its verdict from the usual repeats, if its means agree.
		if significant[r] && r.Change == nil && r.lossInMeans() > r.tolerance(margin) {
			r.Verdict = record.Worse
		}
		r.Regression = significant[r] && r.Verdict == record.Worse
		gross := max(r.loss(), r.lossInMeans(), r.lossOf(r.usual.difference)) >= r.grossLoss(margin)
		r.Unsettled = !r.Regression && (gross || chance(r) <= probable)
	}
}

// chanceOfLoss is the chance of so large a loss if the true one is tolerable. It tests all the repeats and also
// the usual ones, since one bad repeat of the baseline would hide a candidate that is worse in every other.
func (r *row) chanceOfLoss(margin float64) float64 {
	const tests = 2
	if !r.tested {
		return 1
	}
	chance := func(e estimate) float64 { return e.beyond(r.lossOf(e.difference) - r.tolerance(margin)) }
	return tests * min(chance(*r.estimate), chance(r.usual))
}

// tolerance is the loss that a watched row may have.
func (r *row) tolerance(margin float64) float64 {
	if r.coarse {
		return max(r.logOf(margin), math.Ln2)
	}
	return r.logOf(margin)
}

// grossLoss is the loss from which a watched row is unsettled, however noisy it is.
func (r *row) grossLoss(margin float64) float64 {
	if r.sparse {
		return r.tolerance(margin) + 2*math.Ln2
	}
	return r.tolerance(margin) + math.Ln2
}

// lossInMeans is the loss between the means that the row shows. Where they are arithmetic, it
// sees a burst of failures in one repeat, which hardly moves the mean of the logarithms.
func (r *row) lossInMeans() float64 {
	return r.lossOf(math.Log(r.Candidate+r.floor) - math.Log(r.Baseline+r.floor))
}

// noticeable reports whether a metric is of the service that users get, and not of its cost or its causes.
// In a summary that another program wrote, only the headline counts, since its names may mean anything.
func noticeable(m record.Metric, of Side) bool {
	switch m.Name {
	case "jitter", "loss":
		// The network job floods its link, so these say little there.
		return imported(of)
	case record.Throughput, record.Bandwidth, record.MeanLatency, record.Duration, record.Downtime,
		record.Elasticity, record.Recovery, record.TimeToUsable, record.VideoFrames:
	default:
		if !record.IsPercentile(m.Name) {
			return false
		}
	}
	return imported(of) || of.Setup.Version != ""
}

func imported(s Side) bool { return slices.Contains(s.Labels, record.Imported) }
