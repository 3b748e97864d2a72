package app

import (
	"database/sql"
	"errors"

	"github.com/emersion/go-imap/v2"

	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

// entry is a message's place in a folder.
type entry struct {
	message  messageID
	received int64
	uid      imap.UID
	bytes    int32
	flags    flags
}

// list returns a folder's entries, in the order of their UIDs.
func list(c *sqldb.Conn, f folderID) ([]entry, error) {
	from, end := f.entries()
	return sqldb.All(c, func(row sqldb.Row) (entry, error) {
		// Scan into int64, since package sql converts any other type of number by way of a string.
		var id, message, received, bytes, marks int64
		err := row.Scan(&id, &message, &received, &bytes, &marks)
		return entry{messageID(message), received, entryID(id).uid(), int32(bytes), flags(marks)}, err
	}, `SELECT id, message, received, bytes, flags FROM entries WHERE id >= ? AND id < ? ORDER BY id`, from, end)
}

// nextUID returns the UID that a folder's next entry will have. All folders start above the stock.
func (a *App) nextUID(c *sqldb.Conn, f folderID) (next imap.UID, err error) {
	err = c.Row(`SELECT 1 + coalesce((SELECT last_uid FROM folders WHERE id = ?), ?)`, f, a.size).Scan(&next)
	return next, err
}

// addEntry adds an entry to a folder, under a new UID. The caller counts it among the message's holders.
func (a *App) addEntry(tx *sqldb.Tx, f folderID, e entry) (uid imap.UID, err error) {
	err = tx.Row(`INSERT INTO folders (id, last_uid) VALUES (?, ? + 1)
		ON CONFLICT DO UPDATE SET last_uid = last_uid + 1 RETURNING last_uid`, f, a.size).Scan(&uid)
	if err != nil {
		return 0, err
	}
	return uid, tx.Exec(`INSERT INTO entries (id, message, bytes, flags, received) VALUES (?, ?, ?, ?, ?)`,
		f.entry(uid), e.message, e.bytes, e.flags, e.received)
}

// slack is how far a mailbox may rise above its size. Deletions keep it as far below that, on average.
const slack = 1

// expire removes an account's oldest messages, in whichever folder, until it is near its size.
func (a *App) expire(tx *sqldb.Tx, account wire.Account) error {
	from, end := entriesOf(account)
	var count int
	err := tx.Row(`SELECT count(*) FROM entries WHERE id >= ? AND id < ?`, from, end).Scan(&count)
	for ; err == nil && count > a.size+slack; count-- {
		var message messageID
		err = tx.Row(`DELETE FROM entries WHERE id = `+
			`(SELECT id FROM entries WHERE id >= ? AND id < ? ORDER BY message LIMIT 1)
			RETURNING message`, from, end).Scan(&message)
		if err == nil {
			err = release(tx, account, message)
		}
	}
	return err
}

// found turns sql.ErrNoRows into false.
// That is no error, since another session, or expiry, can remove an entry at any time.
func found(err error) (bool, error) {
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
