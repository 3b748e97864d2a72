// Package app is the server side of the store workload: the procedures that
// package wire describes, the two ways to reach them, the loader and the audit.
//
// Nothing is cached outside the database.
package app

import (
	"context"
	_ "embed" // for the schema
	"errors"
	"path/filepath"
	"sync/atomic"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

// DatabaseFile is the name of the database in the site's folder.
const DatabaseFile = "store.db"

//go:embed schema.sql
var schema string

// Database is the store's procedures, without any transport.
type Database interface {
	workload.Server
	// Call runs a procedure, and returns its reply. An error that is meant for the caller is a *serve.Problem.
	Call(ctx context.Context, call Call) ([]byte, error)
}

// Call is a procedure, its message, and the front end that it came through.
type Call struct {
	Front     wire.Front
	Procedure wire.Procedure
	Message   []byte
}

// App implements Database. It refuses calls until Prepare has succeeded.
type App struct {
	site   workload.Site
	sizing Sizing
	db     *sqldb.DB
	tokens *serve.Tokens
	// shop is nil before Prepare, and during it.
	shop atomic.Pointer[shop]
}

// shop is what lasts from one Prepare to the next.
type shop struct {
	catalog wire.Catalog
	// customers, reviews and orders give the ids of the step's rows.
	customers, reviews, orders sequence
}

// sequence counts up from firstStepID. As in any database, what is rolled back leaves a gap.
type sequence struct{ drawn atomic.Int64 }

func (s *sequence) next() int64 { return firstStepID + s.drawn.Add(1) - 1 }

// Open opens the store's database, creating an empty one if there is none.
// What an earlier App loaded there is kept, if it had the same seed and profile.
func Open(site workload.Site, sizing Sizing) (*App, error) {
	return OpenOn(site, sizing, sqldb.Server{})
}

// OpenOn is like Open, for a PostgreSQL server.
func OpenOn(site workload.Site, sizing Sizing, server sqldb.Server) (*App, error) {
	if site.Dir == "" {
		return nil, errors.New("the store needs a folder for its data")
	}
	db, err := sqldb.Open(site.Starting, server, filepath.Join(site.Dir, DatabaseFile), dataset.Schema+schema)
	if err != nil {
		return nil, err
	}
	return &App{site: site, sizing: sizing, db: db, tokens: serve.NewTokens()}, nil
}

// Close closes the database, which also ends any Prepare.
func (a *App) Close() error { return a.db.Close() }
