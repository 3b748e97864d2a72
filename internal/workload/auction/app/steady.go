package app

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/datagen"
	"tilemark/internal/workload/sqldb"
)

const (
	// bidsPerSecond is the rate at which an auction's users bid on an item that they can afford.
	bidsPerSecond = 0.159
	// settling is long enough, at some 14 items, for an auction to forget that it began with a fresh one.
	settling = 2 * time.Hour
)

// life is the bidding on one item. Times count from its opening.
type life struct {
	opening wire.Cents
	bids    []lifeBid
}

type lifeBid struct {
	at     time.Duration
	amount wire.Cents
}

// latest returns the last bid or, if there is none, the opening.
func (l life) latest() lifeBid {
	if len(l.bids) == 0 {
		return lifeBid{amount: l.opening}
	}
	return l.bids[len(l.bids)-1]
}

func (l life) length() time.Duration { return l.latest().at + 2*wire.Quiet }

// drawLife simulates an item from opening to sale.
func drawLife(s datagen.Stream) life {
	l := life{opening: wire.OpeningPrice(s.Rand)}
	for last := l.latest(); wire.Affordable(last.amount); last = l.latest() {
		gap := time.Duration(s.ExpFloat64() / bidsPerSecond * float64(time.Second))
		if gap >= 2*wire.Quiet {
			break
		}
		l.bids = append(l.bids, lifeBid{at: last.at + gap, amount: wire.Raise(s.Rand, last.amount)})
	}
	return l
}

// drawMoment simulates an auction for a long random time, and returns the life so far of the item then
// on sale, and its age. Drawing one life and a point in it would not do: a moment falls more often in a long life.
func drawMoment(s datagen.Stream) (sofar life, age time.Duration) {
	age = settling + time.Duration(s.Int64N(int64(settling)))
	for sofar = drawLife(s); age >= sofar.length(); sofar = drawLife(s) {
		age -= sofar.length()
	}
	for sofar.latest().at > age {
		sofar.bids = sofar.bids[:len(sofar.bids)-1]
	}
	return sofar, age
}

// start is where a live auction stands when a step begins.
type start struct {
	standing wire.Standing
	// quiet is the time left until last call or, after that, until the sale.
	quiet time.Duration
}

// storeSteadyState puts the first item of every live auction on sale, at a moment drawn for the step.
func (f *floor) storeSteadyState(ctx context.Context) ([]start, error) {
	starts := make([]start, f.blocks)
	var next int64
	err := f.db.Write(ctx, func(tx *sqldb.Tx) error {
		now, bids := time.Now(), bulkBids(tx)
		next = firstStepID
		standings := tx.Bulk("standings", "id", "seq", "item", "state", "price", "leader")
		for b := range block(len(starts)) {
			if err := ctx.Err(); err != nil {
				return err
			}
			s := datagen.New(f.seed, "steady state", f.step, int(b))
			sofar, age := drawMoment(s)
			if err := tx.Exec(`UPDATE items SET price = ? WHERE id = ?`, sofar.opening, b.liveItem(0)); err != nil {
				return err
			}
			bidders, leader := s.Deck(accountsPerBlock), int64(0)
			for _, bid := range sofar.bids {
				leader = b.account(bidders.Deal())
				bids.Add(next, b.liveItem(0), leader, int64(bid.amount), now.Add(bid.at-age).Unix())
				next++
			}
			starts[b] = startAt(b, sofar, age, wire.AccountID(leader))
			st := starts[b].standing
			standings.Add(st.Auction, st.Seq, st.Item, st.State, st.Price, st.Leader)
		}
		return errors.Join(bids.Flush(), standings.Flush())
	})
	if err != nil {
		return nil, err
	}
	return starts, errors.Join(f.ids.Restart(ctx, next), f.archive.noteBids(ctx, f.db, firstStepID, next))
}

func startAt(b block, sofar life, age time.Duration, leader wire.AccountID) start {
	silence, state := age-sofar.latest().at, wire.Open
	if silence >= wire.Quiet {
		state = wire.LastCall
	}
	return start{
		standing: wire.Standing{
			Auction: wire.AuctionID(b.liveAuction()),
			Seq:     1,
			Item:    wire.ItemID(b.liveItem(0)),
			State:   state,
			Price:   sofar.latest().amount,
			Leader:  leader,
		},
		quiet: wire.Quiet - silence%wire.Quiet,
	}
}
