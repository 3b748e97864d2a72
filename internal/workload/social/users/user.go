package users

import (
	"context"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/social/wire"
)

// user is one person during one step.
type user struct {
	userCtx driver.UserContext
	seed    uint64
	number  int
	town    wire.TownID
	album   album
	route   route
	// rng decides all that depends on replies, so the route is the same however the server behaves.
	rng     datagen.Stream
	browser *browser
}

func newUser(step *driver.Step, n int, client *web.Client, photographs album) *user {
	userCtx := step.User(n)
	return &user{
		userCtx: userCtx, seed: step.Plan().Seed, number: n, town: wire.TownOf(n), album: photographs,
		route: midway(userCtx.Rand(0)), rng: datagen.Stream{Rand: userCtx.Rand(1)}, browser: newBrowser(client),
	}
}

// Connect logs in, as anyone has who has been on the site for a while, and opens the page that the user is at.
// It writes nothing: a user who has just added something goes on to a stored thing of that kind.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	req := requester{ctx, deadline, u.browser}
	if err := u.logIn(req); err != nil {
		return err
	}
	switch u.route.op {
	case tagSearch:
		return u.searchTag(req)
	case event, addPerson:
		return u.viewEvent(req)
	case person:
		return u.viewPerson(req)
	default:
		return nil
	}
}

// Start implements driver.User. Nothing runs in the background.
func (u *user) Start(context.Context) {}

// Next implements driver.User.
func (u *user) Next() driver.NextOp { return u.route.advance() }

// Do implements driver.User. An operation that lacks what an earlier, failed one
// should have brought fetches that first, so one failure does not become many.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	return actions[u.route.op](u, requester{ctx, deadline, u.browser})
}

var actions = [operationCount]func(*user, requester) error{
	home:      (*user).goHome,
	login:     (*user).logIn,
	tagSearch: (*user).searchTag,
	event:     (*user).viewEvent,
	person:    (*user).viewPerson,
	addPerson: (*user).addPerson,
	addEvent:  (*user).addEvent,
}
