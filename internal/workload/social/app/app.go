// Package app is the server side of the social workload: the site that package
// wire describes, the loader of its data, and the audit.
//
// Every page is made from the database when it is asked for. Memory holds no data.
package app

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/imaging"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// The contents of the site's folder.
const (
	DatabaseFile = "social.db"
	// UploadFolder has a pack for each uploaded picture, and loadedFolder one for each town.
	UploadFolder = "uploads"
	loadedFolder = "images"
)

// App is the social site. It answers 503 until Prepare has succeeded.
type App struct {
	*serve.Router
	dir  string
	seed uint64
	// events is how many events each town is loaded with.
	events int

	db              *sqldb.DB
	loaded, uploads dataset.Packs
	resizer         imaging.Resizer
	tokens          *serve.Tokens
	faults          *serve.Faults

	// prepareLock is held by Prepare and Close, and shared by the requests that are storing something.
	prepareLock sync.RWMutex
	// open is false before Prepare has succeeded, and while it runs.
	open atomic.Bool
	// added counts the people and events that have been given an id since Prepare.
	added atomic.Int64
}

// Open opens the site's data, creating an empty store if there is none.
// What an earlier App loaded there is kept, if it had the same seed and profile.
func Open(site workload.Site) (*App, error) { return OpenOn(site, sqldb.Server{}) }

// OpenOn is like Open, but keeps the rows on a PostgreSQL server.
func OpenOn(site workload.Site, server sqldb.Server) (*App, error) {
	if site.Dir == "" {
		return nil, errors.New("the social site needs a folder for its data")
	}
	a := &App{
		dir:     site.Dir,
		seed:    site.Seed,
		events:  eventsOf(site.Profile),
		loaded:  dataset.Packs{Dir: filepath.Join(site.Dir, loadedFolder), Slots: picturesPerTown * sizes},
		uploads: dataset.Packs{Dir: filepath.Join(site.Dir, UploadFolder), Slots: sizes},
		resizer: imaging.NewResizer(),
		tokens:  serve.NewTokens(),
		faults:  serve.NewFaults(site),
	}
	err := errors.Join(os.MkdirAll(a.loaded.Dir, 0o755), os.MkdirAll(a.uploads.Dir, 0o755))
	if err != nil {
		return nil, err
	}
	triggers := sqliteTriggers
	if server.URL != "" {
		triggers = postgresTriggers
	}
	file := filepath.Join(site.Dir, DatabaseFile)
	a.db, err = sqldb.Open(site.Starting, server, file, dataset.Schema+schema+triggers)
	if err != nil {
		return nil, err
	}
	a.Router = a.newRouter()
	return a, nil
}

// Close closes the database, which ends any Prepare, and waits until nothing is being stored.
func (a *App) Close() error {
	err := a.db.Close()
	a.prepareLock.Lock()
	defer a.prepareLock.Unlock()
	a.open.Store(false)
	return err
}
