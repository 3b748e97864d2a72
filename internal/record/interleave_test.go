package record

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestExactlyOneVariantHasEachMomentAndItsClocksAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		of, seed := 2+random.IntN(5), random.Uint64()
		turn := time.Duration(20+random.IntN(3000)) * time.Millisecond
		wall, step := time.Duration(random.Int64N(int64(time.Hour))), time.Duration(random.Int64N(int64(time.Hour)))
		loaded := 0
		for place := range of {
			in := &Interleaving{Place: place, Of: of, Turn: turn, Seed: seed}
			load, running := in.LoadAtWall(wall)
			if running {
				loaded++
			}
			if next := in.WallAtLoad(load); running && next != wall || !running && next <= wall {
				t.Fatalf("%+v: at %v the load clock shows %v, which it runs at at %v", in, wall, load, next)
			}
			if got := in.StepAtWall(in.WallAtStep(step)); got != step {
				t.Fatalf("%+v: %v came back as %v", in, step, got)
			}
		}
		if loaded != 1 {
			t.Fatalf("at %v, %d of %d variants have load", wall, loaded, of)
		}
	}
}

func TestASteadyDriftFavoursNoPlace(t *testing.T) {
	for of := 2; of <= 5; of++ {
		leads := 0
		for place := range of {
			in := &Interleaving{Place: place, Of: of, Turn: time.Second, Seed: 7}
			for cycle := 0; cycle < 200; cycle += 2 {
				if sum := in.SlotOf(cycle) + in.SlotOf(cycle+1); sum != 2*(cycle+1)*of-1 {
					t.Fatalf("%+v has the slots %d and %d", in, in.SlotOf(cycle), in.SlotOf(cycle+1))
				}
				if place == 0 && in.SlotOf(cycle)%of == 0 {
					leads++
				}
			}
		}
		if leads < 50/of || leads > 150/of {
			t.Errorf("the first of %d leads %d times in 100", of, leads)
		}
	}
}
