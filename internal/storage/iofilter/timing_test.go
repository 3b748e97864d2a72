package iofilter

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestDelayIsOneDeviceUnderAllDisks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &Delay{Latency: 5 * time.Millisecond, Parallel: 2, Bandwidth: 1_000_000}
		took, began := make([]time.Duration, 5), time.Now()
		var all sync.WaitGroup
		for i, size := range []int{10_000, 1000, 1000, 0, 2000} {
			f, err := model.Attach(Disk{}, hollow{})
			must(t, err)
			all.Go(func() {
				switch {
				case size == 0:
					_ = f.Flush()
				case i%2 == 0:
					_ = f.Read(make([]byte, size), 0)
				default:
					_ = f.Write(make([]byte, size), 0)
				}
				took[i] = time.Since(began) / time.Millisecond
			})
			synctest.Wait()
		}
		if all.Wait(); !slices.Equal(took, []time.Duration{15, 6, 12, 17, 22}) {
			t.Errorf("the requests ended after %d ms", took)
		}
	})
}

// contend runs disks a and b, of weights 2 and 1, at some depths on a device of 1,600 requests a second.
// It returns their rates, and the tally, of the last four seconds of five.
func contend(t *testing.T, threshold time.Duration, depths [2]int) (rates [2]float64, tally Tally) {
	synctest.Test(t, func(t *testing.T) {
		chain := Chain{
			{"shares", &Shares{Threshold: threshold, Weights: map[string]int{"a": 2}}},
			{"delay", &Delay{Latency: 5 * time.Millisecond, Parallel: 8}},
		}
		var all sync.WaitGroup
		var done [2]atomic.Int64
		counts, began := &Counts{}, time.Now()
		for i, name := range []string{"a", "b"} {
			f, err := chain.Attach(Disk{Name: name, Temporary: true, Counts: counts}, hollow{})
			must(t, err)
			for range depths[i] {
				all.Go(func() {
					for p := make([]byte, Block); f.Read(p, 0) == nil && time.Since(began) <= 5*time.Second; {
						if time.Since(began) > time.Second {
							done[i].Add(1)
						}
					}
				})
			}
		}
		time.Sleep(time.Second)
		early := counts.Tally()
		all.Wait()
		rates, tally = [2]float64{float64(done[0].Load()) / 4, float64(done[1].Load()) / 4}, counts.Tally().Since(early)
	})
	return rates, tally
}

func TestSharesDivideAContendedDevice(t *testing.T) {
	for _, depths := range [][2]int{{64, 64}, {32, 128}, {128, 32}} {
		rates, _ := contend(t, 10*time.Millisecond, depths)
		t.Logf("depths %v: %v a second", depths, rates)
		if ratio := rates[0] / rates[1]; ratio < 1.8 || ratio > 2.2 || rates[0]+rates[1] < 0.95*1600 {
			t.Errorf("at depths %v the rates are %v, and should be 2:1 of 1,600", depths, rates)
		}
	}
}

func TestSharesHoldNobodyBackWithoutContention(t *testing.T) {
	for name, c := range map[string]struct {
		threshold time.Duration
		depths    [2]int
		want      [2]float64
	}{
		"a device with room":  {10 * time.Millisecond, [2]int{2, 4}, [2]float64{400, 800}},
		"below the threshold": {time.Second, [2]int{32, 32}, [2]float64{800, 800}},
		"alone, however slow": {time.Millisecond, [2]int{0, 128}, [2]float64{0, 1600}},
	} {
		rates, tally := contend(t, c.threshold, c.depths)
		if tally.Held > 0 || rates[0] < 0.97*c.want[0] || rates[1] < 0.97*c.want[1] {
			t.Errorf("%s: %d requests were held, and the rates are %v, not %v", name, tally.Held, rates, c.want)
		}
	}
}

func TestWhatADiskLeavesGoesToTheOther(t *testing.T) {
	if rates, _ := contend(t, 10*time.Millisecond, [2]int{1, 128}); rates[0] < 60 || rates[0]+rates[1] < 0.95*1600 {
		t.Errorf("the rates are %v; without shares, the first would be 12", rates)
	}
}
