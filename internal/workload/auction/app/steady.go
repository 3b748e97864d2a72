package app

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/sqldb"
)

const (
	// bidsPerSecond is the rate at which an auction's users bid on an item that they can afford.
	bidsPerSecond = 0.159
	// settling is long enough, at some 14 items, for an auction to forget that it began with a fresh one.
	settling = 2 * time.Hour
)

// itemBidding is the bidding on one item. Times count from its opening.
type itemBidding struct {
	opening wire.Cents
	bids    []timedBid
}

type timedBid struct {
	at     time.Duration
	amount wire.Cents
}

// latest returns the last bid or, if there is none, the opening.
func (l itemBidding) latest() timedBid {
	if len(l.bids) == 0 {
		return timedBid{amount: l.opening}
	}
	return l.bids[len(l.bids)-1]
}

func (l itemBidding) length() time.Duration { return l.latest().at + 2*wire.Quiet }

// drawBidding simulates an item from opening to sale.
func drawBidding(s datagen.Stream) itemBidding {
	l := itemBidding{opening: wire.OpeningPrice(s.Rand)}
	for last := l.latest(); wire.Affordable(last.amount); last = l.latest() {
		gap := time.Duration(s.ExpFloat64() / bidsPerSecond * float64(time.Second))
		if gap >= 2*wire.Quiet {
			break
		}
		l.bids = append(l.bids, timedBid{at: last.at + gap, amount: wire.Raise(s.Rand, last.amount)})
	}
	return l
}

// drawMoment simulates an auction for a long random time, and returns the bidding so far on the item
// that is then on sale, and its age. Drawing one item and a point in its bidding would be biased, since
// a random moment falls more often into a long sale.
func drawMoment(s datagen.Stream) (soFar itemBidding, age time.Duration) {
	age = settling + time.Duration(s.Int64N(int64(settling)))
	for soFar = drawBidding(s); age >= soFar.length(); soFar = drawBidding(s) {
		age -= soFar.length()
	}
	for soFar.latest().at > age {
		soFar.bids = soFar.bids[:len(soFar.bids)-1]
	}
	return soFar, age
}

// start is where a live auction stands when a step begins.
type start struct {
	standing wire.Standing
	// quiet is the time left until last call or, after that, until the sale.
	quiet time.Duration
}

// storeSteadyState puts the first item of every live auction on sale, at a moment drawn for the step.
func (state *stepState) storeSteadyState(ctx context.Context) ([]start, error) {
	starts := make([]start, state.blocks)
	var next int64
	err := state.db.Write(ctx, func(tx *sqldb.Tx) error {
		now := time.Now()
		bids := bulkBids(tx)
		next = firstStepID
		standings := tx.Bulk("standings", "id", "seq", "item", "state", "price", "leader")
		for b := range block(len(starts)) {
			if err := ctx.Err(); err != nil {
				return err
			}
			s := datagen.New(state.seed, "steady state", state.step, int(b))
			soFar, age := drawMoment(s)
			if err := tx.Exec(`UPDATE items SET price = ? WHERE id = ?`, soFar.opening, b.liveItem(0)); err != nil {
				return err
			}
			bidders := s.Deck(accountsPerBlock)
			leader := int64(0)
			for _, bid := range soFar.bids {
				leader = b.account(bidders.Deal())
				bids.Add(next, b.liveItem(0), leader, int64(bid.amount), now.Add(bid.at-age).Unix())
				next++
			}
			starts[b] = startAt(b, soFar, age, wire.AccountID(leader))
			st := starts[b].standing
			standings.Add(st.Auction, st.Seq, st.Item, st.State, st.Price, st.Leader)
		}
		return errors.Join(bids.Flush(), standings.Flush())
	})
	if err != nil {
		return nil, err
	}
	return starts, errors.Join(state.ids.Restart(ctx, next), state.histories.noteBids(ctx, state.db, firstStepID, next))
}

func startAt(b block, soFar itemBidding, age time.Duration, leader wire.AccountID) start {
	silence := age - soFar.latest().at
	state := wire.Open
	if silence >= wire.Quiet {
		state = wire.LastCall
	}
	return start{
		standing: wire.Standing{
			Auction: wire.AuctionID(b.liveAuction()),
			Seq:     1,
			Item:    wire.ItemID(b.liveItem(0)),
			State:   state,
			Price:   soFar.latest().amount,
			Leader:  leader,
		},
		quiet: wire.Quiet - silence%wire.Quiet,
	}
}
