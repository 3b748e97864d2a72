package app

import (
	"database/sql"
	"errors"
	"time"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

const (
	townByID   sqldb.Statement = `SELECT name FROM towns WHERE id = ?`
	viewerByID sqldb.Statement = `SELECT id, login, name FROM people WHERE id = ?`
)

// frame is what surrounds every page.
type frame struct {
	// Path is the page's own address.
	Path, Title string
	Town        struct{ Path, Name string }
	// Viewer is empty unless someone is logged in.
	Viewer struct {
		ID          personID
		Login, Name string
	}
}

func (r request) read(read func(*sqldb.Conn) error) error { return r.app.db.Read(r.Context(), read) }

// fillFrame fills in a frame's town and viewer.
func (r request) fillFrame(c *sqldb.Conn, f *frame, town wire.TownID) error {
	f.Town.Path = town.Path()
	if err := c.Row(townByID, town).Scan(&f.Town.Name); err != nil || r.viewer == 0 {
		return serve.OrMissing(err, errNoTown)
	}
	err := c.Row(viewerByID, r.viewer).Scan(&f.Viewer.ID, &f.Viewer.Login, &f.Viewer.Name)
	if errors.Is(err, sql.ErrNoRows) {
		return nil // the session has outlived its person
	}
	return err
}

// unixTime is a time as the database holds it.
type unixTime int64

func (m unixTime) String() string {
	return time.Unix(int64(m), 0).UTC().Format("Mon 2 Jan 2006, 15:04")
}
