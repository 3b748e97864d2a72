package app

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

func TestAPurchaseIsTaxedRecordedAndRemembered(t *testing.T) {
	f := prepared(t, 1)
	f.tamper(`UPDATE products SET price = 1000 + id WHERE id IN (5, 6)`)
	f.tamper(`UPDATE reviews SET stars = 1 WHERE product = 5`)
	f.tamper(`UPDATE stock SET opening = 10, on_hand = 10 WHERE id = 5`)
	writes := f.shopOnce()
	expect(t, "2 × 10.05 + 10.06, and 8.25%", writes[2].Value, 32_65)
	expect(t, "the order's front end", f.number(`SELECT front FROM orders WHERE id = ?`, writes[2].Key), int(wire.FourInFive))
	expect(t, "stock sold", f.number(`SELECT sum(opening - on_hand) FROM stock`), 3)

	again := ask[wire.Session](f, wire.LogIn, wire.Credentials{Login: "ann", Password: "sesame"})
	if len(again.Bought) != 2 || again.Bought[0].ID != 5 || again.Bought[1].ID != 6 {
		t.Fatalf("the customer is said to have bought %+v", again.Bought)
	}
	expect(t, "the mean of 1 and 4 stars", again.Bought[0].Stars, 3)
	expect(t, "the stock shown", again.Bought[0].InStock, 8)
	page := ask[[][]wire.Review](f, wire.ReadReviews, []wire.ProductID{5})[0]
	if len(page) != 2 || page[0].Author != "Ann" {
		t.Errorf("the reviews are %+v; want the new one, and then the stored one", page)
	}
}

func TestShortStockRollsBackAndIsReordered(t *testing.T) {
	f := prepared(t, 1)
	f.tamper(`UPDATE stock SET opening = 2, on_hand = 2 WHERE id = 6`)
	s, lines := f.logIn(0), []wire.Line{{Product: 5, Units: 1}, {Product: 6, Units: 3}}
	expect(t, "the receipt", f.buy(s, lines...), wire.Receipt{Short: 6})
	expect(t, "stock sold", f.number(`SELECT sum(opening + received - on_hand) FROM stock`), 0)
	expect(t, "orders", f.number(`SELECT count(*) FROM orders WHERE id >= ?`, firstStepID), 0)
	expect(t, "the second try's shortage", f.buy(s, lines...).Short, 0)
	expect(t, "findings", len(f.findings()), 0)
}

func TestStockRunsShortOnceIn400OrdersAsItTurnsOver(t *testing.T) {
	skipIfShort(t)
	// Everyone buys the same five products, and so goes through two lots of each.
	const buyers, each = 40, 100
	f := prepared(t, 1)
	before := len(f.file(""))
	var short atomic.Int64
	var buying sync.WaitGroup
	for n := range buyers {
		buying.Go(func() {
			s, choices := f.logIn(n), datagen.New(1, "test", n)
			for range each {
				var lines []wire.Line
				for product := range wire.ProductID(5) {
					lines = append(lines, wire.Line{Product: product + 1, Units: choices.Between(1, 3)})
				}
				if f.buy(s, lines...).Short != 0 {
					short.Add(1)
				}
			}
		})
	}
	buying.Wait()
	lots := f.number(`SELECT sum(received) FROM stock`) / lotSize
	expectWithin(t, "lots reordered", lots, 8, 12)
	// With so few products, those queued behind a shortage meet it too. They must not each bring a lot.
	expect(t, "each reorder followed a roll-back", int(short.Load()) >= lots, true)
	expect(t, "findings", len(f.findings()), 0)

	expect(t, "Checkpoint", f.db.Checkpoint(t.Context()), nil)
	allowed := int(Sizing{}.DiskNeeded(1, record.Quick, buyers*each) - Sizing{}.DiskNeeded(1, record.Quick, 0))
	expectWithin(t, "the bytes that the orders took", len(f.file(""))-before, allowed/2, allowed)
}

func TestSearchesUseIndexes(t *testing.T) {
	skipIfShort(t)
	f := prepared(t, 1)
	for field, query := range searches {
		err := f.db.Read(t.Context(), func(c *sqldb.Conn) error {
			return c.Each(func(row sqldb.Row) error {
				var n int
				var step string
				err := row.Scan(&n, &n, &n, &step)
				if !strings.Contains(step, "SUBQUERY") && (!strings.HasPrefix(step, "SEARCH") || !strings.Contains(step, "=?")) {
					t.Errorf("a search by %s does this: %s", field, step)
				}
				return err
			}, "EXPLAIN QUERY PLAN "+query, "", 0, 1)
		})
		expect(t, "EXPLAIN", err, nil)
	}
}

func TestACallThatPrepareOvertookWritesNothing(t *testing.T) {
	f := prepared(t, 1)
	s, stale := f.logIn(0), request{ctx: context.Background(), app: f.App, shop: f.shop.Load()}
	f.prepare(1)
	_, err := stale.purchase(wire.Basket{Token: s.Token, Lines: []wire.Line{{Product: 5, Units: 1}}})
	expect(t, "it is refused", errors.Is(err, serve.ErrUnavailable), true)
	expect(t, "orders", f.number(`SELECT count(*) FROM orders WHERE id >= ?`, firstStepID), 0)
}
