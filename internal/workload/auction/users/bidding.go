package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/browse"
)

func (u *user) joinAuction(e errand) error {
	which := u.visit.count(joinAuction)
	floor := u.floors[which]
	if u.auctions.Page != floor.page() || len(u.auctions.Entries) == 0 {
		if err := u.getActiveAuctions(e); err != nil {
			return err
		}
	}
	id, err := floor.find(u.auctions)
	if err != nil {
		return err
	}
	var attendance wire.Attendance
	var auction wire.Auction
	if err := e.Send(browse.Post(auctionPath(id)+"/attend", struct{}{}, &attendance)); err != nil {
		return err
	}
	if _, err := e.currentItem(id, browse.Get(auctionPath(id), &auction)); err != nil {
		return err
	}
	if attendance.Auction != id || auction.ID != id {
		return driver.Wrong("joining auction %d gave auctions %d and %d", id, attendance.Auction, auction.ID)
	}
	u.follow(e.Context, which, id, wire.Standing{})
	return e.own("attendance", attendance.Account)
}

// offer is a bid that a user has decided on.
type offer struct {
	floor   *floor
	auction wire.AuctionID
	wire.Offer
}

const chanceOfBidding = 0.1

// considerBidding goes through the attended auctions, and returns at most one offer.
func (u *user) considerBidding() *offer {
	// Neither auction always comes first, or it would get more of the bids.
	first := u.rng.IntN(auctionsAttended)
	for i := range auctionsAttended {
		f := u.followers[(first+i)%auctionsAttended]
		if f == nil {
			continue
		}
		s := f.latest()
		wanted := s.Seq > 0 && s.State != wire.Sold && s.Leader != u.browser.session.account && wire.Affordable(s.Price)
		if wanted && u.rng.Float64() < chanceOfBidding {
			return &offer{f.floor, s.Auction, wire.Offer{Item: s.Item, Amount: wire.Raise(u.rng, s.Price)}}
		}
	}
	return nil
}

func (u *user) placeBid(e errand) error {
	var outcome wire.Outcome
	sent := time.Now()
	if err := e.Send(browse.Post(auctionPath(u.offer.auction)+"/bids", u.offer.Offer, &outcome)); err != nil {
		return err
	}
	switch {
	case outcome.Result == wire.Outbid:
	case outcome.Result == wire.Accepted && outcome.Bid != 0 && outcome.Seq != 0:
		u.seat.Acknowledged(record.Write{Kind: wire.BidWrite, Key: int64(outcome.Bid), Owner: int64(e.account), Value: int64(u.offer.Amount)})
		u.offer.floor.accepted(u.seat, outcome.Seq, u.offer.Amount, sent)
	default:
		return driver.Wrong("a bid was answered with %+v", outcome)
	}
	return nil
}
