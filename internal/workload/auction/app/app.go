// Package app is the server side of the auction workload: the API that package
// wire describes, the loader of its data, and the audit.
//
// The database decides everything. Memory holds only the latest committed
// standing of each live auction, for polls, and the timer of its next call.
// On the full stack any number of servers share the database, and tell each
// other of standings through a broker. Each times every call, so none is missed when one dies.
package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"tilemark/internal/workload"
	"tilemark/internal/workload/darkroom"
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
	// sample is true for a site that a person looks at, whose pictures are then worth painting.
	sample bool
	lost   func()

	db      *sqldb.DB
	archive archive
	gallery gallery
	// relay is nil on the embedded stack.
	relay    *relay
	darkroom darkroom.Darkroom
	tokens   *serve.Tokens
	faults   *serve.Faults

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
func Open(site workload.Site) (*App, error) { return OpenOn(site, Services{}) }

// Services are those of the full stack.
type Services struct {
	Database sqldb.Server
	// Broker is the URL of RabbitMQ.
	Broker string
	// Documents is the URL of MongoDB. Without one, Files is a folder for the images, which is made and in the end removed.
	Documents, Files string
}

// OpenOn is Open on the full stack.
func OpenOn(site workload.Site, on Services) (_ *App, err error) {
	if site.Dir == "" {
		return nil, errors.New("the auction site needs a folder for its data")
	}
	a := &App{
		dir: site.Dir, seed: site.Seed, history: historyOf(site.Profile), sample: site.Sample, lost: site.Lost,
		archive: tables{}, darkroom: darkroom.New(), tokens: serve.SharedTokens(site.Secret), faults: serve.NewFaults(site), refit: make(chan struct{}, 1),
	}
	a.life, a.end = context.WithCancelCause(context.Background())
	a.Router = a.newRouter()
	if a.db, err = sqldb.Open(site.Starting, on.Database, filepath.Join(site.Dir, DatabaseFile), dataset.Schema+schema); err != nil {
		return nil, err
	}
	if err := a.connect(site, on); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) connect(site workload.Site, on Services) (err error) {
	if on.Documents != "" {
		documents, err := openDocuments(site.Starting, on.Documents)
		if err != nil {
			return fmt.Errorf("connecting to MongoDB: %w", err)
		}
		a.archive, a.gallery = documents, documentGallery{documents}
	} else if a.gallery, err = openFolder(site, on); err != nil {
		return err
	}
	if on.Broker != "" {
		a.relay, err = openRelay(on.Broker, string(site.Name), a.hear, a.faults)
	}
	return err
}

// Close stops the auctions and any Prepare, releases the polls, and closes the stores.
func (a *App) Close() (err error) {
	a.end(errClosed)
	a.refit <- struct{}{}
	defer func() { <-a.refit }()
	a.closeFloor()
	if a.gallery != nil {
		err = a.gallery.close()
	}
	a.relay.close()
	return errors.Join(err, a.db.Close())
}

func (a *App) closeFloor() {
	if f := a.floor.Swap(nil); f != nil {
		f.close()
	}
}
