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
	// known is the standing after which to poll. Only watch uses it and req.
	known wire.Standing
	req   requester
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
	f.req = u.requester(ctx, time.Time{})
	f.known = standing
	f.userCtx.Go(f.watch)
}

func (u *user) stopFollowing() {
	for i, f := range u.followers {
		if f != nil {
			f.stop()
			u.followers[i] = nil
		}
	}
}

// watch takes one look or one poll, and leaves the next to a new goroutine.
// Decoding a reply doubles a stack, which would otherwise be kept through every wait.
func (f *follower) watch() {
	var err error
	switch {
	case f.req.Context.Err() != nil:
		f.view.leave(f)
		return
	case f.known.Seq == 0:
		f.known, err = f.getCurrentItem(f.req)
	default:
		err = f.getNextBid()
	}
	if err != nil {
		f.known = wire.Standing{}
		f.pause()
	}
	f.userCtx.Go(f.watch)
}

func (f *follower) pause() {
	select {
	case <-time.After(pauseAfterFailure):
	case <-f.req.Context.Done():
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

// getNextBid polls once.
func (f *follower) getNextBid() error {
	began, news := time.Now(), new(wire.Standing)
	f.req.Deadline = began.Add(wire.PollLimit + f.userCtx.Timeout())
	// A server that is shut down answers its polls with 503, and so may the next one that is tried.
	// Servers are shut down seconds apart, so a second 503 within a second is a failure.
	for handedBack := (time.Time{}); ; handedBack = time.Now() {
		poll := f.newPoll(news)
		err := f.req.Send(poll)
		if poll.Status != http.StatusServiceUnavailable || time.Since(handedBack) < time.Second {
			return f.polled(began, news, err)
		}
	}
}

func (f *follower) newPoll(into *wire.Standing) *browse.Request {
	return browse.Get(auctionPath(f.auction)+"/bid?after="+strconv.FormatInt(int64(f.known.Seq), 10), into)
}

// polled checks and records a poll. After a sale no standing is known, since the next item must be looked at first.
func (f *follower) polled(began time.Time, news *wire.Standing, err error) error {
	if f.req.Context.Err() != nil {
		return f.req.Context.Err()
	}
	if err == nil {
		err = checkNews(f.known, *news, time.Since(began))
	}
	f.userCtx.Polled(getNextBid, began, err)
	if err != nil {
		return err
	}
	f.view.received(f, *news)
	if news.State == wire.Sold || news.Item != f.known.Item {
		f.known = wire.Standing{}
	} else {
		f.known = *news
	}
	return nil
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
