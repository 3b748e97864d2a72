package app

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
)

// awaitSale follows auction 1 until its item is sold.
func (v visitor) awaitSale() wire.Standing {
	s := v.standing()
	for s.State != wire.Sold && !v.tb.Failed() {
		s = v.await(s.Seq)
	}
	return s
}

func TestLastCallSaleAndNextItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := logIn(t, smallApp(t), 0)
		v.raise()
		time.Sleep(wire.Quiet + time.Second)
		expect(t, "state after a quiet spell", v.standing().State, wire.LastCall)

		want, write := v.raise()
		began := time.Now()
		expect(t, "standing after a bid at last call", v.await(want.Seq-1), want)
		for i, state := range []wire.State{wire.LastCall, wire.Sold} {
			want.Seq, want.State = want.Seq+1, state
			expect(t, "next standing", v.await(want.Seq-1), want)
			expect(t, "its time", time.Since(began), time.Duration(i+1)*wire.Quiet)
		}

		next := v.await(want.Seq)
		expect(t, "time of the next item", time.Since(began), 2*wire.Quiet)
		lots := allPages[wire.Lot](v, "/api/auctions/1/items")
		expect(t, "next item", next, wire.Standing{Auction: 1, Seq: want.Seq + 1, Item: lots[1].ID, State: wire.Open, Price: lots[1].Price})
		expect(t, "item on sale", get[wire.Lot](v, "/api/auctions/1/item"), lots[1])
		expect(t, "price of the sold item", lots[0].Price, want.Price)
		expect(t, "newest purchase", allPages[wire.Lot](v, "/api/me/purchases")[0], lots[0])
		expect(t, "bid on the sold item", v.offer(want.Item, 2*want.Price), wire.Outcome{Result: wire.Outbid})
		expect(t, "findings", len(findingsOf(t, v.app, write)), 0)
	})
}

func TestAuctionsRelistTheirItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := logIn(t, smallApp(t), 0)
		stock := allPages[wire.Lot](v, "/api/auctions/1/items")
		v.awaitSale()
		time.Sleep(time.Duration(2*len(stock))*2*wire.Quiet + time.Second)

		lots := allPages[wire.Lot](v, "/api/auctions/1/items")
		expect(t, "items", len(lots), 2*len(stock)+2)
		for i, lot := range lots {
			expect(t, "thumbnail", lot.Thumbnail, stock[i%len(stock)].Thumbnail)
		}
		s, write := v.raise()
		expect(t, "item on sale", s.Item, lots[len(lots)-1].ID)
		checkImage(v, get[wire.Item](v, "/api/items/%d", s.Item).Full, 740_000)
		expect(t, "buyer", v.awaitSale().Leader, v.Account)
		expect(t, "findings", len(findingsOf(t, v.app, write)), 0)
	})
}

func TestRacingBids(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := smallApp(t)
		bidders := make([]visitor, 16)
		for i := range bidders {
			bidders[i] = logIn(t, a, i)
		}
		// Each amount is offered by two bidders at once, and later rounds meet the timers too.
		var writes []record.Write
		for range 8 {
			before := bidders[0].standing()
			amount := func(i int) wire.Cents { return before.Price + wire.Cents(1+i/2) }
			outcomes := make([]wire.Outcome, len(bidders))
			var racing sync.WaitGroup
			for i, v := range bidders {
				racing.Go(func() { outcomes[i] = v.offer(before.Item, amount(i)) })
			}
			racing.Wait()

			after, winners := bidders[0].standing(), map[wire.Cents]wire.AccountID{}
			for i, outcome := range outcomes {
				if outcome.Result == wire.Accepted {
					expect(t, "another winner at that amount", winners[amount(i)], 0)
					winners[amount(i)] = bidders[i].Account
					writes = append(writes, record.Write{Kind: wire.BidWrite, Key: int64(outcome.Bid), Owner: int64(bidders[i].Account), Value: int64(amount(i))})
				}
			}
			expect(t, "price", after.Price, amount(len(bidders)-1))
			expect(t, "leader", after.Leader, winners[after.Price])
			expect(t, "state", after.State, wire.Open)
			time.Sleep(wire.Quiet)
		}
		bidders[0].awaitSale()
		expect(t, "findings", len(findingsOf(t, a, writes...)), 0)
	})
}

func TestCallOvertakenByABidDoesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := logIn(t, smallApp(t), 0)
		want, _ := v.raise()
		v.app.state.Load().call(1, want.Seq-1)
		expect(t, "standing", v.standing(), want)
	})
}

func TestPollsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := logIn(t, smallApp(t), 0)
		// end starts more polls than there are connections, acts, and expects them all to end at once.
		end := func(ctx context.Context, cause string, status int, act func()) {
			target := "/api/auctions/1/bid?after=" + strconv.FormatInt(int64(v.standing().Seq), 10)
			var polls sync.WaitGroup
			for range 50 {
				polls.Go(func() { expect(t, "status after "+cause, v.send(ctx, http.MethodGet, target, nil).Code, status) })
			}
			synctest.Wait()
			began := time.Now()
			act()
			polls.Wait()
			expect(t, "wait after "+cause, time.Since(began), 0)
		}
		abandoned, abandon := context.WithCancel(t.Context())
		end(abandoned, "leaving", http.StatusServiceUnavailable, abandon)
		end(t.Context(), "a bid", http.StatusOK, func() { v.raise() })
		end(t.Context(), "Prepare", http.StatusServiceUnavailable, func() { mustPrepare(t, v.app, 30, 1) })
		end(t.Context(), "Close", http.StatusServiceUnavailable, func() { expect(t, "Close", v.app.Close(), nil) })
	})
}

func TestNothingIsAnnouncedUntilStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var faults atomic.Int64
		v := logIn(t, mustPrepare(t, openApp(t, workload.Site{Fault: func(error) { faults.Add(1) }}), 30, 0), 0)
		want, _ := v.raise()
		tamper(t, v.app, `CREATE TRIGGER broken BEFORE UPDATE ON standings WHEN old.id = 1 BEGIN SELECT raise(ABORT, 'broken'); END`)
		bids := count(t, v.app, `SELECT count(*) FROM bids`)

		w := v.send(t.Context(), http.MethodPost, "/api/auctions/1/bids", []byte(`{"item":1,"amount":500000}`))
		expect(t, "status of a bid", w.Code, http.StatusInternalServerError)
		expect(t, "faults", faults.Load(), 1)
		expect(t, "stored bids", count(t, v.app, `SELECT count(*) FROM bids`), bids)

		began := time.Now()
		expect(t, "poll without news", v.await(want.Seq), want)
		expect(t, "its time", time.Since(began), wire.PollLimit)
		expectWithin(t, "faults with the failed last calls", faults.Load(), 16, 17)

		tamper(t, v.app, `DROP TRIGGER broken`)
		expect(t, "state once mended", v.await(want.Seq).State, wire.LastCall)
	})
}
