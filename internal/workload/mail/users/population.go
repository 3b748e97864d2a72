package users

import (
	"tilemark/internal/driver"
	"tilemark/internal/workload"
	"tilemark/internal/workload/mail/wire"
)

// Population is one driver's users.
type Population struct {
	smtp, imap *origin
	readers    driver.Kept[*reader]
}

// NewPopulation returns the users of a target's mail server.
func NewPopulation(target workload.Target) (_ *Population, err error) {
	p := &Population{}
	if p.smtp, err = originOf(target, wire.SMTP); err == nil {
		p.imap, err = originOf(target, wire.IMAP)
	}
	return p, err
}

// Users implements driver.Population. Each user is a group of its own.
func (p *Population) Users(step *driver.Step) []driver.User {
	plan, rota := step.Plan(), newRota(step)
	var users []driver.User
	for n := range plan.Load.Users {
		if !plan.Share.Owns(n) {
			continue
		}
		account, seat := wire.Account(n), step.Seat(n)
		r := p.readers.Take(n, func() *reader {
			return &reader{origin: p.imap, login: login{account, account.Address(), account.Password(plan.Seed)}}
		})
		r.selected = false // the mailbox has been reset since the last step
		users = append(users, &user{
			seat: seat, smtp: p.smtp, reader: r, everyone: plan.Load.Users, rng: seat.Rand(whimStream),
			timetable: newTimetable(rota, n, step.Joins(n), seat.Rand(routeStream)),
		})
	}
	p.readers.Close()
	return users
}

// Close implements driver.Population.
func (p *Population) Close() { p.readers.Close() }
