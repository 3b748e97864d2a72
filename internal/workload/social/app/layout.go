package app

import (
	_ "embed" // for the schema

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/social/wire"
)

//go:embed schema.sql
var schema string

// The triggers count each tag's uses.
var (
	//go:embed triggers_sqlite.sql
	sqliteTriggers string
	//go:embed triggers_postgres.sql
	postgresTriggers string
)

type (
	personID  int64
	eventID   int64
	pictureID int64
)

// block numbers the data of one town, from 0.
// It refers to nothing outside itself, and owns one range of ids in each table.
type block int

const (
	peoplePerTown = wire.UsersPerTown * wire.PeoplePerUser
	// eventsPerTown is the whole history.
	eventsPerTown   = wire.UsersPerTown * 25
	picturesPerTown = peoplePerTown + eventsPerTown

	fewestFriends, mostFriends     = 2, 6
	fewestAttendees, mostAttendees = 8, 24
	fewestComments, mostComments   = 4, 16
	fewestTags                     = 3

	// The mean sizes of loaded images. An event's are those that an upload comes out at.
	portraitBytes, thumbnailBytes, displayBytes = 2_000, 2_700, 20_000
)

const (
	// partIDs is the width of the range of ids for the rows that belong to one owner, such as the friendships of a
	// person or the comments on an event.
	partIDs = 64
	// firstStepID is above every block's ids.
	// The people and events that a step adds count up from it, and so do their pictures.
	firstStepID = 1 << 40
)

// part returns the id of the nth row that belongs to a town, a person or an event.
func part[ID wire.TownID | personID | eventID](owner ID, n int) int64 {
	return int64(owner)*partIDs + int64(n)
}

func (b block) town() wire.TownID       { return wire.TownID(b + 1) }
func (b block) person(i int) personID   { return personID(b)*peoplePerTown + 1 + personID(i) }
func (b block) event(i int) eventID     { return eventID(b)*eventsPerTown + 1 + eventID(i) }
func (b block) picture(i int) pictureID { return pictureID(b)*picturesPerTown + 1 + pictureID(i) }

// firstRow is the lowest of some ids in a table.
type firstRow struct {
	table string
	id    int64
}

// firstRows returns where the block begins. Later blocks follow it, and then what the step wrote.
func (b block) firstRows() []firstRow {
	return []firstRow{
		{"taggings", part(b.event(0), 0)},
		{"tags", part(b.town(), 0)},
		{"comments", part(b.event(0), 0)},
		{"attendances", part(b.event(0), 0)},
		{"events", int64(b.event(0))},
		{"friendships", part(b.person(0), 0)},
		{"people", int64(b.person(0))},
		{"towns", int64(b.town())},
	}
}

func eventsOf(profile record.Profile) int {
	if profile == record.Quick {
		return eventsPerTown / 10
	}
	return eventsPerTown
}

// DiskNeeded returns slightly more than what Prepare stores for a number of users, and some uploads add.
func DiskNeeded(users int, profile record.Profile, uploads int) node.Bytes {
	const (
		// Bytes in the database, with indexes and the rows that belong to each.
		personRows, eventRows = 450, 4_000
		// An upload's file ends in a block of its own.
		upload = thumbnailBytes + displayBytes + 2*node.KiB + eventRows
		// The write-ahead log at its largest.
		fixed = 8 * node.MiB
	)
	town := peoplePerTown*(portraitBytes+personRows) + eventsOf(profile)*(thumbnailBytes+displayBytes+eventRows) +
		picturesPerTown*sizes*dataset.EntrySize
	return (node.Bytes(wire.Towns(users))*node.Bytes(town)+node.Bytes(uploads)*upload)*103/100 + fixed
}
