package users

import (
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/auction/wire"
)

// inbox matches accepted bids with the standings that reach one follower. Either
// can come first: news of a bid often overtakes the reply to its bidder.
type inbox struct {
	// standing is the latest standing, and first is the Seq of the earliest.
	// Bids up to that one were made before the follower joined.
	standing wire.Standing
	first    wire.Seq
	recent   []receipt
	pending  []delivery
}

// receipt is a standing's arrival.
type receipt struct {
	seq   wire.Seq
	price wire.Cents
	at    time.Time
}

// keptReceipts is more standings than an auction makes within any timeout.
const keptReceipts = 8

// delivery is an accepted bid on its way to a follower.
type delivery struct {
	seq    wire.Seq
	amount wire.Cents
	ticket driver.Ticket
}

// settledBy ends the delivery if the receipt is of that bid, or of later news that supersedes it.
func (d delivery) settledBy(r receipt) bool {
	if r.seq < d.seq {
		return false
	}
	var err error
	if r.seq == d.seq && r.price != d.amount {
		err = driver.Wrong("a bid of %d reached a follower as %d", d.amount, r.price)
	}
	d.ticket.End(r.at, err)
	return true
}

func (in *inbox) receive(standing wire.Standing, at time.Time) {
	in.standing = standing
	if in.first == 0 {
		in.first = standing.Seq
	}
	r := receipt{standing.Seq, standing.Price, at}
	if len(in.recent) == keptReceipts {
		in.recent = slices.Delete(in.recent, 0, 1)
	}
	in.recent = append(in.recent, r)
	in.settle(func(d delivery) bool { return d.settledBy(r) })
}

func (in *inbox) expect(d delivery) {
	if !slices.ContainsFunc(in.recent, d.settledBy) {
		in.pending = append(in.pending, d)
	}
}

func (in *inbox) giveUp(seq wire.Seq, at time.Time) {
	in.settle(func(d delivery) bool {
		if d.seq == seq {
			d.ticket.End(at, errUndelivered)
		}
		return d.seq == seq
	})
}

// settle calls end once for each pending delivery, and keeps those for which it returns false.
func (in *inbox) settle(end func(delivery) bool) {
	kept := in.pending[:0]
	for _, d := range in.pending {
		if !end(d) {
			kept = append(kept, d)
		}
	}
	in.pending = kept
}
