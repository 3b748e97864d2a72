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
	p.smtp, err = originOf(target, wire.SMTP)
	if err == nil {
		p.imap, err = originOf(target, wire.IMAP)
	}
	return p, err
}

// Users implements driver.Population. Each user is a group of its own.
func (p *Population) Users(step *driver.Step) []driver.User {
	plan := step.Plan()
	sendSchedule := newSendSchedule(step)
	var users []driver.User
	for n := range plan.Load.Users {
		if !plan.Share.Owns(n) {
			continue
		}
		account := wire.Account(n)
		userCtx := step.User(n)
		r := p.readers.Take(n, func() *reader {
			return &reader{origin: p.imap, login: login{account, account.Address(), account.Password(plan.Seed)}}
		})
		r.selected = false // the mailbox has been reset since the last step
		users = append(users, &user{
			userCtx: userCtx, smtp: p.smtp, reader: r, everyone: plan.Load.Users, rng: userCtx.Rand(choiceStream),
			timetable: newTimetable(sendSchedule, n, step.Joins(n), userCtx.Rand(routeStream)),
		})
	}
	p.readers.Close()
	return users
}

// Close implements driver.Population.
func (p *Population) Close() { p.readers.Close() }
