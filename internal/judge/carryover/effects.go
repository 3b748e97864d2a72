// Package carryover finds out, from a run's own data, whether short turns have changed its figures: whether one
// variant's work has run into another's turns, or a turn's start has passed for slowness. It is pure.
package carryover

import (
	"cmp"
	"math"
	"slices"

	"tilemark/internal/record"
)

// mostLag is how many turns back work that was put off is looked for.
const mostLag = 12

// Cost is the logarithm of what an operation took in each of a variant's turns, by the turn's cycle.
// It has no entry for a turn without operations.
type Cost map[int]float64

// OfUsers returns the effects that a step's operations show. The halves may come in any order, and more than once.
func OfUsers(turns *record.Interleaving, halves []record.HalfTurn) []record.TurnEffect {
	sums := map[int]record.HalfTurn{}
	var all record.HalfTurn
	for _, half := range halves {
		sums[half.Half] = plus(sums[half.Half], half)
		all = plus(all, half)
	}
	if all.Count == 0 {
		return nil
	}
	cost := Cost{}
	var slowerStarts []float64
	for _, half := range sortedKeys(sums) {
		early, late := sums[half], sums[half+1]
		if half%2 == 1 || early.Latency <= 0 || late.Latency <= 0 {
			continue
		}
		cost[half/2] = logLatency(plus(early, late))
		slowerStarts = append(slowerStarts, logLatency(early)-logLatency(late))
	}
	overran := record.Round(float64(all.Overran) / float64(all.Count))
	effects := []record.TurnEffect{{Kind: record.Overrun, Bias: overran}}
	return slices.Concat(effects, withinTurn(slowerStarts), AfterOthers(turns, cost))
}

func plus(a, b record.HalfTurn) record.HalfTurn {
	return record.HalfTurn{Count: a.Count + b.Count, Latency: a.Latency + b.Latency, Overran: a.Overran + b.Overran}
}

func logLatency(sum record.HalfTurn) float64 {
	return math.Log(float64(sum.Latency) / float64(sum.Count))
}

// withinTurn takes the second half of a turn for the truth, from which the first moves the whole by half as much.
func withinTurn(slowerStarts []float64) []record.TurnEffect {
	if len(slowerStarts) < 2 {
		return nil
	}
	mean, stderr := record.Mean(slowerStarts), standardError(slowerStarts)
	return []record.TurnEffect{estimate(record.WithinTurn, 0, len(slowerStarts), mean/2, stderr/2)}
}

// standardError returns that of the mean of some samples, or 0 for a single one.
func standardError(samples []float64) float64 {
	mean, n := record.Mean(samples), float64(len(samples))
	var squares float64
	for _, sample := range samples {
		squares += float64((sample - mean) * (sample - mean))
	}
	return math.Sqrt(squares / max(1, n-1) / n)
}

// AfterOthers estimates, for each lag, how a turn's cost depends on whose the turn so many before it was.
// Alone, they would all have been the variant's own. The order is drawn by lot, so no noise can imitate that.
func AfterOthers(turns *record.Interleaving, cost Cost) (effects []record.TurnEffect) {
	cycles := sortedKeys(cost)
	for lag := 1; lag <= mostLag; lag++ {
		foreign := func(cycle int) float64 {
			if turns.Owns(turns.SlotOf(cycle) - lag) {
				return 0
			}
			return 1
		}
		// Differences between one turn and the next are free of the machine's drift.
		var causes, changes, shares []float64
		for i, cycle := range cycles {
			shares = append(shares, foreign(cycle))
			if i > 0 {
				causes = append(causes, foreign(cycle)-foreign(cycles[i-1]))
				changes = append(changes, cost[cycle]-cost[cycles[i-1]])
			}
		}
		if slope, stderr, known := regress(causes, changes); known {
			share := record.Mean(shares)
			effects = append(effects, estimate(record.AfterOthers, lag, len(cycles), slope*share, stderr*share))
		}
	}
	return effects
}

// regress fits a line through the origin. The error allows for bursts of noise, and for the turn that two
// neighbouring differences have in common.
func regress(causes, changes []float64) (slope, stderr float64, known bool) {
	// The conversions keep a processor from fusing two operations, and so from giving another result.
	var squares, products float64
	for i, cause := range causes {
		squares += float64(cause * cause)
		products += float64(cause * changes[i])
	}
	if squares < 2 {
		return 0, 0, false
	}
	slope = products / squares
	var own, shared, last float64
	for i, cause := range causes {
		score := float64(cause * (changes[i] - float64(slope*cause)))
		own += float64(score * score)
		shared += float64(score * last)
		last = score
	}
	return slope, math.Sqrt((own+2*max(0, shared))*squares/(squares-1)) / squares, true
}

func estimate(kind record.EffectKind, lag, turns int, bias, stderr float64) record.TurnEffect {
	return record.TurnEffect{Kind: kind, Lag: lag, Turns: turns, Bias: record.Round(bias), Error: record.Round(stderr)}
}

// leastWritten is the bytes a second under which a node's writes are those of its logs.
const leastWritten = 128 << 10

// OutOfTurn returns the most work that any node did during the others' turns, as a share of what it could do in
// its own. The counters are a step's means, and cpus gives each node's ceiling, if it has one.
// service is that share for the user's own service, if it is known.
func OutOfTurn(
	turns *record.Interleaving, counters []record.Counters, cpus map[string]float64, service *float64,
) []record.TurnEffect {
	var cpu, disk []float64
	if service != nil {
		cpu = append(cpu, *service)
	}
	others := float64(turns.Of - 1)
	for _, out := range counters {
		i := slices.IndexFunc(counters, func(c record.Counters) bool {
			return c.Kind == record.OfNode && c.Name == out.Name
		})
		if out.Kind != record.OfNodeOutOfTurn || i < 0 {
			continue
		}
		own := counters[i].Values
		if busy, counted := out.Values[record.BusyCPUs]; counted {
			cpu = append(cpu, others*busy/max(cmp.Or(cpus[out.Name], 1), own[record.BusyCPUs]))
		}
		if written, counted := out.Values[record.DiskWriteBytes]; counted {
			beyondLogs := max(0, written-leastWritten)
			disk = append(disk, others*beyondLogs/max(leastWritten, written, own[record.DiskWriteBytes]))
		}
	}
	return slices.Concat(worst(record.CPUOutOfTurn, cpu), worst(record.DiskOutOfTurn, disk))
}

func worst(kind record.EffectKind, shares []float64) []record.TurnEffect {
	if len(shares) == 0 {
		return nil
	}
	return []record.TurnEffect{{Kind: kind, Bias: record.Round(slices.Max(shares))}}
}
