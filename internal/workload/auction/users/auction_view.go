package users

import (
	"slices"
	"sync"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
)

// auctionView is one auction as one group of users sees it. The sender of a bid and
// its receivers share it, so that BidDelivery can be timed.
type auctionView struct {
	// position is the auction's place in the site's list.
	position int

	// fetchLock is a lock, held across requests while users arrive. It guards listing and fetched.
	fetchLock chan struct{}
	listing   wire.Page[wire.Auction]
	fetched   wire.Standing

	mu        sync.Mutex
	followers []*follower
}

func newAuctionView(position int) *auctionView {
	return &auctionView{position: position, fetchLock: make(chan struct{}, 1)}
}

// page returns the page of the list that holds the auction.
func (av *auctionView) page() int { return av.position / wire.PageSize }

// find picks the auction from that page.
func (av *auctionView) find(page wire.Page[wire.Auction]) (wire.AuctionID, error) {
	if i := av.position % wire.PageSize; i < len(page.Entries) {
		return page.Entries[i].ID, nil
	}
	return 0, driver.Wrong("the site lists %d live auctions, too few for its users", page.Total)
}

// fetchOnce reads the auction's page and standing, once for all the users who start mid-way.
func (av *auctionView) fetchOnce(req requester) (wire.Page[wire.Auction], error) {
	av.fetchLock <- struct{}{}
	defer func() { <-av.fetchLock }()
	if av.fetched.Auction != 0 {
		return av.listing, nil
	}
	page, err := req.readAuctions(av.page())
	if err != nil {
		return page, err
	}
	id, err := av.find(page)
	if err != nil {
		return page, err
	}
	standing, err := req.currentItem(id)
	if err == nil {
		av.listing = page
		av.fetched = standing
	}
	return page, err
}

func (av *auctionView) enter(f *follower, standing wire.Standing) {
	av.mu.Lock()
	defer av.mu.Unlock()
	f.inbox = inbox{standing: standing, first: standing.Seq}
	av.followers = append(av.followers, f)
}

func (av *auctionView) leave(f *follower) {
	av.mu.Lock()
	defer av.mu.Unlock()
	av.followers = slices.DeleteFunc(av.followers, func(other *follower) bool { return other == f })
	for _, d := range f.inbox.pending {
		d.ticket.Abandon()
	}
	f.inbox.pending = nil
}

// received notes that a standing has just reached a follower.
func (av *auctionView) received(f *follower, standing wire.Standing) {
	now := time.Now()
	av.mu.Lock()
	defer av.mu.Unlock()
	f.inbox.receive(standing, now)
}

var errUndelivered = driver.Failf(record.TimedOut, "an accepted bid did not reach a follower within the timeout")

// accepted begins a BidDelivery operation for each follower, for the bid that made standing seq.
func (av *auctionView) accepted(userCtx driver.UserContext, seq wire.Seq, amount wire.Cents, sent time.Time) {
	av.mu.Lock()
	defer av.mu.Unlock()
	for _, f := range av.followers {
		if f.inbox.first != 0 && f.inbox.first < seq {
			f.inbox.expect(delivery{seq: seq, amount: amount, ticket: userCtx.Begin(bidDelivery, sent)})
		}
	}
	time.AfterFunc(time.Until(sent.Add(userCtx.Timeout())), func() {
		av.mu.Lock()
		defer av.mu.Unlock()
		for _, f := range av.followers {
			f.inbox.giveUp(seq, time.Now())
		}
	})
}
