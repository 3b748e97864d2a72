package app

import (
	"math/bits"
	"strconv"
	"strings"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

const (
	selectListing = `SELECT e.id, e.town, e.title, e.starts, e.venue, e.tags, substr(e.description, 1, 180),
		(SELECT count(*) FROM attendances WHERE event = e.id), ` + pictureColumns

	eventsOfTown sqldb.Statement = selectListing + ` FROM events e WHERE e.town = ? ORDER BY e.starts, e.id LIMIT ?`
	eventsOfTag  sqldb.Statement = selectListing + ` FROM taggings t CROSS JOIN events e ON e.id = t.event
		WHERE t.tag = ? ORDER BY t.starts, t.id LIMIT ? OFFSET ?`
	tagByName   sqldb.Statement = `SELECT id, uses FROM tags WHERE town = ? AND name = ?`
	cloudOfTown sqldb.Statement = `SELECT name, uses FROM tags WHERE town = ? AND uses > 0 ORDER BY name LIMIT 100`
)

// listing is an event in a list.
type listing struct {
	ID                    eventID
	Title, Venue, Summary string
	Starts                unixTime
	Attendees             int
	Tags                  []tagLink
	Thumbnail             workload.Image
}

type tagLink struct{ Path, Name string }

func linkToTag(town wire.TownID, name string) tagLink {
	return tagLink{town.Path() + "/tags/" + name, name}
}

func linksToTags(town wire.TownID, names string) (links []tagLink) {
	for name := range strings.FieldsSeq(names) {
		links = append(links, linkToTag(town, name))
	}
	return links
}

func scanListing(row sqldb.Row) (l listing, err error) {
	var town wire.TownID
	var tags string
	var p picture
	err = row.Scan(p.fieldsAfter(&l.ID, &town, &l.Title, &l.Starts, &l.Venue, &tags, &l.Summary, &l.Attendees)...)
	l.Tags = linksToTags(town, tags)
	l.Thumbnail = p.link(thumbnail)
	return l, err
}

// cloudTag is a tag in the tag cloud. The more it is used, the larger it is written.
type cloudTag struct {
	Path, Name string
	Uses       uint
	// Weight is from 0 to heaviestTag, one less for each halving.
	Weight int
}

const heaviestTag = 4

func readCloud(c *sqldb.Conn, town wire.TownID) ([]cloudTag, error) {
	var most uint
	cloud, err := sqldb.All(c, func(row sqldb.Row) (t cloudTag, err error) {
		err = row.Scan(&t.Name, &t.Uses)
		t.Path = linkToTag(town, t.Name).Path
		most = max(most, t.Uses)
		return t, err
	}, cloudOfTown, town)
	for i := range cloud {
		cloud[i].Weight = max(0, heaviestTag+bits.Len(cloud[i].Uses)-bits.Len(most))
	}
	return cloud, err
}

// frontView is a town's first events, by date.
type frontView struct {
	frame
	Events []listing
	Cloud  []cloudTag
}

func (frontView) file() string { return "front.html" }

func (r request) frontPage(town wire.TownID) (view, error) {
	v := &frontView{frame: frame{Path: town.Path()}}
	err := r.read(func(c *sqldb.Conn) (err error) {
		if err := r.fillFrame(c, &v.frame, town); err != nil {
			return err
		}
		v.Title = "Coming up in " + v.Town.Name
		v.Events, err = sqldb.All(c, scanListing, eventsOfTown, town, wire.FrontEvents)
		if err != nil {
			return err
		}
		v.Cloud, err = readCloud(c, town)
		return err
	})
	return v, err
}

// searchView is a page of the events that have a tag, by date.
type searchView struct {
	frame
	Events []listing
	Cloud  []cloudTag
	Total  int64
	// Next is the address of the next page, if there is one.
	Next string
}

func (searchView) file() string { return "search.html" }

func (r request) searchPage(town wire.TownID) (view, error) {
	// lastPage is beyond any list, and keeps offsets far from overflow.
	const lastPage = 1 << 40
	page, err := serve.Number(r.Request, "page", 0)
	if err != nil {
		return nil, err
	}
	page = min(page, lastPage)
	tag := linkToTag(town, r.PathValue("tag"))
	v := &searchView{frame: frame{Path: tag.page(page), Title: tag.Name}}
	err = r.read(func(c *sqldb.Conn) (err error) {
		if err := r.fillFrame(c, &v.frame, town); err != nil {
			return err
		}
		var id int64
		if err := c.Row(tagByName, town, tag.Name).Scan(&id, &v.Total); err != nil {
			return serve.OrMissing(err, errNoTag)
		}
		if (page+1)*wire.SearchEvents < v.Total {
			v.Next = tag.page(page + 1)
		}
		offset := page * wire.SearchEvents
		v.Events, err = sqldb.All(c, scanListing, eventsOfTag, id, wire.SearchEvents, offset)
		if err != nil {
			return err
		}
		v.Cloud, err = readCloud(c, town)
		return err
	})
	return v, err
}

// page returns the address of the nth page of the tag's events, counting from 0.
func (t tagLink) page(n int64) string {
	if n == 0 {
		return t.Path
	}
	return t.Path + "?page=" + strconv.FormatInt(n, 10)
}
