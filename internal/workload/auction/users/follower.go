package users

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/browse"
)

// follower is the background activity that watches one auction for one user, from JoinAuction to Logout.
type follower struct {
	seat    driver.UserContext
	floor   *floor
	auction wire.AuctionID
	stop    context.CancelFunc
	// inbox is guarded by floor.mu.
	inbox inbox
}

// pauseAfterFailure keeps a follower from hammering a server that is failing.
const pauseAfterFailure = 2 * time.Second

// follow starts a follower. One that is given a standing goes straight to polling.
func (u *user) follow(ctx context.Context, which int, auction wire.AuctionID, standing wire.Standing) {
	ctx, stop := context.WithCancel(ctx)
	f := &follower{seat: u.seat, floor: u.floors[which], auction: auction, stop: stop}
	u.followers[which] = f
	f.floor.enter(f, standing)
	e := u.errand(ctx, time.Time{})
	u.seat.Go(func() {
		defer f.floor.leave(f)
		f.watch(e, standing)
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

func (f *follower) watch(e errand, standing wire.Standing) {
	for e.Context.Err() == nil {
		var err error
		if standing.Seq == 0 {
			standing, err = f.getCurrentItem(e)
		} else {
			standing, err = f.getNextBid(e, standing)
		}
		if err != nil {
			standing = wire.Standing{}
			select {
			case <-time.After(pauseAfterFailure):
			case <-e.Context.Done():
			}
		}
	}
}

func (f *follower) getCurrentItem(e errand) (wire.Standing, error) {
	due := time.Now()
	ticket := f.seat.Begin(getCurrentItem, due)
	e.Deadline = due.Add(f.seat.Timeout())
	standing, err := e.currentItem(f.auction)
	if e.Context.Err() != nil {
		ticket.Abandon()
		return standing, e.Context.Err()
	}
	if err == nil {
		f.floor.received(f, standing)
	}
	ticket.End(time.Now(), err)
	return standing, err
}

// getNextBid polls once. After a sale it returns no standing, since the next item must be looked at first.
func (f *follower) getNextBid(e errand, known wire.Standing) (news wire.Standing, err error) {
	began := time.Now()
	e.Deadline = began.Add(wire.PollLimit + f.seat.Timeout())
	// A server that leaves hands back its polls, and so may the next one. Servers leave seconds apart.
	for handedBack := (time.Time{}); ; handedBack = time.Now() {
		poll := browse.Get(auctionPath(f.auction)+"/bid?after="+strconv.FormatInt(int64(known.Seq), 10), &news)
		if err = e.Send(poll); poll.Status != http.StatusServiceUnavailable || time.Since(handedBack) < time.Second {
			break
		}
	}
	if e.Context.Err() != nil {
		return news, e.Context.Err()
	}
	if err == nil {
		err = checkNews(known, news, time.Since(began))
	}
	f.seat.Polled(getNextBid, began, err)
	if err != nil {
		return news, err
	}
	f.floor.received(f, news)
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
func (e errand) currentItem(auction wire.AuctionID, others ...*browse.Request) (standing wire.Standing, err error) {
	var lot wire.Lot
	path := auctionPath(auction)
	if err := e.Send(append(others, browse.Get(path+"/item", &lot), browse.Get(path+"/bid", &standing))...); err != nil {
		return standing, err
	}
	if err := checkStanding(auction, standing); err != nil {
		return standing, err
	}
	if lot.Auction != auction {
		return standing, driver.Wrong("auction %d is selling an item of auction %d", auction, lot.Auction)
	}
	return standing, e.view(lot.Thumbnail)
}

// latest returns the standing that the follower last saw.
func (f *follower) latest() wire.Standing {
	f.floor.mu.Lock()
	defer f.floor.mu.Unlock()
	return f.inbox.standing
}
