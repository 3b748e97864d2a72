package app

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/sqldb"
)

func TestAuditFindsPlantedFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := smallApp(t)
		first, second := logIn(t, a, 0), logIn(t, a, 1)
		// Each statement takes the ids of a bid, the winning bid after it, and a listed item.
		for _, c := range []struct {
			plant sqldb.Statement
			want  string
		}{
			{`DELETE FROM bids WHERE id = ?1`, "bids that are not stored: 1, such as bid "},
			{`UPDATE bids SET account = 9 WHERE id = ?1`, "another bidder or amount: 1,"},
			{`UPDATE bids SET amount = amount + 1 WHERE id = ?1`, "another bidder or amount: 1,"},
			{`DELETE FROM items WHERE id >= ?3`, "items that are not stored: 2, such as item "},
			{`UPDATE items SET seller = 9 WHERE id = ?3`, "another seller or price: 1,"},
			{`UPDATE items SET price = 9 WHERE id = ?3`, "another seller or price: 1,"},
			{`INSERT INTO bids SELECT id + 1000, item, account, amount, at FROM bids WHERE id = ?2`, "do not rise above the one before: 1,"},
			{`DELETE FROM sales WHERE item = 1`, "without exactly one sale: 1, such as item 1 of auction 1."},
			{`UPDATE sales SET buyer = 1 WHERE item = 1`, "highest bid: 1, such as item 1, sold to account 1 "},
			{`UPDATE sales SET price = price - 1 WHERE item = 1`, "highest bid: 1,"},
		} {
			mustPrepare(t, a, 30, 0)
			_, losing := first.raise()
			_, winning := second.raise()
			writes := []record.Write{losing, winning, first.listItem(), second.listItem()}
			first.awaitSale()
			expect(t, "findings before planting", len(findingsOf(t, a, writes...)), 0)

			tamper(t, a, c.plant, losing.Key, winning.Key, writes[2].Key)
			if findings := findingsOf(t, a, writes...); len(findings) != 1 || !strings.Contains(findings[0], c.want) {
				t.Errorf("after %s: got %q, want only %q", c.plant, findings, c.want)
			}
		}
	})
}

func TestAuditFailsOnWritesItCannotCheck(t *testing.T) {
	a := openApp(t, workload.Site{})
	_, err := a.Audit(t.Context(), func(yield func(record.Write, error) bool) { yield(record.Write{}, io.ErrUnexpectedEOF) })
	expect(t, "a broken stream is passed on", errors.Is(err, io.ErrUnexpectedEOF), true)
	_, err = a.Audit(t.Context(), func(yield func(record.Write, error) bool) { yield(record.Write{Kind: "order"}, nil) })
	expect(t, "an unknown kind is named", err != nil && strings.Contains(err.Error(), `"order"`), true)
}
