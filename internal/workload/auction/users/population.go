package users

import (
	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
)

// GroupSize is the number of users who share two auctions. One driver owns a
// whole group, so a bid and its delivery are timed on one clock.
const GroupSize = 30

// Population is one driver's users.
type Population struct {
	origin *web.Origin
	// browsers outlast a step, so that the next one need not connect and log in everyone anew.
	browsers map[int]*browser
}

// NewPopulation returns the users of the site at origin.
func NewPopulation(origin *web.Origin) *Population { return &Population{origin: origin} }

// groupOf returns the group of the nth of so many users. Those left over are spread over the groups.
func groupOf(n, users int) int {
	groups := max(1, users/GroupSize)
	if n < groups*GroupSize {
		return n / GroupSize
	}
	return (n - groups*GroupSize) % groups
}

// Users implements driver.Population.
func (p *Population) Users(step *driver.Step) []driver.User {
	plan := step.Plan()
	var users []driver.User
	groups := map[int]*[auctionsAttended]*floor{}
	kept := map[int]*browser{}
	for n := range plan.Load.Users {
		group := groupOf(n, plan.Load.Users)
		if !plan.Share.Owns(group) {
			continue
		}
		if groups[group] == nil {
			groups[group] = new([auctionsAttended]*floor)
			for i := range auctionsAttended {
				groups[group][i] = newFloor(group*auctionsAttended + i)
			}
		}
		if kept[n] = p.browsers[n]; kept[n] == nil {
			kept[n] = newBrowser(p.origin, plan.Seed, n)
		}
		delete(p.browsers, n)
		users = append(users, newUser(step.Seat(n), kept[n], groups[group]))
	}
	p.Close()
	p.browsers = kept
	return users
}

// Close implements driver.Population.
func (p *Population) Close() {
	for _, b := range p.browsers {
		b.client.Close()
	}
	p.browsers = nil
}
