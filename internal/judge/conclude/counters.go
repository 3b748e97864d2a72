package conclude

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"tilemark/internal/record"
)

// means returns the mean counters of each node, guest or host over a window.
// A sample counts if its middle lies in the window, and a coarse sample only if all of it does.
func means(counters iter.Seq2[record.Counters, error], from, length time.Duration) (all []record.Counters, _ error) {
	type key struct {
		kind record.Counted
		name string
	}
	type sum struct{ values, weights map[record.Counter]float64 }
	places, sums := map[key]int{}, []sum{}
	for c, err := range counters {
		if err != nil {
			return nil, err
		}
		first, last := c.Ended-c.Seconds/2, c.Ended-c.Seconds/2
		if c.Coarse {
			first, last = c.Ended-c.Seconds, c.Ended
		} else if c.Kind == record.OfNodeOutOfTurn { // the step's clock stood still meanwhile
			first, last = c.Ended, c.Ended
		}
		if first < from.Seconds() || last > (from+length).Seconds() {
			continue
		}
		i, seen := places[key{c.Kind, c.Name}]
		if !seen {
			i = len(all)
			places[key{c.Kind, c.Name}] = i
			all = append(all, record.Counters{Kind: c.Kind, Name: c.Name, Values: map[record.Counter]float64{}})
			sums = append(sums, sum{map[record.Counter]float64{}, map[record.Counter]float64{}})
		}
		all[i].Ended = max(all[i].Ended, c.Ended)
		all[i].Seconds += c.Seconds
		if memory, counted := c.Values[record.MemoryBytes]; counted {
			all[i].Values[record.PeakMemory] = max(all[i].Values[record.PeakMemory], memory)
		}
		for counter, value := range c.Values {
			weight := c.Seconds
			if requests, isLatency := latencies[counter]; isLatency {
				weight *= c.Values[requests]
			}
			// The conversion keeps a processor from fusing the two operations, and so from giving another result.
			sums[i].values[counter] += float64(value * weight)
			sums[i].weights[counter] += weight
		}
	}
	for i, s := range sums {
		all[i].Seconds = record.Round(all[i].Seconds)
		for counter, weight := range s.weights {
			if weight > 0 {
				all[i].Values[counter] = record.Round(s.values[counter] / weight)
			}
		}
	}
	slices.SortFunc(all, func(a, b record.Counters) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return all, nil
}

// latencies maps each counter that is a mean over requests to the counter of those requests.
var latencies = map[record.Counter]record.Counter{
	record.ReadMillis:  record.DiskReads,
	record.WriteMillis: record.DiskWrites,
}
