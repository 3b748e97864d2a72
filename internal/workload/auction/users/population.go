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
	origin   *web.Origin
	browsers driver.Kept[*browser]
}

// NewPopulation returns the users of the site at origin.
func NewPopulation(origin *web.Origin) *Population { return &Population{origin: origin} }

// groupOf returns the group of user n. The users that do not fill a group are spread over the others.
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
	groups := map[int]*[auctionsAttended]*auctionView{}
	for n := range plan.Load.Users {
		group := groupOf(n, plan.Load.Users)
		if !plan.Share.Owns(group) {
			continue
		}
		if groups[group] == nil {
			groups[group] = new([auctionsAttended]*auctionView)
			for i := range auctionsAttended {
				groups[group][i] = newAuctionView(group*auctionsAttended + i)
			}
		}
		b := p.browsers.Take(n, func() *browser { return newBrowser(p.origin, plan.Seed, n) })
		users = append(users, newUser(step.User(n), b, groups[group]))
	}
	p.browsers.Close()
	return users
}

// Close implements driver.Population.
func (p *Population) Close() { p.browsers.Close() }
