package users

import (
	"context"
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
)

// user is one person during one step.
type user struct {
	userCtx driver.UserContext
	browser *browser
	views   *[auctionsAttended]*auctionView
	// route decides the sequence and times of operations, and rng all that
	// depends on replies. So the route is the same however the server behaves.
	route, rng *rand.Rand

	visit visit
	// firstWait is the wait before the first turn, and negative once that has been taken.
	firstWait time.Duration
	// offer is set while the turn is a PlaceBid.
	offer     *offer
	followers [auctionsAttended]*follower

	// What the user has on its screen.
	auctions wire.Page[wire.Auction]
	lots     []wire.Lot
	full     workload.Image
}

func newUser(userCtx driver.UserContext, b *browser, views *[auctionsAttended]*auctionView) *user {
	u := &user{userCtx: userCtx, browser: b, views: views, route: userCtx.Rand(0), rng: userCtx.Rand(1)}
	u.visit, u.firstWait = midway(u.route)
	b.images.Clear()
	return u
}

func (u *user) requester(ctx context.Context, deadline time.Time) requester {
	base := browse.Requester{Context: ctx, Deadline: deadline, Client: u.browser.client}
	return requester{Requester: base, browser: u.browser}.as(u.browser.session)
}

// Connect fetches what a user at this point of its visit would already have.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	if u.visit.op == homePage {
		u.browser.leave()
	}
	if u.visit.count(login) == 0 {
		return driver.ErrIdle
	}
	req, err := u.loggedIn(u.requester(ctx, deadline))
	if err != nil {
		return err
	}
	// The user has seen the page of the auction that it joins next, or else of its last.
	for _, view := range u.views[:min(u.visit.count(joinAuction)+1, auctionsAttended)] {
		u.auctions, err = view.fetchOnce(req)
		if err != nil {
			return err
		}
	}
	switch u.visit.op {
	case getItemDetail:
		err = u.readLots(req)
	case getImageForItem:
		_, err = u.readItem(req)
	}
	return err
}

// Start follows the auctions that the user would already have joined.
func (u *user) Start(ctx context.Context) {
	for i, view := range u.views[:u.visit.count(joinAuction)] {
		if standing := view.fetched; standing.Auction != 0 && u.browser.session.account != 0 {
			u.follow(ctx, i, standing.Auction, standing)
		}
	}
}

// Number implements driver.Numbered.
func (u *user) Number() int { return u.browser.user }

// Leave implements driver.Leaver.
func (u *user) Leave() { u.stopFollowing() }

// Next implements driver.User.
func (u *user) Next() driver.NextOp {
	if wait := u.firstWait; wait >= 0 {
		u.firstWait = -1
		return driver.NextOp{Op: u.visit.op, Pace: driver.Cycle, Wait: wait}
	}
	if u.offer == nil && leadsToBidding(u.visit.op) {
		u.offer = u.considerBidding()
		if u.offer != nil {
			return driver.NextOp{Op: placeBid, Pace: driver.Aside}
		}
	}
	if u.visit.op == logout {
		u.endVisit()
	}
	u.offer = nil
	u.visit.advance(u.route)
	return driver.NextOp{Op: u.visit.op, Pace: driver.Cycle, Wait: cycle(u.route)}
}

func (u *user) endVisit() {
	u.stopFollowing()
	u.browser.leave()
	u.auctions = wire.Page[wire.Auction]{}
	u.lots = nil
	u.full = workload.Image{}
}

// Do implements driver.User. An operation needs a deep stack; on a goroutine of its own, the user does not keep it.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	done := make(chan error, 1)
	go func() { done <- u.perform(ctx, deadline) }()
	return <-done
}

// perform carries out the present operation. One that lacks what an earlier, failed one
// should have brought fetches that first, so one failure does not become many.
func (u *user) perform(ctx context.Context, deadline time.Time) error {
	req := u.requester(ctx, deadline)
	switch u.visit.op {
	case homePage:
		return req.homePage()
	case login:
		return u.logIn(req)
	}
	req, err := u.loggedIn(req)
	if err != nil {
		return err
	}
	if u.offer != nil {
		return u.placeBid(req)
	}
	return actions[u.visit.op](u, req)
}

// actions holds the operations of a logged-in user.
var actions = [...]func(*user, requester) error{
	getUserProfile:       (*user).getProfile,
	getActiveAuctions:    (*user).getActiveAuctions,
	joinAuction:          (*user).joinAuction,
	getAuctionDetail:     (*user).getAuctionDetail,
	getItemDetail:        (*user).getItemDetail,
	getImageForItem:      (*user).getImage,
	getBidHistory:        (*user).getBidHistory,
	getAttendanceHistory: (*user).getAttendanceHistory,
	getPurchaseHistory:   (*user).getPurchaseHistory,
	addItem:              (*user).addItem,
	logout:               (*user).logOut,
}
