package app

import (
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/datagen"
)

func TestItemLives(t *testing.T) {
	const n = 5000
	s := datagen.New(testSeed, "lives")
	var length time.Duration
	bids := 0
	for range n {
		l := drawBidding(s)
		length, bids = length+l.length(), bids+len(l.bids)
	}
	t.Logf("an item lives %v and %.1f bids", length/n, float64(bids)/n)
	expectWithin(t, "mean life", length/n, 8*time.Minute, 9*time.Minute)
	expectWithin(t, "mean bids", float64(bids)/n, 70, 80)
}

// By renewal theory, a random moment finds an item of mean age E[L²] / 2E[L], and at last call for Quiet / E[L] of the time.
func TestMomentsAreInTheSteadyState(t *testing.T) {
	const n = 4000
	s := datagen.New(testSeed, "moments")
	var lengths, squares, ages, lastCalls float64
	for range n {
		length := drawBidding(s).length().Seconds()
		lengths, squares = lengths+length, squares+length*length

		soFar, age := drawMoment(s)
		ages += age.Seconds()
		start := startAt(0, soFar, age, 0)
		expectWithin(t, "quiet time left", start.quiet, 1, wire.Quiet)
		if start.standing.State == wire.LastCall {
			lastCalls++
		}
	}
	expectWithin(t, "mean age over the expected", ages/n/(squares/2/lengths), 0.94, 1.06)
	expectWithin(t, "last calls over the expected", lastCalls/n/(wire.Quiet.Seconds()*n/lengths), 0.8, 1.3)
}

func TestAuctionsStartAtTheirDrawnMoments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := smallApp(t)
		v := logIn(t, a, 0)
		for step := range 5 {
			time.Sleep(time.Minute)
			mustPrepare(t, a, 30, step)
			began, got := time.Now(), v.standing()
			soFar, age := drawMoment(datagen.New(testSeed, "steady state", step, 0))
			want := startAt(0, soFar, age, got.Leader)
			expect(t, "standing", got, want.standing)
			expect(t, "stored bids", count(t, a, `SELECT count(*) FROM bids WHERE item = ?`, got.Item), len(soFar.bids))
			expectWithin(t, "leader", got.Leader, wire.AccountID(min(1, len(soFar.bids))), accountsPerBlock)
			v.await(got.Seq)
			expect(t, "time of the first call", time.Since(began), want.quiet)
			v.awaitSale()
			expect(t, "findings", len(findingsOf(t, a)), 0)
		}
	})
}
