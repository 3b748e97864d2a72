package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
)

const testSchema = `CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, body TEXT);`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *DB {
	t.Helper()
	db, err := OpenSQLite(filepath.Join(t.TempDir(), "test.db"), testSchema)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func storedIDs(t *testing.T, db *DB) (ids []int) {
	t.Helper()
	err := db.Read(t.Context(), func(c *Conn) (err error) {
		ids, err = All(c, func(row Row) (id int, err error) { err = row.Scan(&id); return id, err }, `SELECT id FROM notes ORDER BY id`)
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return ids
}

func insert(id int) func(*Tx) error {
	return func(tx *Tx) error { return tx.Exec(`INSERT INTO notes VALUES (?, '')`, id) }
}

// together queues jobs in order behind a busy writer, so that they form one group.
func together(t *testing.T, db *DB, jobs ...func(*Tx) error) []error {
	errs, release := make([]error, len(jobs)), make(chan struct{})
	db.chores <- func() { <-release }
	var writing sync.WaitGroup
	for i, job := range jobs {
		writing.Go(func() { errs[i] = db.Write(t.Context(), job) })
		synctest.Wait()
	}
	close(release)
	writing.Wait()
	return errs
}

func TestPragmasAreInForce(t *testing.T) {
	db := open(t)
	for i, conn := range append([]*Conn{db.writer}, db.idle...) {
		queryOnly := "1"
		if conn == db.writer {
			queryOnly = "0"
		}
		for pragma, want := range map[Statement]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "query_only": queryOnly} {
			var got string
			check(t, conn.Row("PRAGMA "+pragma).Scan(&got))
			if got != want {
				t.Errorf("connection %d: %s is %s, want %s", i, pragma, got, want)
			}
		}
	}
}

func TestGroupCommitsOnceAndCallsBackInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t)
		var order []int
		job := func(id int) func(*Tx) error {
			return func(tx *Tx) error {
				if got := storedIDs(t, db); len(got) != 0 {
					t.Errorf("job %d: a reader sees %v before the commit", id, got)
				}
				tx.AfterCommit(func() {
					if order = append(order, id); len(storedIDs(t, db)) != 3 {
						t.Errorf("job %d was called back before the commit", id)
					}
				})
				return insert(id)(tx)
			}
		}
		check(t, errors.Join(together(t, db, job(3), job(1), job(2))...))
		if !slices.Equal(order, []int{3, 1, 2}) {
			t.Errorf("called back in the order %v", order)
		}
	})
}

func TestFailedJobIsUndoneAlone(t *testing.T) {
	for name, failure := range map[string]Statement{
		"a failed statement":      `INSERT INTO notes VALUES (2, 'again')`,
		"a destroyed transaction": `INSERT OR ROLLBACK INTO notes VALUES (2, 'again')`,
		"a full disk":             `INSERT INTO notes VALUES (9, zeroblob(1000000))`,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db := open(t)
				check(t, db.writer.Exec(`PRAGMA max_page_count = 20`))
				var called []int
				job := func(id int, then Statement) func(*Tx) error {
					return func(tx *Tx) error {
						tx.AfterCommit(func() { called = append(called, id) })
						return errors.Join(insert(id)(tx), tx.Exec(then))
					}
				}
				errs := together(t, db, job(1, "SELECT 1"), job(2, failure), job(3, "SELECT 1"))
				if errs[0] != nil || errs[1] == nil || errs[2] != nil || errors.Is(errs[1], syscall.ENOSPC) != (name == "a full disk") {
					t.Errorf("errors: %v", errs)
				}
				if err := db.Write(t.Context(), job(2, failure)); err == nil {
					t.Error("the job succeeded on its own")
				}
				if got, want := storedIDs(t, db), []int{1, 3}; !slices.Equal(got, want) || !slices.Equal(called, want) {
					t.Errorf("stored %v and called back %v, want %v", got, called, want)
				}
			})
		})
	}
}

func TestFailedCommitFailsTheWholeGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t)
		check(t, db.writer.Exec(`PRAGMA foreign_keys = ON`))
		check(t, db.writer.Exec(`CREATE TABLE replies (note REFERENCES notes DEFERRABLE INITIALLY DEFERRED)`))
		errs := together(t, db, insert(1), func(tx *Tx) error {
			tx.AfterCommit(func() { t.Error("called back without a commit") })
			return tx.Exec(`INSERT INTO replies VALUES (5)`)
		})
		check(t, db.Write(t.Context(), insert(2)))
		if got := storedIDs(t, db); slices.Contains(errs, nil) || !slices.Equal(got, []int{2}) {
			t.Errorf("errors %v, stored %v", errs, got)
		}
	})
}

func TestReadSeesOneSnapshot(t *testing.T) {
	db := open(t)
	check(t, db.Read(t.Context(), func(c *Conn) error {
		for id := range 2 {
			if err := c.Row(`SELECT id FROM notes`).Scan(new(int)); !errors.Is(err, sql.ErrNoRows) {
				t.Errorf("got %v, want no rows", err)
			}
			check(t, db.Write(t.Context(), insert(id)))
		}
		return nil
	}))
}

func TestWorkIsRefusedAfterCancelOrClose(t *testing.T) {
	db := open(t)
	refused := func(ctx context.Context, want error) {
		for range 20 { // select picks at random among what is ready
			read, write := db.Read(ctx, func(*Conn) error { return nil }), db.Write(ctx, insert(1))
			if !errors.Is(read, want) || !errors.Is(write, want) {
				t.Fatalf("got %v and %v, want %v", read, write, want)
			}
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	refused(cancelled, context.Canceled)
	check(t, db.Close())
	refused(t.Context(), ErrClosed)
}

func TestBulkInsertAndRangeDelete(t *testing.T) {
	const rows = rowsPerDelete + 2*rowsPerInsert + 7
	db := open(t)
	load := func(from, to int) error {
		return db.Write(t.Context(), func(tx *Tx) error {
			notes := tx.Bulk("notes", "id", "body")
			for id := from; id < to; id++ {
				notes.Add(id, "text")
			}
			return notes.Flush()
		})
	}
	check(t, load(0, rows))
	if load(-70, 70) == nil {
		t.Error("a duplicate was inserted")
	}
	if got := len(storedIDs(t, db)); got != rows {
		t.Errorf("stored %d rows, want %d", got, rows)
	}
	check(t, db.DeleteRange(t.Context(), "notes", 2, rows-1))
	if got := storedIDs(t, db); !slices.Equal(got, []int{0, 1, rows - 1}) {
		t.Errorf("%d rows are left", len(got))
	}
}

func TestCheckpointEmptiesTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "an odd name?#%.db")
	db, err := OpenSQLite(path, testSchema)
	check(t, err)
	defer db.Close()
	check(t, db.Write(t.Context(), insert(1)))
	check(t, db.Checkpoint(t.Context()))
	log, err := os.Stat(path + "-wal")
	check(t, err)
	if log.Size() != 0 {
		t.Errorf("the log has %d bytes", log.Size())
	}
}

func TestOpenNamesTheFileItCannotUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "test.db")
	if _, err := OpenSQLite(path, testSchema); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
