package app

import (
	"slices"
	"strings"
	"testing"

	"tilemark/internal/workload/kit/sqldb"
)

func TestTheAuditFindsEachKindOfFault(t *testing.T) {
	const (
		ofStep, linesOfStep = ` WHERE id >= 1 << 40`, ` WHERE id >= 1 << 44`
		lost, altered       = "Acknowledged orders that are not stored", "Acknowledged orders that are stored with another customer or total"
		stock, totals       = "Products whose stock sold differs from their order lines", "Orders whose totals do not add up"
	)
	f := prepared(t, 1)
	for fault, want := range map[sqldb.Statement][]string{
		`SELECT 1`:                    nil,
		`DELETE FROM orders` + ofStep: {lost, "Order lines without an order"},
		`DELETE FROM orders` + ofStep + `; DELETE FROM order_lines` + linesOfStep: {lost, stock},
		`DELETE FROM order_lines` + linesOfStep + ` AND product = 6`:              {stock, totals},
		`UPDATE order_lines SET price = price + 1` + linesOfStep:                  {totals},
		`UPDATE orders SET customer = 1` + ofStep:                                 {altered},
		`UPDATE orders SET total = total + 1` + ofStep:                            {altered, totals},
		`UPDATE orders SET tax = tax + 1, total = total + 1` + ofStep:             {altered, totals},
		`UPDATE stock SET on_hand = opening WHERE id = 5`:                         {stock},
		`UPDATE stock SET on_hand = on_hand + 1 WHERE id = 900`:                   {stock},
		`DELETE FROM reviews` + ofStep:                                            {"Acknowledged reviews that are not stored"},
		`DELETE FROM customers` + ofStep:                                          {"Registered customers who are not stored"},
	} {
		writes := f.prepare(1).shopOnce()
		f.tamper(fault)
		findings := f.findings(writes...)
		if !slices.EqualFunc(findings, want, strings.HasPrefix) {
			t.Errorf("%s\ngave %q\nwant %q", fault, findings, want)
		}
	}
}
