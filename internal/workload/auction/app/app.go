// Package app is the server side of the auction workload: the API that package
// wire describes, the loader of its data, and the audit.
//
// The database decides everything. Memory holds only the latest committed
// standing of each live auction, for polls, and the timer of its next call.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"tilemark/internal/record"
	"tilemark/internal/workload/sqldb"
)

// DatabaseFile is the name of the database in Config.Dir.
const DatabaseFile = "auction.db"

// Config sets up an App.
type Config struct {
	// Dir holds the data. What an earlier App loaded there is kept, if it had the same seed and profile.
	Dir     string
	Seed    uint64
	Profile record.Profile
	// Log may be nil.
	Log *slog.Logger
	// Fault, if not nil, is called with every internal error behind a status 500 or a failed background
	// write, from any goroutine. errors.Is finds syscall.EMFILE and syscall.ENOSPC in it.
	Fault func(error)
}

// App is the auction site. Its API answers 503 until Prepare has succeeded.
type App struct {
	dir     string
	seed    uint64
	history history

	db     *sqldb.DB
	routes *http.ServeMux
	tokens *tokens
	faults *faults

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
func Open(c Config) (*App, error) {
	if c.Dir == "" {
		return nil, errors.New("the auction site needs a folder for its data")
	}
	if err := os.MkdirAll(filepath.Join(c.Dir, imageFolder), 0o755); err != nil {
		return nil, err
	}
	db, err := sqldb.OpenSQLite(filepath.Join(c.Dir, DatabaseFile), schema)
	if err != nil {
		return nil, err
	}
	a := &App{
		dir:     c.Dir,
		seed:    c.Seed,
		history: historyOf(c.Profile),
		db:      db,
		tokens:  newTokens(),
		faults:  &faults{log: c.Log, notify: c.Fault},
		refit:   make(chan struct{}, 1),
	}
	a.life, a.end = context.WithCancelCause(context.Background())
	a.routes = a.newRoutes()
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
