package users

import (
	"context"
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload/store/wire"
)

// user is one person during one step, who acts as a different customer in each order.
type user struct {
	userCtx driver.UserContext
	link    link
	front   wire.Front
	// rng chooses among what replies offer. It is apart from the planner,
	// so that the plans are the same however the server behaves.
	rng     *rand.Rand
	planner planner
	plan    plan
}

// Connect implements driver.User.
func (u *user) Connect(ctx context.Context, deadline time.Time) error {
	return u.link.connect(ctx, deadline)
}

// Start implements driver.User.
func (u *user) Start(context.Context) {}

// Next implements driver.User.
func (u *user) Next() driver.NextOp {
	u.plan = u.planner.next()
	return driver.NextOp{Op: order, Pace: driver.Think, Wait: u.plan.think}
}

// Do implements driver.User.
func (u *user) Do(ctx context.Context, deadline time.Time) error {
	v := visit{user: u, ctx: ctx, deadline: deadline}
	stages := []func(*visit) error{(*visit).enter, (*visit).search, (*visit).readReviews, (*visit).writeReview}
	for _, stage := range stages {
		if err := stage(&v); err != nil {
			return err
		}
	}
	return v.buy()
}
