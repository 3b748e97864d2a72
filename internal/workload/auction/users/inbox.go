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
	// standing is the latest, and first the number of the earliest. Bids up to that one were before its time.
	standing wire.Standing
	first    wire.Seq
	recent   []receipt
	owed     []delivery
}

// receipt is a standing's arrival.
type receipt struct {
	seq   wire.Seq
	price wire.Cents
	at    time.Time
}

// keptReceipts is more than an auction makes within any timeout.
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
		in.owed = append(in.owed, d)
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

// settle offers each owed delivery to end, once, and keeps those that it did not end.
func (in *inbox) settle(end func(delivery) bool) {
	kept := in.owed[:0]
	for _, d := range in.owed {
		if !end(d) {
			kept = append(kept, d)
		}
	}
	in.owed = kept
}
