package app

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/sqldb"
)

func walk(tb testing.TB, dir string, visit func(path string, info fs.FileInfo)) {
	tb.Helper()
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
}

// fingerprint returns a checksum of each table, and one of the image files.
func fingerprint(t *testing.T, a *App) map[string]uint32 {
	t.Helper()
	sums := map[string]uint32{}
	add := func(name string, data []byte) { sums[name] = crc32.Update(sums[name], workload.CRCTable, data) }
	walk(t, filepath.Join(a.dir, imageFolder), func(path string, info fs.FileInfo) {
		add("files", []byte(strings.TrimPrefix(path, a.dir)))
		if !info.IsDir() {
			data, err := os.ReadFile(path)
			expect(t, "reading "+path, err, nil)
			add("files", data)
		}
	})
	err := a.db.Read(t.Context(), func(c *sqldb.Conn) error {
		return c.Each(func(row sqldb.Row) error {
			var table string
			var columns int
			if err := row.Scan(&table, &columns); err != nil {
				return err
			}
			values := make([]any, columns)
			for i := range values {
				values[i] = new(sql.RawBytes)
			}
			return c.Each(func(row sqldb.Row) error {
				err := row.Scan(values...)
				add(table, fmt.Appendf(nil, "%q", values))
				return err
			}, sqldb.Statement("SELECT * FROM "+table+" ORDER BY rowid"))
		}, `SELECT name, ncol FROM pragma_table_list WHERE name NOT LIKE 'sqlite%'`)
	})
	expect(t, "reading the tables", err, nil)
	return sums
}

func expectSameData(t *testing.T, what string, got, want map[string]uint32) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestDataDependsOnlyOnSeedUsersAndStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustPrepare(t, openApp(t, workload.Site{}), 30, 0)
		for step, users := range []int{135, 60, 30} {
			v := logIn(t, a, 3)
			v.raise()
			v.listItem()
			post[wire.Attendance](v, "/api/auctions/1/attend", "")
			time.Sleep(12 * time.Minute) // enough to sell items, and to relist some
			mustPrepare(t, a, users, step+1)
		}
		got := fingerprint(t, mustPrepare(t, a, 45, 9))
		expect(t, "parts of the fingerprint", len(got), 10)
		fresh := mustPrepare(t, openApp(t, workload.Site{}), 45, 9)
		expectSameData(t, "grown and shrunk against fresh", got, fingerprint(t, fresh))

		nextStep := fingerprint(t, mustPrepare(t, fresh, 45, 10))
		expect(t, "another step has the same standings", nextStep["standings"] == got["standings"], false)
		expect(t, "another step has the same files", nextStep["files"] == got["files"], true)

		expect(t, "Close", fresh.Close(), nil)
		reseeded := mustPrepare(t, openApp(t, workload.Site{Dir: fresh.dir, Seed: 1<<63 + 1}), 45, 9)
		for part, sum := range fingerprint(t, reseeded) {
			expect(t, "another seed has the same "+part, sum == got[part], false)
		}
	})
}

func TestReopeningKeepsWhatIsLoadedAndAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := smallApp(t)
		_, write := logIn(t, a, 0).raise()
		marked := time.Unix(1, 0)
		expect(t, "Chtimes", os.Chtimes(a.images.(fileImageStore).Path(1), marked, marked), nil)
		expect(t, "Close", a.Close(), nil)
		expect(t, "Prepare after Close fails", errors.Is(a.Prepare(t.Context(), record.Load{Users: 30}, 0), errClosed), true)

		a = openApp(t, workload.Site{Dir: a.dir})
		expect(t, "findings", len(findingsOf(t, a, write)), 0)
		mustPrepare(t, a, 30, 1)
		info, err := os.Stat(a.images.(fileImageStore).Path(1))
		expect(t, "a block was kept as it was", err == nil && info.ModTime().Equal(marked), true)
	})
}

// impatient is a context that ends when it has been asked often enough.
type impatient struct {
	context.Context
	cancel   context.CancelFunc
	patience atomic.Int64
}

func (c *impatient) Err() error {
	if c.patience.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestInterruptedPrepareCanBeRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustPrepare(t, openApp(t, workload.Site{}), 45, 0)
		want := fingerprint(t, a)
		a.endStep()
		// Shrink and then grow back, stopping each attempt one stage later than the one before.
		for _, blocks := range []block{2, 3} {
			var attempts int64
			for err := context.Canceled; err != nil; attempts++ {
				if !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
				ctx := &impatient{}
				ctx.Context, ctx.cancel = context.WithCancel(t.Context())
				ctx.patience.Store(attempts)
				err = a.resize(ctx, blocks)
			}
			expectWithin(t, "attempts", attempts, 5, 50)
		}
		expectSameData(t, "after interruptions", fingerprint(t, mustPrepare(t, a, 45, 0)), want)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		expect(t, "Prepare is cancelled", errors.Is(a.Prepare(ctx, record.Load{Users: 15_000}, 0), context.Canceled), true)
	})
}

func TestFailedLoadLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := smallApp(t)
		v, want := logIn(t, a, 0), fingerprint(t, a)
		tamper(t, a, `PRAGMA max_page_count = 1`)
		expect(t, "Prepare finds the disk full", errors.Is(a.Prepare(t.Context(), record.Load{Users: 60}, 1), syscall.ENOSPC), true)
		expect(t, "the API meanwhile", v.fetch("/api/me").Code, http.StatusServiceUnavailable)
		tamper(t, a, `PRAGMA max_page_count = 1000000`)
		expectSameData(t, "after a failure", fingerprint(t, mustPrepare(t, a, 30, 0)), want)
	})
}

func diskUsed(tb testing.TB, dir string) (bytes int64) {
	walk(tb, dir, func(_ string, info fs.FileInfo) { bytes += (info.Size() + 4095) &^ 4095 })
	return bytes
}

func TestStoredData(t *testing.T) {
	const users, blocks = 90, 6
	for profile, want := range map[record.Profile]struct{ items, bids, attendances, buyers int }{
		record.Standard: {users * 25, users * 500, users * 100, users * 5},
		record.Quick:    {blocks * 38, users * 50, users * 10, blocks * 38},
	} {
		t.Run(string(profile), func(t *testing.T) {
			a := mustPrepare(t, openApp(t, workload.Site{Profile: profile}), users, 0)
			log, err := os.Stat(filepath.Join(a.dir, DatabaseFile+"-wal"))
			expect(t, "the log is empty", err == nil && log.Size() == 0, true)
			a.endStep()

			used := diskUsed(t, a.dir)
			expectWithin(t, "DiskNeeded", DiskNeeded(users, profile, 0), used, used*12/10)
			expectWithin(t, "DiskNeeded for a load 100 times larger", DiskNeeded(100*users, profile, 0), 100*used, 106*used)

			const past = ` id < 1 << 40`
			for query, want := range map[sqldb.Statement]int{
				`SELECT count(*) FROM accounts`:                                 users * 5,
				`SELECT count(*) FROM standings`:                                blocks,
				`SELECT count(*) FROM items JOIN standings s ON s.id = auction`: users,
				`SELECT count(*) FROM sales JOIN items ON items.id = item`:      want.items,
				`SELECT count(*) FROM bids WHERE` + past:                        want.bids,
				`SELECT count(*) FROM attendances`:                              want.attendances,
				`SELECT count(DISTINCT account) FROM bids WHERE` + past:         users * 5,
				`SELECT count(DISTINCT account) FROM attendances`:               users * 5,
				`SELECT count(DISTINCT buyer) FROM sales`:                       want.buyers,
				`SELECT count(*) - count(DISTINCT crc) FROM images`:             0,
				`SELECT count(*) - count(DISTINCT salt) FROM accounts`:          0,
			} {
				expect(t, string(query), count(t, a, query), want)
			}
			for _, rule := range houseRules {
				expect(t, rule.What+", in the history", count(t, a, "SELECT count(*) FROM ("+rule.Offenders+")", 0), 0)
			}
		})
	}
}
