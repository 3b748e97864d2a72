package users

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
)

// follower is the background activity that watches one auction for one user, from JoinAuction to Logout.
type follower struct {
	userCtx driver.UserContext
	view    *auctionView
	auction wire.AuctionID
	stop    context.CancelFunc
	// inbox is guarded by auctionView.mu.
	inbox inbox
}

// pauseAfterFailure keeps a follower from hammering a server that is failing.
const pauseAfterFailure = 2 * time.Second

// follow starts a follower. One that is given a standing goes straight to polling.
func (u *user) follow(ctx context.Context, which int, auction wire.AuctionID, standing wire.Standing) {
	ctx, stop := context.WithCancel(ctx)
	f := &follower{userCtx: u.userCtx, view: u.views[which], auction: auction, stop: stop}
	u.followers[which] = f
	f.view.enter(f, standing)
	req := u.requester(ctx, time.Time{})
	u.userCtx.Go(func() {
		defer f.view.leave(f)
		f.watch(req, standing)
	})
}

func (u *user) stopFollowing() {
	for i, f := range u.followers {
		if f != nil {
			f.stop()
			u.followers[i] = nil
		}
	}
}

func (f *follower) watch(req requester, standing wire.Standing) {
	for req.Context.Err() == nil {
		var err error
		if standing.Seq == 0 {
			standing, err = f.getCurrentItem(req)
		} else {
			standing, err = f.getNextBid(req, standing)
		}
		if err != nil {
			standing = wire.Standing{}
			select {
			case <-time.After(pauseAfterFailure):
			case <-req.Context.Done():
			}
		}
	}
}

func (f *follower) getCurrentItem(req requester) (wire.Standing, error) {
	due := time.Now()
	ticket := f.userCtx.Begin(getCurrentItem, due)
	req.Deadline = due.Add(f.userCtx.Timeout())
	standing, err := req.currentItem(f.auction)
	if req.Context.Err() != nil {
		ticket.Abandon()
		return standing, req.Context.Err()
	}
	if err == nil {
		f.view.received(f, standing)
	}
	ticket.End(time.Now(), err)
	return standing, err
}

// getNextBid polls once. After a sale it returns no standing, since the next item must be looked at first.
func (f *follower) getNextBid(req requester, known wire.Standing) (news wire.Standing, err error) {
	began := time.Now()
	req.Deadline = began.Add(wire.PollLimit + f.userCtx.Timeout())
	// A server that is shut down answers its polls with 503, and so may the next one that is tried.
	// Servers are shut down seconds apart, so a second 503 within a second is a failure.
	for handedBack := (time.Time{}); ; handedBack = time.Now() {
		poll := browse.Get(auctionPath(f.auction)+"/bid?after="+strconv.FormatInt(int64(known.Seq), 10), &news)
		err = req.Send(poll)
		if poll.Status != http.StatusServiceUnavailable || time.Since(handedBack) < time.Second {
			break
		}
	}
	if req.Context.Err() != nil {
		return news, req.Context.Err()
	}
	if err == nil {
		err = checkNews(known, news, time.Since(began))
	}
	f.userCtx.Polled(getNextBid, began, err)
	if err != nil {
		return news, err
	}
	f.view.received(f, news)
	if news.State == wire.Sold || news.Item != known.Item {
		return wire.Standing{}, nil
	}
	return news, nil
}

func checkNews(known, news wire.Standing, waited time.Duration) error {
	unchanged := news == known && waited > wire.PollLimit/2
	if !unchanged && (news.Seq <= known.Seq || news.Item == known.Item && news.Price < known.Price) {
		return driver.Wrong("a poll after %+v gave %+v", known, news)
	}
	return checkStanding(known.Auction, news)
}

func checkStanding(auction wire.AuctionID, s wire.Standing) error {
	stateKnown := s.State == wire.Open || s.State == wire.LastCall || s.State == wire.Sold
	if s.Auction != auction || s.Seq <= 0 || s.Item == 0 || s.Price <= 0 || !stateKnown {
		return driver.Wrong("auction %d has the standing %+v", auction, s)
	}
	return nil
}

// currentItem looks at the item on sale and its bidding, along with any other requests.
func (req requester) currentItem(
	auction wire.AuctionID, others ...*browse.Request,
) (standing wire.Standing, err error) {
	var lot wire.Lot
	path := auctionPath(auction)
	own := []*browse.Request{browse.Get(path+"/item", &lot), browse.Get(path+"/bid", &standing)}
	if err := req.Send(append(others, own...)...); err != nil {
		return standing, err
	}
	if err := checkStanding(auction, standing); err != nil {
		return standing, err
	}
	if lot.Auction != auction {
		return standing, driver.Wrong("auction %d is selling an item of auction %d", auction, lot.Auction)
	}
	return standing, req.view(lot.Thumbnail)
}

// latest returns the standing that the follower last saw.
func (f *follower) latest() wire.Standing {
	f.view.mu.Lock()
	defer f.view.mu.Unlock()
	return f.inbox.standing
}
