package app

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/sqldb"
)

// Audit checks the database against the writes that were acknowledged since Prepare, and against the rules of
// the house. It returns a sentence for each kind of breach, with a count and an example. The auctions go on meanwhile.
func (a *App) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) (findings []string, err error) {
	breaches, err := a.auditWrites(ctx, writes)
	if err != nil {
		return nil, fmt.Errorf("auditing the auction's writes: %w", err)
	}
	for _, rule := range houseRules {
		b := breach{what: rule.what}
		err := a.db.Read(ctx, func(c *sqldb.Conn) error {
			return c.Each(func(row sqldb.Row) error {
				example, err := rule.describe(row)
				b.add(example)
				return err
			}, rule.offenders, int64(firstStepID))
		})
		if err != nil {
			return nil, fmt.Errorf("auditing the auction's bids and sales: %w", err)
		}
		breaches = append(breaches, &b)
	}
	for _, b := range breaches {
		if b.count > 0 {
			findings = append(findings, fmt.Sprintf("%s: %d, such as %s.", b.what, b.count, b.example))
		}
	}
	return findings, nil
}

// breach counts the offences of one kind, and keeps the first.
type breach struct {
	what    string
	count   int64
	example string
}

func (b *breach) add(example string) {
	if b.count++; b.count == 1 {
		b.example = example
	}
}

// writeAudit checks one kind of write.
type writeAudit struct {
	ownerAndValue sqldb.Statement
	lost, altered breach
}

func (a *App) auditWrites(ctx context.Context, writes iter.Seq2[record.Write, error]) ([]*breach, error) {
	bids := &writeAudit{
		ownerAndValue: `SELECT account, amount FROM bids WHERE id = ?`,
		lost:          breach{what: "Acknowledged bids that are not stored"},
		altered:       breach{what: "Acknowledged bids that are stored with another bidder or amount"},
	}
	items := &writeAudit{
		ownerAndValue: `SELECT seller, price FROM items WHERE id = ?`,
		lost:          breach{what: "Acknowledged items that are not stored"},
		altered:       breach{what: "Acknowledged items that are stored with another seller or price"},
	}
	audits := map[string]*writeAudit{wire.BidWrite: bids, wire.ItemWrite: items}
	for write, err := range writes {
		if err != nil {
			return nil, err
		}
		audit, known := audits[write.Kind]
		if !known {
			return nil, fmt.Errorf("unknown kind of write %q", write.Kind)
		}
		// Each write gets a snapshot of its own, which is therefore later than its acknowledgement.
		if err := a.db.Read(ctx, func(c *sqldb.Conn) error { return audit.check(c, write) }); err != nil {
			return nil, err
		}
	}
	return []*breach{&bids.lost, &bids.altered, &items.lost, &items.altered}, nil
}

func (w *writeAudit) check(c *sqldb.Conn, write record.Write) error {
	var owner, value int64
	err := c.Row(w.ownerAndValue, write.Key).Scan(&owner, &value)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		w.lost.add(describeWrite(write))
	case err != nil:
		return err
	case owner != write.Owner || value != write.Value:
		w.altered.add(fmt.Sprintf("%s, stored as account %d and %d cents", describeWrite(write), owner, value))
	}
	return nil
}

func describeWrite(w record.Write) string {
	return fmt.Sprintf("%s %d by account %d for %d cents", w.Kind, w.Key, w.Owner, w.Value)
}

// houseRule is an invariant of what was written since Prepare.
type houseRule struct {
	what string
	// offenders takes firstStepID, and returns a row of numbers for each offence: the operands of the format example.
	offenders sqldb.Statement
	example   string
}

func (r houseRule) describe(row sqldb.Row) (string, error) {
	operands := make([]any, strings.Count(r.example, "%d"))
	into := make([]any, len(operands))
	for i := range operands {
		into[i] = &operands[i]
	}
	err := row.Scan(into...)
	return fmt.Sprintf(r.example, operands...), err
}

var houseRules = []houseRule{
	{
		what: "Accepted bids that do not rise above the one before",
		offenders: `
			SELECT id, item, amount, previous
			FROM (SELECT id, item, amount, lag(amount) OVER (PARTITION BY item ORDER BY id) AS previous FROM bids WHERE id >= ?1)
			WHERE amount <= previous`,
		example: "bid %d on item %d, for %d cents after %d",
	},
	{
		what: "Items whose bidding ended without exactly one sale",
		offenders: `
			SELECT i.id, i.auction
			FROM standings live
			CROSS JOIN items present ON present.id = live.item
			CROSS JOIN items i ON i.auction = live.id AND i.position < present.position
			WHERE (SELECT count(*) FROM sales WHERE item = i.id AND id >= ?1) <> 1`,
		example: "item %d of auction %d",
	},
	{
		what: "Sold items that did not go to their highest bid",
		offenders: `
			SELECT s.item, s.buyer, s.price, coalesce(b.account, 0), coalesce(b.amount, 0)
			FROM sales s LEFT JOIN (
				SELECT item, account, amount, row_number() OVER (PARTITION BY item ORDER BY amount DESC, id) AS place
				FROM bids WHERE id >= ?1 AND item IN (SELECT item FROM sales WHERE id >= ?1)
			) b ON b.item = s.item AND b.place = 1
			WHERE s.id >= ?1 AND (s.buyer <> coalesce(b.account, 0) OR s.price <> coalesce(b.amount, s.price))`,
		example: "item %d, sold to account %d for %d cents although account %d led with %d",
	},
}
