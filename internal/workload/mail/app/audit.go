package app

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"tilemark/internal/record"
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

// Audit checks that each message that was accepted since Prepare is whole, and reached each
// recipient once. It returns a sentence for each kind of violation, with a count and an example.
func (a *App) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) (findings []string, err error) {
	checks := map[string]audit.Check{wire.MessageWrite: checkMessage, wire.DeliveryWrite: checkDelivery}
	return audit.Rules{Writes: checks}.Run(ctx, a.db, writes)
}

// checkMessage reads a message's body back. If the body has been freed, since no folder holds it any more, then it must
// have arrived whole and still have had its length when it was freed.
func checkMessage(c *sqldb.Conn, write record.Write, report *audit.Report) error {
	name := wire.Serial(write.Key).MessageID()
	sent := wire.Fingerprint(write.Value)
	var arrived wire.Fingerprint
	var freed sql.NullInt64
	var held bool
	body := borrowBuffer()
	defer buffers.Put(body)
	row := c.Row(`SELECT fingerprint, freed, holders > 0, data FROM messages LEFT JOIN bodies USING (id) `+
		`WHERE name = ?`, name)
	_, err := found(row.Scan(&arrived, &freed, &held, blob{body}))
	if err != nil {
		return err
	}
	length := body.Len()
	intact := wire.FingerprintOf(body.Bytes()) == sent
	if !held {
		length = int(freed.Int64)
		intact = arrived == sent && length == sent.Bytes()
	}
	switch {
	case length == 0:
		report.Add("Accepted messages whose body is lost", name)
	case !intact:
		report.Add("Accepted messages whose body is not what was sent",
			fmt.Sprintf("%s, with %d bytes for %d", name, length, sent.Bytes()))
	}
	return nil
}

// checkDelivery counts the message's entries in all of the recipient's folders, and those that have left them.
func checkDelivery(c *sqldb.Conn, write record.Write, report *audit.Report) error {
	name := wire.Serial(write.Key).MessageID()
	account := wire.Account(write.Owner)
	from, end := entriesOf(account)
	var copies int
	err := c.Row(`
		SELECT coalesce(sum(
			(SELECT count(*) FROM entries WHERE id >= ? AND id < ? AND message = m.id) +
			coalesce((SELECT times FROM departures WHERE message = m.id AND account = ?), 0)), 0)
		FROM messages m WHERE name = ?`, from, end, account, name).Scan(&copies)
	switch {
	case err != nil:
		return err
	case copies == 0:
		report.Add("Accepted messages that did not reach a recipient", fmt.Sprintf("%s to %s", name, account.Address()))
	case copies > 1:
		report.Add("Accepted messages that reached a recipient more than once",
			fmt.Sprintf("%s to %s, %d times", name, account.Address(), copies))
	}
	return nil
}
