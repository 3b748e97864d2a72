package users

import (
	"slices"
	"sync"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
)

// floor is one auction as one group of users sees it. It is where a bid's
// sender meets its receivers, so that BidDelivery can be timed.
type floor struct {
	// position is the auction's place in the site's list.
	position int

	// surveying is a lock, held across requests while users arrive. It guards listing and surveyed.
	surveying chan struct{}
	listing   wire.Page[wire.Auction]
	surveyed  wire.Standing

	mu        sync.Mutex
	followers []*follower
}

func newFloor(position int) *floor {
	return &floor{position: position, surveying: make(chan struct{}, 1)}
}

// page returns the page of the list that holds the auction.
func (fl *floor) page() int { return fl.position / wire.PageSize }

// find picks the auction from that page.
func (fl *floor) find(page wire.Page[wire.Auction]) (wire.AuctionID, error) {
	if i := fl.position % wire.PageSize; i < len(page.Entries) {
		return page.Entries[i].ID, nil
	}
	return 0, driver.Wrong("the site lists %d live auctions, too few for its users", page.Total)
}

// survey reads the auction's page and standing, once for all the users who start mid-way.
func (fl *floor) survey(e errand) (wire.Page[wire.Auction], error) {
	fl.surveying <- struct{}{}
	defer func() { <-fl.surveying }()
	if fl.surveyed.Auction != 0 {
		return fl.listing, nil
	}
	page, err := e.readAuctions(fl.page())
	if err != nil {
		return page, err
	}
	id, err := fl.find(page)
	if err != nil {
		return page, err
	}
	standing, err := e.currentItem(id)
	if err == nil {
		fl.listing, fl.surveyed = page, standing
	}
	return page, err
}

func (fl *floor) enter(f *follower, standing wire.Standing) {
	fl.mu.Lock()
	defer fl.mu.Unlock()
	f.inbox = inbox{standing: standing, first: standing.Seq}
	fl.followers = append(fl.followers, f)
}

func (fl *floor) leave(f *follower) {
	fl.mu.Lock()
	defer fl.mu.Unlock()
	fl.followers = slices.DeleteFunc(fl.followers, func(other *follower) bool { return other == f })
	for _, d := range f.inbox.owed {
		d.ticket.Abandon()
	}
	f.inbox.owed = nil
}

// received notes that a standing has just reached a follower.
func (fl *floor) received(f *follower, standing wire.Standing) {
	now := time.Now()
	fl.mu.Lock()
	defer fl.mu.Unlock()
	f.inbox.receive(standing, now)
}

var errUndelivered = driver.Failf(record.TimedOut, "an accepted bid did not reach a follower within the timeout")

// accepted opens a BidDelivery to each follower for the bid that made standing seq.
func (fl *floor) accepted(seat driver.UserContext, seq wire.Seq, amount wire.Cents, sent time.Time) {
	fl.mu.Lock()
	defer fl.mu.Unlock()
	for _, f := range fl.followers {
		if f.inbox.first != 0 && f.inbox.first < seq {
			f.inbox.expect(delivery{seq: seq, amount: amount, ticket: seat.Begin(bidDelivery, sent)})
		}
	}
	time.AfterFunc(time.Until(sent.Add(seat.Timeout())), func() {
		fl.mu.Lock()
		defer fl.mu.Unlock()
		for _, f := range fl.followers {
			f.inbox.giveUp(seq, time.Now())
		}
	})
}
