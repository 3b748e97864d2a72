// Package app is the server side of the auction workload: the API that package
// wire describes, the loader of its data, and the audit.
//
// The database is the source of truth. Memory holds only the latest committed standing of each
// live auction, for polls, and the timer of its next call (last call, or the sale).
// On the full stack any number of servers share the database, and tell each other of standings
// through a broker. Every server keeps a timer for every call, so none is missed when one dies.
package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/imaging"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// DatabaseFile is the name of the database in the site's folder.
const DatabaseFile = "auction.db"

// App is the auction site. Its API answers 503 until Prepare has succeeded.
type App struct {
	*serve.Router
	dir     string
	seed    uint64
	history history
	// sample is true for a site that a person looks at, whose pictures are then worth painting.
	sample bool
	lost   func()

	db        *sqldb.DB
	histories historyStore
	images    imageStore
	// relay is nil on the embedded stack.
	relay   *relay
	resizer imaging.Resizer
	tokens  *serve.Tokens
	faults  *serve.Faults

	// state is nil before Prepare, during it, and after Close.
	state atomic.Pointer[stepState]
	// prepareLock is held by Prepare and Close.
	prepareLock chan struct{}
	// lifetime is cancelled by Close.
	lifetime context.Context
	end      context.CancelCauseFunc
}

var errClosed = errors.New("the auction site is closed")

// Open opens the site's data, creating an empty store if there is none.
// What an earlier App loaded there is kept, if it had the same seed and profile.
func Open(site workload.Site) (*App, error) { return OpenOn(site, Services{}) }

// Services says where the full stack's services are.
type Services struct {
	Database sqldb.Server
	// Broker is the URL of RabbitMQ.
	Broker string
	// Documents is the URL of MongoDB.
	// If it is empty, Files is a folder for the images, which is created at the start and removed at the end.
	Documents, Files string
}

// OpenOn is like Open, for the full stack.
func OpenOn(site workload.Site, on Services) (_ *App, err error) {
	if site.Dir == "" {
		return nil, errors.New("the auction site needs a folder for its data")
	}
	a := &App{
		dir:         site.Dir,
		seed:        site.Seed,
		history:     historyOf(site.Profile),
		sample:      site.Sample,
		lost:        site.Lost,
		histories:   sqlHistory{},
		resizer:     imaging.NewResizer(),
		tokens:      serve.SharedTokens(site.Secret),
		faults:      serve.NewFaults(site),
		prepareLock: make(chan struct{}, 1),
	}
	a.lifetime, a.end = context.WithCancelCause(context.Background())
	a.Router = a.newRouter()
	file := filepath.Join(site.Dir, DatabaseFile)
	a.db, err = sqldb.Open(site.Starting, on.Database, file, dataset.Schema+schema)
	if err != nil {
		return nil, err
	}
	if err := a.connect(site, on); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) connect(site workload.Site, on Services) (err error) {
	if on.Documents != "" {
		store, err := openMongoHistory(site.Starting, on.Documents)
		if err != nil {
			return fmt.Errorf("connecting to MongoDB: %w", err)
		}
		a.histories = store
		a.images = mongoImageStore{store}
	} else {
		a.images, err = openFileImageStore(site, on)
		if err != nil {
			return err
		}
	}
	if on.Broker != "" {
		a.relay, err = openRelay(on.Broker, string(site.Name), a.onMessage, a.faults)
	}
	return err
}

// Close stops the auctions and any Prepare, releases the polls, and closes the stores.
func (a *App) Close() (err error) {
	a.end(errClosed)
	a.prepareLock <- struct{}{}
	defer func() { <-a.prepareLock }()
	a.endStep()
	if a.images != nil {
		err = a.images.close()
	}
	a.relay.close()
	return errors.Join(err, a.db.Close())
}

func (a *App) endStep() {
	if state := a.state.Swap(nil); state != nil {
		state.close()
	}
}
