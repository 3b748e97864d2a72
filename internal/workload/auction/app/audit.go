package app

import (
	"cmp"
	"context"
	"iter"
	"maps"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/kit/sqldb"
)

// Audit checks the database against the writes that were acknowledged since Prepare, and against the rules of
// the house. It returns a sentence for each kind of violation, with a count and an example.
// The auctions go on meanwhile.
func (a *App) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) (findings []string, err error) {
	checks := maps.Clone(writeChecks)
	checks[wire.BidWrite] = func(c *sqldb.Conn, write record.Write, report *audit.Report) error {
		return cmp.Or(writeChecks[wire.BidWrite](c, write, report), a.histories.checkBid(ctx, write, report))
	}
	return audit.Rules{Writes: checks, Invariants: houseRules, Lost: a.lost}.Run(ctx, a.db, writes)
}

var writeChecks = map[string]audit.Check{
	wire.BidWrite: audit.Stored{
		OwnerAndValue: `SELECT account, amount FROM bids WHERE id = ?`,
		Lost:          "Acknowledged bids that are not stored",
		Altered:       "Acknowledged bids that are stored with another bidder or amount",
		Example:       "bid %d by account %d for %d cents",
	}.Check,
	wire.ItemWrite: audit.Stored{
		OwnerAndValue: `SELECT seller, price FROM items WHERE id = ?`,
		Lost:          "Acknowledged items that are not stored",
		Altered:       "Acknowledged items that are stored with another seller or price",
		Example:       "item %d by account %d for %d cents",
	}.Check,
}

// sincePrepare limits the house rules to the rows that the step wrote.
var sincePrepare = []any{int64(firstStepID)}

var houseRules = []audit.Invariant{
	{
		What: "Accepted bids that do not rise above the one before",
		Offenders: `
			SELECT id, item, amount, previous
			FROM (SELECT id, item, amount, lag(amount) OVER (PARTITION BY item ORDER BY id) AS previous
				FROM bids WHERE id >= ?1) ordered
			WHERE amount <= previous`,
		Arguments: sincePrepare,
		Example:   "bid %d on item %d, for %d cents after %d",
	},
	{
		What: "Items whose bidding ended without exactly one sale",
		Offenders: `
			SELECT i.id, i.auction
			FROM standings live
			CROSS JOIN items present ON present.id = live.item
			CROSS JOIN items i ON i.auction = live.id AND i.position < present.position
			WHERE (SELECT count(*) FROM sales WHERE item = i.id AND id >= ?1) <> 1`,
		Arguments: sincePrepare,
		Example:   "item %d of auction %d",
	},
	{
		What: "Sold items that did not go to their highest bid",
		Offenders: `
			SELECT s.item, s.buyer, s.price, coalesce(b.account, 0), coalesce(b.amount, 0)
			FROM sales s LEFT JOIN (
				SELECT item, account, amount, row_number() OVER (PARTITION BY item ORDER BY amount DESC, id) AS place
				FROM bids WHERE id >= ?1 AND item IN (SELECT item FROM sales WHERE id >= ?1)
			) b ON b.item = s.item AND b.place = 1
			WHERE s.id >= ?1 AND (s.buyer <> coalesce(b.account, 0) OR s.price <> coalesce(b.amount, s.price))`,
		Arguments: sincePrepare,
		Example:   "item %d, sold to account %d for %d cents although account %d led with %d",
	},
}
