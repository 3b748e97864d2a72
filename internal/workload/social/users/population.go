package users

import (
	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
)

// Population is one driver's users.
type Population struct {
	origin *web.Origin
	album  album
	// clients outlast a step, so that the next one need not connect everyone anew.
	clients map[int]*web.Client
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
	kept := map[int]*web.Client{}
	for n := range plan.Load.Users {
		if !plan.Share.Owns(n) {
			continue
		}
		if kept[n] = p.clients[n]; kept[n] == nil {
			kept[n] = web.NewClient(p.origin)
		}
		delete(p.clients, n)
		users = append(users, newUser(step, n, kept[n], p.album))
	}
	p.Close()
	p.clients = kept
	return users
}

// Close implements driver.Population.
func (p *Population) Close() {
	for _, client := range p.clients {
		client.Close()
	}
	p.clients = nil
}
