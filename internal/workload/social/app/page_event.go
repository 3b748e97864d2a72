package app

import (
	"strconv"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

const (
	eventByID sqldb.Statement = `SELECT town, host, title, starts, venue, tags, description, ` + pictureColumns +
		` FROM events WHERE id = ?`
	cardByID sqldb.Statement = selectCard + ` FROM people p WHERE p.id = ?`

	attendeesOfEvent sqldb.Statement = `SELECT p.id, p.name FROM attendances a CROSS JOIN people p ON p.id = a.person
		WHERE a.event = ? ORDER BY a.id LIMIT 30`
	commentsOnEvent sqldb.Statement = `SELECT p.id, p.name, c.at, c.text ` +
		`FROM comments c CROSS JOIN people p ON p.id = c.author
		WHERE c.event = ? ORDER BY c.id DESC LIMIT 20`
)

type eventView struct {
	frame
	Starts             unixTime
	Venue, Description string
	Tags               []tagLink
	Picture            workload.Image
	Host               card
	Attendees          []personLink
	Comments           []comment
}

func (eventView) file() string { return "event.html" }

type comment struct {
	Author personLink
	At     unixTime
	Text   string
}

func scanComment(row sqldb.Row) (c comment, err error) {
	err = row.Scan(&c.Author.ID, &c.Author.Name, &c.At, &c.Text)
	return c, err
}

func (r request) eventPage(id eventID) (view, error) {
	v := &eventView{frame: frame{Path: wire.EventPrefix + strconv.FormatInt(int64(id), 10)}}
	err := r.read(func(c *sqldb.Conn) (err error) {
		var town wire.TownID
		var host personID
		var tags string
		var p picture
		fields := p.fieldsAfter(&town, &host, &v.Title, &v.Starts, &v.Venue, &tags, &v.Description)
		if err := c.Row(eventByID, id).Scan(fields...); err != nil {
			return serve.OrMissing(err, errNoEvent)
		}
		v.Tags = linksToTags(town, tags)
		v.Picture = p.link(display)
		v.Host, err = scanCard(c.Row(cardByID, host))
		if err != nil {
			return err
		}
		v.Attendees, err = sqldb.All(c, scanPersonLink, attendeesOfEvent, id)
		if err != nil {
			return err
		}
		v.Comments, err = sqldb.All(c, scanComment, commentsOnEvent, id)
		if err != nil {
			return err
		}
		return r.fillFrame(c, &v.frame, town)
	})
	return v, err
}
