package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/social/wire"
)

// fingerprints returns a digest of each table and each pack.
func fingerprints(t *testing.T, a *App) map[string]string {
	t.Helper()
	prints := map[string]string{}
	text := func(row sqldb.Row) (s string, err error) {
		err = row.Scan(&s)
		return s, err
	}
	must(t, a.db.Read(t.Context(), func(c *sqldb.Conn) error {
		queries, err := sqldb.All(c, text, `
			SELECT 'SELECT ' || group_concat('quote(' || c.name || ')', ' || ') || ' FROM ' || t.name || ' ORDER BY rowid'
			FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' GROUP BY t.name`)
		for _, query := range queries {
			rows, failure := sqldb.All(c, text, sqldb.Statement(query))
			prints[query], err = fmt.Sprintf("%d rows, %x", len(rows), sha256.Sum256(fmt.Append(nil, rows))), errors.Join(err, failure)
		}
		return err
	}))
	packs, _ := fs.Glob(os.DirFS(a.dir), "*/*")
	for _, name := range packs {
		pack, err := os.ReadFile(filepath.Join(a.dir, name))
		must(t, err)
		prints[name] = fmt.Sprintf("%x", sha256.Sum256(pack))
	}
	return prints
}

func count(t *testing.T, a *App, table sqldb.Statement) (rows int) {
	t.Helper()
	must(t, a.db.Read(t.Context(), func(c *sqldb.Conn) error { return c.Row(`SELECT count(*) FROM ` + table).Scan(&rows) }))
	return rows
}

func TestPrepareIsRepeatableAndGrowsAndShrinks(t *testing.T) {
	if testing.Short() {
		t.Skip("loading takes long under the race detector")
	}
	a := prepared(t, openApp(t, workload.Site{}), 20)
	small := fingerprints(t, a)
	large := fingerprints(t, prepared(t, openApp(t, workload.Site{}), 60))
	expect := func(when string, want map[string]string) {
		t.Helper()
		if got := fingerprints(t, a); !maps.Equal(got, want) {
			t.Errorf("%s: %v, want %v", when, got, want)
		}
	}

	v := member(t, a)
	v.add(wire.PersonForm, nil)
	v.add(wire.EventForm, nil)
	prepared(t, a, 20)
	expect("after a step", small)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := a.Prepare(ended, record.Load{Users: 60}, 2); !errors.Is(err, context.Canceled) || v.get("/").Code != http.StatusServiceUnavailable {
		t.Errorf("an interrupted Prepare returned %v, and left status %d", err, v.get("/").Code)
	}
	prepared(t, a, 41)
	expect("grown", large)
	if people, events := count(t, a, "people"), count(t, a, "events"); people != 6000 || events != 150 {
		t.Errorf("60 users have %d people and %d events", people, events)
	}
	prepared(t, a, 1)
	expect("shrunk", small)

	must(t, a.Close())
	a = prepared(t, openApp(t, workload.Site{Dir: a.dir, Seed: testSeed + 1}), 20)
	if got := fingerprints(t, a); got["images/0.pack"] == small["images/0.pack"] {
		t.Error("the data of another seed was kept")
	}
}

func TestTheDiskNeededIsALittleHigh(t *testing.T) {
	if testing.Short() {
		t.Skip("loading takes long under the race detector")
	}
	for _, profile := range []record.Profile{record.Quick, record.Standard} {
		const users = 60
		a := prepared(t, openApp(t, workload.Site{Profile: profile}), users)
		var used node.Bytes
		must(t, filepath.Walk(a.dir, func(_ string, file fs.FileInfo, err error) error {
			if err == nil {
				used += node.Bytes(file.Size())
			}
			return err
		}))
		// The fixed part is for the log, which is now empty.
		needed := DiskNeeded(2*users, profile, 0) - DiskNeeded(users, profile, 0)
		if used > needed || used < needed*9/10 {
			t.Errorf("%s: %d bytes are used, and %d were planned", profile, used, needed)
		}
	}
}
