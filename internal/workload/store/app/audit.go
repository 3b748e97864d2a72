package app

import (
	"context"
	"iter"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/store/wire"
)

// Audit checks the writes that were acknowledged since Prepare, and that stock and orders add up.
// It reads only the step's rows and the stock table. That table is narrow, and must be read whole,
// since it is the only trace of what a lost order took.
func (a *App) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) ([]string, error) {
	return audit.Rules{Writes: writeChecks, Invariants: invariants}.Run(ctx, a.db, writes)
}

var writeChecks = map[string]audit.Check{
	wire.OrderWrite: audit.Stored{
		OwnerAndValue: `SELECT customer, total FROM orders WHERE id = ?`,
		Lost:          "Acknowledged orders that are not stored",
		Altered:       "Acknowledged orders that are stored with another customer or total",
		Example:       "order %d by customer %d for %d cents",
	}.Check,
	wire.ReviewWrite: audit.Stored{
		OwnerAndValue: `SELECT customer, product FROM reviews WHERE id = ?`,
		Lost:          "Acknowledged reviews that are not stored",
		Altered:       "Acknowledged reviews that are stored with another customer or product",
		Example:       "review %d by customer %d of product %d",
	}.Check,
	wire.CustomerWrite: audit.Stored{
		OwnerAndValue: `SELECT phone, card FROM customers WHERE id = ?`,
		Lost:          "Registered customers who are not stored",
		Altered:       "Registered customers who are stored with another phone or card",
		Example:       "customer %d with phone %d and card %d",
	}.Check,
}

var invariants = []audit.Invariant{
	{
		What: "Products whose stock sold differs from their order lines",
		Offenders: `
			SELECT product, sum(sold), sum(ordered) FROM (
				SELECT id AS product, opening + received - on_hand AS sold, 0 AS ordered
				FROM stock WHERE on_hand <> opening + received
				UNION ALL
				SELECT product, 0, units FROM order_lines WHERE id >= ?
			) movements
			GROUP BY product HAVING sum(sold) <> sum(ordered)`,
		Arguments: []any{lineID(firstStepID, 0)},
		Example:   "product %d, with %d sold and %d ordered",
	},
	{
		What: "Orders whose totals do not add up",
		Offenders: `
			SELECT id, worth, net, tax, total FROM (
				SELECT o.id, o.net, o.tax, o.total,
					(SELECT coalesce(sum(l.units * l.price), 0) FROM order_lines l
						WHERE l.id BETWEEN o.id * 16 AND o.id * 16 + 15) AS worth
				FROM orders o WHERE o.id >= ?
			) summed
			WHERE net <> worth OR tax <> (net * 825 + 5000) / 10000 OR total <> net + tax`,
		Arguments: []any{int64(firstStepID)},
		Example:   "order %d, with lines worth %d cents, charged as %d + %d of tax = %d",
	},
	{
		What: "Order lines without an order",
		Offenders: `
			SELECT l.product, l.id / 16 FROM order_lines l
			WHERE l.id >= ? AND NOT EXISTS (SELECT 1 FROM orders o WHERE o.id = l.id / 16)`,
		Arguments: []any{lineID(firstStepID, 0)},
		Example:   "product %d in order %d",
	},
}
