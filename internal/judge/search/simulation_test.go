package search_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tilemark/internal/record"
)

// figures is what many searches came to. All but the time are in per cent.
type figures struct {
	// miss is the root mean square of a maximum's distance from the capacity at the machine's mean speed.
	miss    float64
	seconds float64
	// held is how many ranges hold the median of ten searches, and narrow how many are within 5% of their maximum.
	held, narrow float64
	// width is how far a range reaches to each side.
	width float64
}

func (f figures) String() string {
	return fmt.Sprintf("misses by %.2f%% in %.0f s; ranges of ±%.1f%%, of which %.0f%% hold the median and %.0f%% are narrow",
		f.miss, f.seconds, f.width, f.held, f.narrow)
}

func (f *figures) add(other figures, weight float64) {
	f.miss += weight * other.miss
	f.seconds += weight * other.seconds
	f.held += weight * other.held
	f.narrow += weight * other.narrow
	f.width += weight * other.width
}

// figures searches ten times at each of ten sizes, so that no lucky grid of loads can carry a test.
func (s server) figures(m machine, profile record.Profile) (mean figures) {
	const sizes, runs = 10, 10
	capacity, usual := s.capacity(profile), s.size
	percent := map[bool]float64{true: 100}
	for n := range sizes {
		s.size = usual * math.Pow(2, (float64(n)+0.5)/sizes-0.5)
		var maxima [runs]record.Metric
		var values [runs]float64
		for i := range runs {
			maximum, took := s.search(m, profile, rand.New(rand.NewPCG(uint64(n), uint64(i))))
			maxima[i], values[i] = maximum, maximum.Value
			mean.seconds += took.Seconds() / (sizes * runs)
		}
		slices.Sort(values[:])
		median := (values[runs/2-1] + values[runs/2]) / 2
		for _, maximum := range maxima {
			low, high, _ := maximum.Ends()
			mean.add(figures{
				miss:   math.Pow(100*math.Log(maximum.Value/(capacity*s.size)), 2),
				held:   percent[low <= median && median <= high],
				narrow: percent[low >= 0.95*maximum.Value && high <= 1.05*maximum.Value],
				width:  100 * math.Log(high/low) / 2,
			}, 1.0/(sizes*runs))
		}
	}
	mean.miss = math.Sqrt(mean.miss)
	return mean
}

// The figures of halving are those of a search that only halved its bracket, with probes of 10 s and 45 s,
// on these same servers, machines and seeds. They are the means over all servers.
func TestSimulatedSearches(t *testing.T) {
	for _, c := range []struct {
		profile record.Profile
		machine machine
		halving figures
		// allowance is how many times the miss of halving is allowed. Chance alone moves their ratio by about 3%.
		allowance float64
		// auction is the longest that the auction may take on average, in seconds.
		auction float64
		// At least held per cent of the ranges must hold the median, with a mean width of at most widest.
		held, widest float64
	}{
		{record.Quick, steady, figures{miss: 2.10, seconds: 170}, 1, 120, 99, 5},
		{record.Quick, drifting, figures{miss: 6.01, seconds: 189}, 1.03, 120, 80, 15},
		{record.Quick, creeping, figures{miss: 6.48, seconds: 182}, 1.03, 120, 70, 15},
		{record.Quick, restless, figures{miss: 17.32, seconds: 208}, 1, 155, 80, 35},
		{record.Standard, steady, figures{miss: 0.79, seconds: 1013}, 1.03, 720, 99, 3},
		{record.Standard, drifting, figures{miss: 6.92, seconds: 1517}, 1.03, 1020, 80, 15},
		{record.Standard, creeping, figures{miss: 7.24, seconds: 1435}, 1.03, 960, 70, 15},
		{record.Standard, restless, figures{miss: 30.09, seconds: 2047}, 1.05, 1260, 80, 35},
	} {
		t.Run(string(c.profile)+" on a "+c.machine.name+" machine", func(t *testing.T) {
			t.Parallel()
			var mean figures
			for _, s := range servers {
				f := s.figures(c.machine, c.profile)
				mean.add(f, 1/float64(len(servers)))
				t.Logf("%-10s %v", s.name, f)
				if s.name == auction.name && f.seconds > c.auction {
					t.Errorf("the auction takes %.0f s of simulated time", f.seconds)
				}
				if c.machine.name == steady.name && (f.narrow < 94.5 || f.miss > 3) {
					t.Errorf("%s: %.0f%% of the ranges are within 5%%, and it misses by %.1f%%", s.name, f.narrow, f.miss)
				}
			}
			t.Logf("%-10s %v", "mean", mean)
			if mean.miss > c.allowance*c.halving.miss {
				t.Errorf("it misses by %.2f%%, and halving by %.2f%%", mean.miss, c.halving.miss)
			}
			if mean.seconds > 0.75*c.halving.seconds {
				t.Errorf("it takes %.0f s of simulated time, and halving %.0f s", mean.seconds, c.halving.seconds)
			}
			if mean.held < c.held || mean.width > c.widest {
				t.Errorf("%.0f%% of the ranges hold the median, and they reach %.1f%% to each side", mean.held, mean.width)
			}
		})
	}
}
