package app

import (
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/sqldb"
)

const selectPastBids = `SELECT b.id, b.account, b.item, i.title, b.amount, b.at ` +
	`FROM bids b JOIN items i ON i.id = b.item`

var bidList = list[wire.PastBid]{
	total: `SELECT count(*) FROM bids WHERE account = ?`,
	page:  selectPastBids + ` WHERE b.account = ? ORDER BY b.id DESC` + limit + ` OFFSET ?`,
	scan: func(row sqldb.Row) (b wire.PastBid, err error) {
		err = row.Scan((*int64)(&b.ID), (*int64)(&b.Account), (*int64)(&b.Item), &b.Title, (*int64)(&b.Amount), &b.At)
		return b, err
	},
}

var attendanceList = list[wire.Attendance]{
	total: `SELECT count(*) FROM attendances WHERE account = ?`,
	page: `SELECT t.account, t.auction, a.title, t.joined_at, t.left_at
		FROM attendances t JOIN auctions a ON a.id = t.auction
		WHERE t.account = ? ORDER BY t.id DESC` + limit + ` OFFSET ?`,
	scan: func(row sqldb.Row) (a wire.Attendance, err error) {
		err = row.Scan((*int64)(&a.Account), (*int64)(&a.Auction), &a.Title, &a.Joined, &a.Left)
		return a, err
	},
}

var purchaseList = list[wire.Lot]{
	total: `SELECT count(*) FROM sales WHERE buyer = ?`,
	page: `SELECT ` + lotColumns + `
		FROM sales s JOIN items i ON i.id = s.item LEFT JOIN images t ON t.id = i.thumbnail
		WHERE s.buyer = ? ORDER BY s.id DESC` + limit + ` OFFSET ?`,
	scan: scanLot,
}

func bidHistory(r request) (wire.Page[wire.PastBid], error) { return r.state.histories.bids(r) }

func attendanceHistory(r request) (wire.Page[wire.Attendance], error) {
	return r.state.histories.attendances(r)
}

func purchaseHistory(r request) (wire.Page[wire.Lot], error) { return purchaseList.read(r, r.account) }
