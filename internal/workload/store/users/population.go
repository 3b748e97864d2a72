package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/store/wire"
)

// Population is one driver's users.
type Population struct {
	Transport Transport
	// Think is the mean pause after an order.
	Think time.Duration
	// Blocks returns how much data the store has in a step.
	Blocks func(users int, profile record.Profile) int

	// links outlast a step, so that the next one need not connect everyone anew.
	links []link
}

// Users implements driver.Population.
func (p *Population) Users(step *driver.Step) []driver.User {
	plan := step.Plan()
	catalog := wire.Catalog{Seed: plan.Seed, Blocks: p.Blocks(plan.Load.Users, plan.Profile)}
	var users []driver.User
	for n := range plan.Load.Users {
		if !plan.Share.Owns(n) {
			continue
		}
		if len(users) == len(p.links) {
			p.links = append(p.links, p.Transport.newLink())
		}
		userCtx := step.User(n)
		users = append(users, &user{
			userCtx: userCtx, link: p.links[len(users)], front: frontOf(n, plan.Load.Users), rng: userCtx.Rand(1),
			planner: planner{Stream: datagen.Stream{Rand: userCtx.Rand(0)}, catalog: catalog, think: p.Think, user: n},
		})
	}
	p.keep(len(users))
	return users
}

// Close implements driver.Population.
func (p *Population) Close() { p.keep(0) }

func (p *Population) keep(links int) {
	for _, l := range p.links[links:] {
		l.close()
	}
	p.links = p.links[:links]
}
