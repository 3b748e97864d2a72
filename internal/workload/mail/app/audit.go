package app

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"tilemark/internal/record"
	"tilemark/internal/workload/audit"
	"tilemark/internal/workload/mail/wire"
	"tilemark/internal/workload/sqldb"
)

// Audit checks that each message that was accepted since Prepare is whole, and reached each
// recipient once. It returns a sentence for each kind of breach, with a count and an example.
func (a *App) Audit(ctx context.Context, writes iter.Seq2[record.Write, error]) (findings []string, err error) {
	checks := map[string]audit.Check{wire.MessageWrite: checkMessage, wire.DeliveryWrite: checkDelivery}
	return audit.Rules{Writes: checks}.Run(ctx, a.db, writes)
}

// checkMessage reads the body back. One that its last holder has let go must have come whole, and kept its length.
func checkMessage(c *sqldb.Conn, write record.Write, report *audit.Report) error {
	name, sent := wire.Serial(write.Key).MessageID(), wire.Fingerprint(write.Value)
	var arrived wire.Fingerprint
	var freed sql.NullInt64
	var held bool
	body := borrowBuffer()
	defer buffers.Put(body)
	_, err := found(c.Row(`SELECT fingerprint, freed, holders > 0, data FROM messages LEFT JOIN bodies USING (id) WHERE name = ?`,
		name).Scan(&arrived, &freed, &held, blob{body}))
	if err != nil {
		return err
	}
	length, intact := body.Len(), wire.FingerprintOf(body.Bytes()) == sent
	if !held {
		length = int(freed.Int64)
		intact = arrived == sent && length == sent.Bytes()
	}
	switch {
	case length == 0:
		report.Add("Accepted messages whose body is lost", name)
	case !intact:
		report.Add("Accepted messages whose body is not what was sent", fmt.Sprintf("%s, with %d bytes for %d", name, length, sent.Bytes()))
	}
	return nil
}

// checkDelivery counts the message's entries in all of the recipient's folders, and those that have left them.
func checkDelivery(c *sqldb.Conn, write record.Write, report *audit.Report) error {
	name, account := wire.Serial(write.Key).MessageID(), wire.Account(write.Owner)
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
		report.Add("Accepted messages that reached a recipient more than once", fmt.Sprintf("%s to %s, %d times", name, account.Address(), copies))
	}
	return nil
}
