package users

import (
	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
)

// Population is one driver's users.
type Population struct {
	origin  *web.Origin
	album   album
	clients driver.Kept[*web.Client]
}

// NewPopulation returns the users of the site at origin.
func NewPopulation(origin *web.Origin) *Population { return &Population{origin: origin} }

// Users implements driver.Population.
func (p *Population) Users(step *driver.Step) []driver.User {
	plan := step.Plan()
	if p.album == nil {
		p.album = newAlbum(plan.Seed)
	}
	var users []driver.User
	for n := range plan.Load.Users {
		if !plan.Share.Owns(n) {
			continue
		}
		client := p.clients.Take(n, func() *web.Client { return web.NewClient(p.origin) })
		users = append(users, newUser(step, n, client, p.album))
	}
	p.clients.Close()
	return users
}

// Close implements driver.Population.
func (p *Population) Close() { p.clients.Close() }
