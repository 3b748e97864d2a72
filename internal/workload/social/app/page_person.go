package app

import (
	"strconv"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

const (
	selectCard = `SELECT p.id, p.name, ` + pictureColumns

	personByID sqldb.Statement = `SELECT town, name, address, about, ` + pictureColumns +
		` FROM people WHERE id = ?`
	friendsOfPerson sqldb.Statement = selectCard + ` FROM friendships f CROSS JOIN people p ON p.id = f.friend
		WHERE f.person = ? ORDER BY f.id LIMIT 6`
	eventsOfPerson sqldb.Statement = selectListing + ` FROM attendances a CROSS JOIN events e ON e.id = a.event
		WHERE a.person = ? ORDER BY a.id DESC LIMIT 3`
)

type personLink struct {
	ID   personID
	Name string
}

func scanPersonLink(row sqldb.Row) (l personLink, err error) {
	err = row.Scan(&l.ID, &l.Name)
	return l, err
}

// card is a link to a person, with a thumbnail.
type card struct {
	personLink
	Thumbnail workload.Image
}

func scanCard(row sqldb.Row) (c card, err error) {
	var p picture
	err = row.Scan(p.fieldsAfter(&c.ID, &c.Name)...)
	c.Thumbnail = p.link(thumbnail)
	return c, err
}

type personView struct {
	frame
	Address, About string
	Picture        workload.Image
	Friends        []card
	Events         []listing
}

func (personView) file() string { return "person.html" }

func (r request) personPage(id personID) (view, error) {
	v := &personView{frame: frame{Path: wire.PersonPrefix + strconv.FormatInt(int64(id), 10)}}
	err := r.read(func(c *sqldb.Conn) (err error) {
		var town wire.TownID
		var p picture
		if err := c.Row(personByID, id).Scan(p.fieldsAfter(&town, &v.Title, &v.Address, &v.About)...); err != nil {
			return serve.OrMissing(err, errNoPerson)
		}
		v.Picture = p.link(display)
		v.Friends, err = sqldb.All(c, scanCard, friendsOfPerson, id)
		if err != nil {
			return err
		}
		v.Events, err = sqldb.All(c, scanListing, eventsOfPerson, id)
		if err != nil {
			return err
		}
		return r.fillFrame(c, &v.frame, town)
	})
	return v, err
}
