package app

import (
	"slices"
	"strings"
	"time"

	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

// The columns of a whole row, in the order of its values.
const (
	pictureColumns = "picture, thumbnail_bytes, thumbnail_crc, display_bytes, display_crc"
	personColumns  = "id, town, login, salt, hash, name, address, about, " + pictureColumns
	eventColumns   = "id, town, host, starts, title, venue, tags, description, " + pictureColumns
)

// personRow is a person as the loader or a form supplies it.
type personRow struct {
	id                          personID
	town                        wire.TownID
	login, name, address, about string
	salt, hash                  []byte
	picture                     picture
}

func (p personRow) values() []any {
	return p.picture.valuesAfter(p.id, p.town, p.login, p.salt, p.hash, p.name, p.address, p.about)
}

func (p personRow) insert(tx *sqldb.Tx) error {
	added, err := tx.Change(`INSERT INTO people (`+personColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (login) DO NOTHING`, p.values()...)
	if err == nil && added == 0 {
		return errLoginTaken
	}
	return err
}

// eventRow is an event as the loader or a form supplies it.
type eventRow struct {
	id                        eventID
	town                      wire.TownID
	host                      personID
	starts                    time.Time
	title, venue, description string
	tags                      []string
	picture                   picture
}

func (e eventRow) values() []any {
	return e.picture.valuesAfter(
		e.id, e.town, e.host, e.starts.Unix(), e.title, e.venue, strings.Join(e.tags, " "), e.description)
}

// insert also tags the event, and has its host attend.
func (e eventRow) insert(tx *sqldb.Tx) error {
	err := tx.Exec(`INSERT INTO events (`+eventColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.values()...)
	if err != nil {
		return err
	}
	// Tags are written in sorted order, so that two events which share tags cannot deadlock.
	for n, name := range slices.Sorted(slices.Values(e.tags)) {
		id := part(e.id, n)
		err := tx.Exec(`INSERT INTO tags (id, town, name) VALUES (?, ?, ?) ON CONFLICT (town, name) DO NOTHING`,
			id, e.town, name)
		if err != nil {
			return err
		}
		err = tx.Exec(`INSERT INTO taggings (id, tag, event, starts) `+
			`SELECT ?, id, ?, ? FROM tags WHERE town = ? AND name = ?`,
			id, e.id, e.starts.Unix(), e.town, name)
		if err != nil {
			return err
		}
	}
	return tx.Exec(`INSERT INTO attendances (id, event, person) VALUES (?, ?, ?)`, part(e.id, 0), e.id, e.host)
}
