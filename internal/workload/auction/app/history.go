package app

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/audit"
	"tilemark/internal/workload/kit/sqldb"
)

// historyStore keeps the accounts' histories. The bids of a step are also in the database, which decides them.
type historyStore interface {
	// load returns a loader for the histories of the blocks that a write adds.
	load(tx *sqldb.Tx) historyLoader
	// forget removes the histories of a block, of all later blocks and of the step.
	// It does nothing if they are removed with the database's rows.
	forget(ctx context.Context, from block) error

	// noteBids adds the bids from first to last, which the database has already stored.
	noteBids(ctx context.Context, db *sqldb.DB, first, last int64) error
	// checkBid adds to the report if an acknowledged bid is only in the database.
	checkBid(ctx context.Context, write record.Write, report *audit.Report) error
	attend(r request, auction wire.AuctionID) (wire.Attendance, error)
	leave(r request) error

	bids(r request) (wire.Page[wire.PastBid], error)
	attendances(r request) (wire.Page[wire.Attendance], error)
}

type historyLoader interface {
	addBid(wire.PastBid)
	addAttendance(id int64, a wire.Attendance)
	flush(ctx context.Context) error
}

// sqlHistory keeps the histories in the database itself.
type sqlHistory struct{}

type tableLoader struct{ bids, attendances *sqldb.Bulk }

func bulkBids(tx *sqldb.Tx) *sqldb.Bulk {
	return tx.Bulk("bids", "id", "item", "account", "amount", "at")
}

func (sqlHistory) load(tx *sqldb.Tx) historyLoader {
	return tableLoader{bulkBids(tx), tx.Bulk("attendances", "id", "account", "auction", "joined_at", "left_at")}
}

func (l tableLoader) addBid(b wire.PastBid) {
	l.bids.Add(int64(b.ID), int64(b.Item), int64(b.Account), int64(b.Amount), b.At)
}

func (l tableLoader) addAttendance(id int64, a wire.Attendance) {
	l.attendances.Add(id, int64(a.Account), int64(a.Auction), a.Joined, a.Left)
}

func (l tableLoader) flush(context.Context) error {
	return errors.Join(l.bids.Flush(), l.attendances.Flush())
}

func (sqlHistory) forget(context.Context, block) error                         { return nil }
func (sqlHistory) noteBids(context.Context, *sqldb.DB, int64, int64) error     { return nil }
func (sqlHistory) checkBid(context.Context, record.Write, *audit.Report) error { return nil }

const auctionTitle = `SELECT title FROM auctions WHERE id = ?`

func (sqlHistory) attend(r request, auction wire.AuctionID) (wire.Attendance, error) {
	a := wire.Attendance{Account: r.account, Auction: auction}
	err := r.write(func(tx *sqldb.Tx) error {
		id, err := r.state.ids.Next(tx)
		if err == nil {
			err = tx.Row(auctionTitle, auction).Scan(&a.Title)
		}
		a.Joined = time.Now().Unix()
		if err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO attendances (id, account, auction, joined_at, left_at) VALUES (?, ?, ?, ?, 0)`,
			id, a.Account, a.Auction, a.Joined)
	})
	return a, err
}

func (sqlHistory) leave(r request) error {
	return r.write(func(tx *sqldb.Tx) error {
		return tx.Exec(`UPDATE attendances SET left_at = ? WHERE account = ? AND id >= ? AND left_at = 0`,
			time.Now().Unix(), r.account, int64(firstStepID))
	})
}

func (sqlHistory) bids(r request) (wire.Page[wire.PastBid], error) { return bidList.read(r, r.account) }

func (sqlHistory) attendances(r request) (wire.Page[wire.Attendance], error) {
	return attendanceList.read(r, r.account)
}
