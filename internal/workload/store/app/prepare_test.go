package app

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/sqldb"
)

// contents returns a checksum of each table.
func (f fixture) contents() map[string]uint32 {
	f.t.Helper()
	sums := map[string]uint32{}
	for table, columns := range map[string]string{
		"customers": "login, hex(salt), hex(hash), name, address, phone, card", "products": "title, actor, category, price",
		"title_words": "word, product", "stock": "opening, received, on_hand", "reviews": "product, customer, at, stars, text",
		"orders": "customer, front, at, net, tax, total", "order_lines": "product, units, price",
	} {
		var all []byte
		query := sqldb.Statement(fmt.Sprintf(`SELECT group_concat(concat_ws('|', id, %s)) FROM %s`, columns, table))
		expect(f.t, table, f.db.Read(f.t.Context(), func(c *sqldb.Conn) error { return c.Row(query).Scan(&all) }), nil)
		sums[table] = crc32.ChecksumIEEE(all)
	}
	return sums
}

func (f fixture) expectContents(what string, want map[string]uint32) {
	f.t.Helper()
	if got := f.contents(); !maps.Equal(got, want) {
		f.t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestDataDependsOnlyOnSeedAndUsers(t *testing.T) {
	skipIfShort(t)
	fresh, f := prepared(t, 2).contents(), prepared(t, 1)
	f.tamper(`UPDATE stock SET on_hand = 0 WHERE id = 7`)
	f.shopOnce()
	f.prepare(2).expectContents("grown", fresh)
	f.prepare(3).shopOnce()
	f.prepare(2).expectContents("shrunk", fresh)

	expect(t, "Close", f.Close(), nil)
	for table, sum := range open(t, workload.Site{Dir: f.site.Dir, Seed: 8}, Sizing{}).prepare(2).contents() {
		expect(t, "another seed has the same "+table, sum == fresh[table], false)
	}
}

func TestAFailedPrepareCanBeRepeated(t *testing.T) {
	skipIfShort(t)
	f := prepared(t, 1)
	want := f.contents()
	f.tamper(`PRAGMA max_page_count = 1`) // which holds the file to its present size
	expect(t, "Prepare finds the disk full", errors.Is(f.Prepare(t.Context(), record.Load{Users: 2}, 1), syscall.ENOSPC), true)
	f.tamper(`PRAGMA max_page_count = 1000000`)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expect(t, "Prepare is cancelled", errors.Is(f.Prepare(ctx, record.Load{Users: 10_000}, 1), context.Canceled), true)
	f.prepare(1).expectContents("after failures", want)
}

func (f fixture) file(suffix string) []byte {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join(f.site.Dir, DatabaseFile+suffix))
	expect(f.t, "reading the database", err, nil)
	return data
}

func TestStoredData(t *testing.T) {
	skipIfShort(t)
	for profile, want := range map[record.Profile]struct{ blocks, orders, reviews int }{
		record.Standard: {3, 1200, 10}, record.Quick: {10, 120, 1},
	} {
		t.Run(string(profile), func(t *testing.T) {
			sizing := Sizing{Fixed: node.Bytes(want.blocks) * historyOf(profile).blockBytes()}
			f := open(t, workload.Site{Profile: profile}, sizing).prepare(500)
			expect(t, "the log's bytes", len(f.file("-wal")), 0)
			data := f.file("")
			expectWithin(t, "the stated size over the real one", float64(sizing.Fixed)/float64(len(data)), 0.96, 1.04)
			needed := Sizing{}.DiskNeeded(1000*want.blocks, profile, 0)
			expectWithin(t, "DiskNeeded over the real size", float64(needed)/1000/float64(len(data)), 1.05, 1.15)

			var packed bytes.Buffer
			packer, _ := flate.NewWriter(&packed, flate.BestSpeed)
			_, err := packer.Write(data)
			expect(t, "compressing", errors.Join(err, packer.Close()), nil)
			expectWithin(t, "the compressed share", float64(packed.Len())/float64(len(data)), 0.4, 1)

			for query, want := range map[sqldb.Statement]int{
				`SELECT count(*) FROM customers`:                                                       want.blocks * 2000,
				`SELECT count(*) FROM products JOIN stock USING (id)`:                                  want.blocks * 1000,
				`SELECT count(*) FROM orders JOIN customers c ON c.id = customer`:                      want.blocks * want.orders,
				`SELECT min(n) FROM (SELECT count(*) n FROM reviews GROUP BY product)`:                 want.reviews,
				`SELECT count(*) FROM reviews JOIN customers c ON c.id = customer`:                     want.blocks * 1000 * want.reviews,
				`SELECT count(*) FROM (SELECT 1 FROM title_words GROUP BY word HAVING count(*) <> 10)`: 0,
				`SELECT count(*) FROM (SELECT 1 FROM products GROUP BY actor HAVING count(*) <> 10)`:   0,
				`SELECT (max(at) - min(at)) / 86400 / 10 FROM orders`:                                  36,
			} {
				expect(t, string(query), f.number(query), want)
			}
			for _, rule := range invariants[1:] {
				expect(t, rule.What+", in the history", f.number("SELECT count(*) FROM ("+rule.Offenders+")", 0), 0)
			}
			// Stock that is spread evenly over a lot makes the first orders of a step like its last.
			lowest := f.number(`SELECT count(*) FROM stock WHERE on_hand < ?`, lotSize/20)
			expectWithin(t, "products in the last twentieth of a lot", lowest, want.blocks*40, want.blocks*60)
		})
	}
}
