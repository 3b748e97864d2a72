// Package sqldb is the SQL access that the applications share, on SQLite, PostgreSQL or MariaDB. Each
// connection keeps its statements prepared. SQLite has a few readers, and one writer that commits in groups.
//
// A context ends the wait for a connection, but never a statement under way.
// Statements are short, and watching a context costs a goroutine for each.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

// readers returns how many reads may run at once: enough to keep every CPU at work while some wait for the disk.
func readers() int { return max(8, 2*runtime.GOMAXPROCS(0)) }

// ErrClosed is returned for work that arrives after Close.
var ErrClosed = errors.New("the database is closed")

// DB is an open database. It is safe for concurrent use.
type DB struct {
	pool    *sql.DB
	dialect *dialect
	// server is nil for SQLite, which alone has the writer.
	server *server

	writer  *Conn
	writes  chan *write
	chores  chan func()
	stopped chan struct{} // closed when the writer's goroutine has ended

	// A read holds one of the permits while it has a connection. The idle connections
	// are a stack, so that the next read gets the warmest page cache.
	permits chan struct{}
	mu      sync.Mutex
	idle    []*Conn

	closing chan struct{}
	closed  atomic.Bool
}

// newDB takes ownership of the connections. A nil one is opened when it is first needed.
func newDB(pool *sql.DB, writer *Conn, idle []*Conn) *DB {
	return &DB{
		pool:    pool,
		dialect: &sqliteDialect,
		writer:  writer,
		writes:  make(chan *write),
		chores:  make(chan func()),
		stopped: make(chan struct{}),
		permits: make(chan struct{}, len(idle)),
		idle:    idle,
		closing: make(chan struct{}),
	}
}

// Read runs queries against one snapshot of the database.
func (db *DB) Read(ctx context.Context, read func(*Conn) error) error {
	conn, err := db.borrow(ctx)
	if err != nil {
		return err
	}
	defer db.release(conn)

	if err := conn.control(db.dialect.beginRead); err != nil {
		return err
	}
	// Nothing was written, so the rollback only drops the snapshot.
	// On SQLite it fails when an error has done that already.
	defer func() { _ = conn.control("ROLLBACK") }()
	return read(conn)
}

func (db *DB) borrow(ctx context.Context) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case db.permits <- struct{}{}:
	case <-db.closing:
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	db.mu.Lock()
	conn := db.idle[len(db.idle)-1]
	db.idle = db.idle[:len(db.idle)-1]
	db.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	conn, err := db.server.connect(ctx)
	if err != nil {
		db.release(nil)
	}
	return conn, err
}

func (db *DB) release(conn *Conn) {
	if conn != nil && conn.broken {
		_ = conn.close() // it is of no more use either way
		conn = nil
	}
	db.mu.Lock()
	db.idle = append(db.idle, conn)
	db.mu.Unlock()
	<-db.permits
}

func closeAll(pool *sql.DB, conns []*Conn) error {
	var errs []error
	for _, conn := range conns {
		if conn != nil {
			errs = append(errs, conn.close())
		}
	}
	return errors.Join(append(errs, pool.Close())...)
}

// Close waits for the work under way, and closes the database. On a server it also drops the schema.
// Later calls do nothing.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return nil
	}
	close(db.closing)
	<-db.stopped
	for range cap(db.permits) {
		db.permits <- struct{}{}
	}
	if db.server == nil {
		return closeAll(db.pool, append(db.idle, db.writer))
	}
	// A server's connections hold nothing that could be lost, and it may have gone first.
	defer func() { _ = closeAll(db.pool, db.idle) }()
	return db.server.drop()
}
