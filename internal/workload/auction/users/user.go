package users

import (
	"context"
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/browse"
)

// user is one person during one step.
type user struct {
	seat    driver.UserContext
	browser *browser
	floors  *[auctionsAttended]*floor
	// route decides the sequence and times of operations, and whim all that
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

func newUser(seat driver.UserContext, b *browser, floors *[auctionsAttended]*floor) *user {
	u := &user{seat: seat, browser: b, floors: floors, route: seat.Rand(0), rng: seat.Rand(1)}
	u.visit, u.firstWait = midway(u.route)
	b.images.Clear()
	return u
}

func (u *user) errand(ctx context.Context, deadline time.Time) errand {
	return errand{Errand: browse.Errand{Context: ctx, Deadline: deadline, Client: u.browser.client}, browser: u.browser}.as(u.browser.session)
}

// Connect gets what a user at this point of its visit would already have.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	if u.visit.op == homePage {
		u.browser.leave()
	}
	if u.visit.count(login) == 0 {
		return driver.ErrIdle
	}
	e, err := u.loggedIn(u.errand(ctx, deadline))
	if err != nil {
		return err
	}
	// The user has seen the page of the auction that it joins next, or else of its last.
	for _, floor := range u.floors[:min(u.visit.count(joinAuction)+1, auctionsAttended)] {
		if u.auctions, err = floor.survey(e); err != nil {
			return err
		}
	}
	switch u.visit.op {
	case getItemDetail:
		err = u.readLots(e)
	case getImageForItem:
		_, err = u.readItem(e)
	}
	return err
}

// Start follows the auctions that the user would already have joined.
func (u *user) Start(ctx context.Context) {
	for i, floor := range u.floors[:u.visit.count(joinAuction)] {
		if standing := floor.surveyed; standing.Auction != 0 && u.browser.session.account != 0 {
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
		if u.offer = u.considerBidding(); u.offer != nil {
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
	u.auctions, u.lots, u.full = wire.Page[wire.Auction]{}, nil, workload.Image{}
}

// Do implements driver.User. An operation that lacks what an earlier, failed one
// should have brought fetches that first, so one failure does not become many.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	e := u.errand(ctx, deadline)
	switch u.visit.op {
	case homePage:
		return e.homePage()
	case login:
		return u.logIn(e)
	}
	e, err := u.loggedIn(e)
	if err != nil {
		return err
	}
	if u.offer != nil {
		return u.placeBid(e)
	}
	return actions[u.visit.op](u, e)
}

// actions holds the operations of a logged-in user.
var actions = [...]func(*user, errand) error{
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
