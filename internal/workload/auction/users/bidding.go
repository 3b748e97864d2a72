package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
)

func (u *user) joinAuction(req requester) error {
	which := u.visit.count(joinAuction)
	view := u.views[which]
	if u.auctions.Page != view.page() || len(u.auctions.Entries) == 0 {
		if err := u.getActiveAuctions(req); err != nil {
			return err
		}
	}
	id, err := view.find(u.auctions)
	if err != nil {
		return err
	}
	var attendance wire.Attendance
	var auction wire.Auction
	if err := req.Send(browse.Post(auctionPath(id)+"/attend", struct{}{}, &attendance)); err != nil {
		return err
	}
	if _, err := req.currentItem(id, browse.Get(auctionPath(id), &auction)); err != nil {
		return err
	}
	if attendance.Auction != id || auction.ID != id {
		return driver.Wrong("joining auction %d gave auctions %d and %d", id, attendance.Auction, auction.ID)
	}
	u.follow(req.Context, which, id, wire.Standing{})
	return req.checkOwner("attendance", attendance.Account)
}

// offer is a bid that a user has decided on.
type offer struct {
	view    *auctionView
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
			return &offer{f.view, s.Auction, wire.Offer{Item: s.Item, Amount: wire.Raise(u.rng, s.Price)}}
		}
	}
	return nil
}

func (u *user) placeBid(req requester) error {
	var outcome wire.Outcome
	sent := time.Now()
	if err := req.Send(browse.Post(auctionPath(u.offer.auction)+"/bids", u.offer.Offer, &outcome)); err != nil {
		return err
	}
	switch {
	case outcome.Result == wire.Outbid:
	case outcome.Result == wire.Accepted && outcome.Bid != 0 && outcome.Seq != 0:
		u.userCtx.Acknowledged(record.Write{
			Kind:  wire.BidWrite,
			Key:   int64(outcome.Bid),
			Owner: int64(req.account),
			Value: int64(u.offer.Amount),
		})
		u.offer.view.accepted(u.userCtx, outcome.Seq, u.offer.Amount, sent)
	default:
		return driver.Wrong("a bid was answered with %+v", outcome)
	}
	return nil
}
