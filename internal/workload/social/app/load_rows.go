package app

import (
	"crypto/sha256"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

var (
	topics = strings.Fields(`art baking birds books cars charity chess choir cinema coding comedy crafts cycling dance
		family festival folk food football gardens hiking history jazz kids languages market museums outdoors
		photography poetry quiz rock running sailing science theatre volunteering wine writing yoga`)
	occasions = []string{
		"A day out", "A talk", "A walk", "A workshop", "An afternoon", "An evening", "Breakfast", "Open house",
		"Supper",
	}
)

// loader inserts the rows of a block, within one write.
type loader struct {
	tx       *sqldb.Tx
	seed     uint64
	block    block
	pictures []picture
}

func (l loader) stream(purpose string) datagen.Stream {
	return datagen.New(l.seed, purpose, int(l.block))
}

func (l loader) load() error {
	for _, add := range []func() error{l.addTown, l.addPeople, l.addFriendships, l.addEvents} {
		if err := add(); err != nil {
			return err
		}
	}
	return nil
}

func (l loader) addTown() error {
	town := l.block.town()
	tags := l.tx.Bulk("tags", "id", "town", "name")
	for i, name := range topics {
		tags.Add(part(town, i), town, name)
	}
	return errors.Join(tags.Flush(),
		l.tx.Exec(`INSERT INTO towns (id, name) VALUES (?, ?)`, town, l.stream("town").Name()))
}

func (l loader) addPeople() error {
	s := l.stream("people")
	people := l.tx.Bulk("people", strings.Split(personColumns, ", ")...)
	for i := range peoplePerTown {
		n := int(l.block)*peoplePerTown + i
		row := personRow{
			id: l.block.person(i), town: l.block.town(), login: wire.LoginOf(n), picture: l.pictures[i],
			name: s.Person(), address: s.Address(), about: s.Text(s.Between(60, 140)),
			salt: s.Bytes(serve.SaltBytes), hash: s.Bytes(sha256.Size),
		}
		// Hashing everyone's password would take most of the loading time.
		// So the people whom no user logs in as keep random bytes for a hash.
		if n%wire.PeoplePerUser < wire.AccountsPerUser {
			var err error
			row.hash, err = serve.HashPassword(wire.CredentialsOf(l.seed, n).Password, row.salt)
			if err != nil {
				return err
			}
		}
		people.Add(row.values()...)
	}
	return people.Flush()
}

func (l loader) addFriendships() error {
	s := l.stream("friendships")
	friendships := l.tx.Bulk("friendships", "id", "person", "friend")
	anyOffset := func() int { return s.Between(1, peoplePerTown-1) }
	for i := range peoplePerTown {
		person := l.block.person(i)
		for n, offset := range distinct(s.Between(fewestFriends, mostFriends), anyOffset) {
			friendships.Add(part(person, n), int64(person), int64(l.block.person((i+offset)%peoplePerTown)))
		}
	}
	return friendships.Flush()
}

// addEvents adds the town's events with their tags, attendees and comments.
func (l loader) addEvents() error {
	s := l.stream("events")
	town := l.block.town()
	events := l.tx.Bulk("events", strings.Split(eventColumns, ", ")...)
	taggings := l.tx.Bulk("taggings", "id", "tag", "event", "starts")
	attendances := l.tx.Bulk("attendances", "id", "event", "person")
	comments := l.tx.Bulk("comments", "id", "event", "author", "at", "text")
	// By Zipf's law, more or less: the nth most popular of a town's topics is drawn in proportion to 1/n.
	ranking := s.Perm(len(topics))
	topic := func() int { return ranking[int(math.Pow(float64(len(topics)+1), s.Float64()))-1] }
	anyone := func() personID { return l.block.person(s.IntN(peoplePerTown)) }

	for i, picture := range l.pictures[peoplePerTown:] {
		early := time.Duration(s.Int64N(int64(wire.SeasonLength)))
		row := eventRow{
			id: l.block.event(i), town: town, picture: picture,
			starts:      wire.SeasonEnds.Add(-1 - early).Truncate(time.Hour),
			title:       datagen.Pick(s, occasions) + " with " + s.Person(),
			venue:       s.Address(),
			description: s.Text(s.Between(400, 1000)),
		}
		for n, t := range distinct(s.Between(fewestTags, wire.MostTags), topic) {
			taggings.Add(part(row.id, n), part(town, t), row.id, row.starts.Unix())
			row.tags = append(row.tags, topics[t])
		}
		attendees := distinct(s.Between(fewestAttendees, mostAttendees), anyone)
		for n, person := range attendees {
			attendances.Add(part(row.id, n), row.id, person)
		}
		at := row.starts.AddDate(0, -1, 0)
		for n := range s.Between(fewestComments, mostComments) {
			at = at.Add(time.Duration(s.Between(1, 2000)) * time.Minute)
			comments.Add(part(row.id, n), row.id, datagen.Pick(s, attendees), at.Unix(), s.Text(s.Between(40, 260)))
		}
		row.host = attendees[0]
		events.Add(row.values()...)
	}
	return errors.Join(events.Flush(), taggings.Flush(), attendances.Flush(), comments.Flush())
}

// distinct draws until it has n different values.
func distinct[T comparable](n int, draw func() T) []T {
	drawn := make([]T, 0, n)
	for len(drawn) < n {
		if one := draw(); !slices.Contains(drawn, one) {
			drawn = append(drawn, one)
		}
	}
	return drawn
}
