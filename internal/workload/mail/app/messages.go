package app

import (
	"bufio"
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-message/textproto"

	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/mail/wire"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// borrowBuffer returns an empty buffer for a message. The caller must put it back into the pool.
func borrowBuffer() *bytes.Buffer {
	buffer := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// headerOf returns as much of a message's header as is well formed.
func headerOf(message []byte) textproto.Header {
	header, _ := textproto.ReadHeader(bufio.NewReaderSize(bytes.NewReader(message), 256))
	return header
}

// arrival is a message that has come, with what is worked out before the database's one writer is held up.
type arrival struct {
	data        []byte
	name        string
	fingerprint wire.Fingerprint
	received    time.Time
	flags       flags
}

func arrivalOf(data []byte) arrival {
	header := headerOf(data)
	return arrival{
		data:        data,
		name:        header.Get("Message-ID"),
		fingerprint: wire.FingerprintOf(data),
		received:    time.Now(),
	}
}

// storeMessage stores a message once, for the given number of entries, and returns what each entry is to hold.
func storeMessage(tx *sqldb.Tx, m arrival, holders int) (entry, error) {
	e := entry{received: m.received.Unix(), bytes: int32(len(m.data)), flags: m.flags}
	err := tx.Row(`INSERT INTO messages (id, name, fingerprint, holders)
		VALUES (coalesce((SELECT max(id) FROM messages) + 1, ?), ?, ?, ?) RETURNING id`,
		firstStepMessage, m.name, m.fingerprint, holders).Scan(&e.message)
	if err != nil {
		return e, err
	}
	return e, tx.Exec(`INSERT INTO bodies (id, data) VALUES (?, ?)`, e.message, m.data)
}

// deliver puts a message in the inbox of every recipient, or of none.
func (a *App) deliver(t *epoch, m arrival, recipients []wire.Account) error {
	return a.write(t, func(tx *sqldb.Tx) error {
		e, err := storeMessage(tx, m, len(recipients))
		if err != nil {
			return err
		}
		for _, account := range recipients {
			if _, err := a.addEntry(tx, inboxOf(account), e); err != nil {
				return err
			}
			if err := a.expire(tx, account); err != nil {
				return err
			}
			tx.AfterCommit(func() { t.changed(account) })
		}
		return nil
	})
}

// add puts a message in one folder.
func (a *App) add(t *epoch, m arrival, f folderID) (uid imap.UID, err error) {
	err = a.write(t, func(tx *sqldb.Tx) error {
		e, err := storeMessage(tx, m, 1)
		if err == nil {
			uid, err = a.addEntry(tx, f, e)
		}
		tx.AfterCommit(func() { t.changed(f.account()) })
		return err
	})
	return uid, err
}

// release must follow the removal of an entry.
// It records the removal for the audit, and frees a body that no entry holds any more.
func release(tx *sqldb.Tx, account wire.Account, m messageID) error {
	if m.inStock() {
		return nil
	}
	err := tx.Exec(`INSERT INTO departures (message, account, times) VALUES (?, ?, 1)
		ON CONFLICT DO UPDATE SET times = times + 1`, m, account)
	if err != nil {
		return err
	}
	var holders int64
	err = tx.Row(`UPDATE messages SET holders = holders - 1 WHERE id = ? RETURNING holders`, m).Scan(&holders)
	if err != nil || holders > 0 {
		return err
	}
	err = tx.Exec(`UPDATE messages SET freed = (SELECT length(data) FROM bodies WHERE id = ?1) WHERE id = ?1`, m)
	if err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM bodies WHERE id = ?`, m)
}

// extent is how much of a message is wanted.
type extent uint8

const (
	nothing extent = iota
	headerOnly
	whole
)

// load reads at least an extent of an entry's message into a buffer. It returns sql.ErrNoRows if the entry has gone.
func (a *App) load(t *epoch, f folderID, e entry, want extent, buffer *bytes.Buffer) error {
	buffer.Reset()
	if e.message.inStock() {
		return a.within(t, func() error { return a.loadStock(e.message, want, buffer) })
	}
	return a.read(t, func(c *sqldb.Conn) error {
		if err := c.Row(`SELECT data FROM entries e LEFT JOIN bodies b ON b.id = e.message WHERE e.id = ?`,
			f.entry(e.uid)).Scan(blob{buffer}); err != nil {
			return err
		}
		if buffer.Len() != int(e.bytes) {
			return fmt.Errorf("message %d has %d of its %d bytes", e.message, buffer.Len(), e.bytes)
		}
		return nil
	})
}

func (a *App) loadStock(m messageID, want extent, buffer *bytes.Buffer) error {
	// No header in the stock is longer than this, since we generate them.
	const longestHeader = 2048
	b, slot := m.place()
	return a.packs.Read(b, slot, func(message *io.SectionReader) error {
		size := int(message.Size())
		if want == headerOnly {
			size = min(size, longestHeader)
		}
		buffer.Grow(size)
		data := buffer.AvailableBuffer()[:size]
		_, err := io.ReadFull(message, data)
		buffer.Write(data)
		return err
	})
}

// blob scans a column into a buffer, which saves allocating a second copy of it.
type blob struct{ buffer *bytes.Buffer }

var _ sql.Scanner = blob{}

func (b blob) Scan(column any) error {
	data, _ := column.([]byte) // NULL is empty
	b.buffer.Write(data)
	return nil
}
