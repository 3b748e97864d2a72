package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// Every commit is flushed. On macOS only fullfsync reaches the medium.
	commonPragmas = `PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; ` +
		`PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;`
	// The writer's temporary files are the undo records of savepoints.
	writerPragmas = commonPragmas + `PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;`
	// Readers map no memory: every commit would make each of them map the file anew.
	readerPragmas = commonPragmas + `PRAGMA cache_size = -2048; PRAGMA query_only = ON;`
)

// OpenSQLite opens or creates a database file in WAL mode, and runs the
// statements of schema, which must allow for having been run before. It opens
// all its files now, so that a later shortage of descriptors leaves it working.
func OpenSQLite(path, schema string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Linux distributions build SQLite to use fdatasync. Where there is none, the call fails and fsync stays.
	_, _ = sqlite.Fdatasync(true)

	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path}).String())
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	var conns []*Conn
	for setUp := writerPragmas + schema; len(conns) <= readers(); setUp = readerPragmas {
		conn, err := connect(context.Background(), pool, &sqliteDialect)
		if err == nil {
			conns = append(conns, conn)
			_, err = conn.conn.ExecContext(context.Background(), setUp+"; SELECT count(*) FROM sqlite_schema")
			err = wrapError(err)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), closeAll(pool, conns))
		}
	}
	db := newDB(pool, conns[0], conns[1:])
	go db.serveWrites()
	return db, nil
}

// Checkpoint moves the write-ahead log into the database file, flushes that, and empties the log.
// A server also tidies its tables and learns their statistics, so that none of that falls into a step.
func (db *DB) Checkpoint(ctx context.Context) error {
	if db.server != nil {
		return db.server.analyseTables(ctx)
	}
	done := make(chan error, 1)
	checkpoint := func() {
		var busy, logged, moved int
		err := db.writer.Row("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &logged, &moved)
		if err == nil && busy != 0 {
			err = errors.New("a long read is holding up the checkpoint")
		}
		done <- err
	}
	select {
	case db.chores <- checkpoint:
		return <-done
	case <-db.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// wrapError adds the system's error where SQLite hides it, so that errors.Is finds ENOSPC and EMFILE.
func wrapError(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return wrapServerError(err)
	}
	switch code := failure.Code(); {
	case code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_SHMSIZE:
		return fmt.Errorf("%w: %w", err, syscall.ENOSPC)
	case code&0xff == sqlite3.SQLITE_CANTOPEN:
		// If no file at all can be opened, that is the cause.
		probe, cause := os.Open(os.DevNull)
		if cause != nil {
			return fmt.Errorf("%w: %w", err, errors.Unwrap(cause))
		}
		probe.Close()
	}
	return err
}
