// Package app is the server side of the auction workload: the API that package
// wire describes, the loader of its data, and the audit.
//
// The database decides everything. Memory holds only the latest committed
// standing of each live auction, for polls, and the timer of its next call.
package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"tilemark/internal/workload"
	"tilemark/internal/workload/dataset"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/sqldb"
)

// DatabaseFile is the name of the database in the site's folder.
const DatabaseFile = "auction.db"

// App is the auction site. Its API answers 503 until Prepare has succeeded.
type App struct {
	*serve.Router
	dir     string
	seed    uint64
	history history

	db     *sqldb.DB
	packs  dataset.Packs
	tokens *serve.Tokens
	faults *serve.Faults

	// floor is nil before Prepare, during it, and after Close.
	floor atomic.Pointer[floor]
	// refit is a lock, held by Prepare and Close.
	refit chan struct{}
	// life ends at Close.
	life context.Context
	end  context.CancelCauseFunc
}

var errClosed = errors.New("the auction site is closed")

// Open opens the site's data, creating an empty store if there is none.
// What an earlier App loaded there is kept, if it had the same seed and profile.
func Open(site workload.Site) (*App, error) {
	if site.Dir == "" {
		return nil, errors.New("the auction site needs a folder for its data")
	}
	if err := os.MkdirAll(filepath.Join(site.Dir, imageFolder), 0o755); err != nil {
		return nil, err
	}
	db, err := sqldb.OpenSQLite(filepath.Join(site.Dir, DatabaseFile), dataset.Schema+schema)
	if err != nil {
		return nil, err
	}
	a := &App{
		dir:     site.Dir,
		seed:    site.Seed,
		history: historyOf(site.Profile),
		db:      db,
		packs:   dataset.Packs{Dir: filepath.Join(site.Dir, imageFolder), Slots: packSlots},
		tokens:  serve.NewTokens(),
		faults:  serve.NewFaults(site),
		refit:   make(chan struct{}, 1),
	}
	a.life, a.end = context.WithCancelCause(context.Background())
	a.Router = a.newRouter()
	return a, nil
}

// Close stops the auctions and any Prepare, releases the polls, and closes the database.
func (a *App) Close() error {
	a.end(errClosed)
	a.refit <- struct{}{}
	defer func() { <-a.refit }()
	a.closeFloor()
	return a.db.Close()
}

func (a *App) closeFloor() {
	if f := a.floor.Swap(nil); f != nil {
		f.close()
	}
}
