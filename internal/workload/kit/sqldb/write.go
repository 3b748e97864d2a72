package sqldb

import (
	"context"
	"slices"
)

// largestGroup bounds how long the first write of a group waits for the rest to run.
const largestGroup = 256

// Tx is one write's part of a transaction.
type Tx struct {
	*Conn
	committed []func()
}

// AfterCommit arranges a call once the write is on disk, before Write returns.
// On SQLite the calls of all writes are made one at a time, in the order of the writes.
// They hold up the writer, so they must be brief and must not write.
func (tx *Tx) AfterCommit(call func()) { tx.committed = append(tx.committed, call) }

type write struct {
	ctx  context.Context
	job  func(*Tx) error
	tx   Tx
	err  error
	done chan struct{}
}

// Write runs a job atomically, and returns once its changes are on disk or undone.
//
// On a server, jobs run concurrently and lock what they depend on. On SQLite they run one
// at a time, each seeing those before it, and those that wait together share one commit.
// A job that returns an error is undone alone.
// A job is run again if another one destroys their transaction, so it should
// leave effects outside the database to AfterCommit. If ctx ends before the
// job starts, it never does.
func (db *DB) Write(ctx context.Context, job func(*Tx) error) error {
	if db.server != nil {
		return db.writeOnServer(ctx, job)
	}
	w := &write{ctx: ctx, job: job, done: make(chan struct{})}
	select {
	case db.writes <- w:
		<-w.done
		return w.err
	case <-db.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) serveWrites() {
	defer close(db.stopped)
	for {
		select {
		case first := <-db.writes:
			group := db.gather(first)
			db.commit(group)
			for _, w := range group {
				w.finish()
			}
		case chore := <-db.chores:
			chore()
		case <-db.closing:
			return
		}
	}
}

// gather adds the writes that queued up during the last commit. It waits for none.
func (db *DB) gather(first *write) []*write {
	group := []*write{first}
	for len(group) < largestGroup {
		select {
		case w := <-db.writes:
			group = append(group, w)
		default:
			return group
		}
	}
	return group
}

// commit runs a group in one transaction, and leaves each write's outcome in its err.
func (db *DB) commit(group []*write) {
	err := db.writer.Exec("BEGIN IMMEDIATE")
	if err == nil {
		for _, w := range group {
			if intact := w.run(db.writer, len(group) > 1); !intact {
				db.rollBack()
				if rest := slices.DeleteFunc(slices.Clone(group), (*write).failed); len(rest) > 0 {
					db.commit(rest)
				}
				return
			}
		}
		err = db.writer.Exec("COMMIT")
	}
	if err != nil {
		db.rollBack()
		for _, w := range group {
			if !w.failed() {
				w.err = err
			}
		}
	}
}

// rollBack ends the transaction, unless an error such as a full disk has ended it already.
func (db *DB) rollBack() { _ = db.writer.Exec("ROLLBACK") }

// run runs the job, and reports whether the transaction is still fit to commit.
// Only a shared transaction is worth a savepoint.
func (w *write) run(conn *Conn, shared bool) (intact bool) {
	w.err = w.ctx.Err()
	if w.failed() {
		return true
	}
	w.tx = Tx{Conn: conn}
	if !shared {
		w.err = w.job(&w.tx)
		return !w.failed()
	}
	w.err = conn.Exec("SAVEPOINT job")
	if w.failed() {
		return false
	}
	w.err = w.job(&w.tx)
	if w.failed() {
		return conn.Exec("ROLLBACK TO job") == nil && conn.Exec("RELEASE job") == nil
	}
	w.err = conn.Exec("RELEASE job")
	return !w.failed()
}

func (w *write) failed() bool { return w.err != nil }

func (w *write) finish() {
	if !w.failed() {
		for _, call := range w.tx.committed {
			call()
		}
	}
	close(w.done)
}
