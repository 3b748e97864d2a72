package app

import (
	"strconv"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

type entry interface {
	wire.Auction | wire.Lot | wire.PastBid | wire.Attendance
}

// limit is wire.PageSize, written into the statement: SQLite plans a query anew whenever its limit is bound.
var limit = sqldb.Statement(" LIMIT " + strconv.Itoa(wire.PageSize))

// list is something that is read a page at a time.
type list[T entry] struct {
	// total takes the list's keys, and page takes them and then the offset.
	total, page sqldb.Statement
	scan        func(sqldb.Row) (T, error)
}

// askedPage returns the page that a request asks for, still empty, and the offset of its first entry.
func askedPage[T entry](r request) (page wire.Page[T], offset int64, err error) {
	number, err := serve.Number(r.Request, "page", 0)
	return wire.Page[T]{Page: int(number), Entries: []T{}}, min(number, lastPage) * wire.PageSize, err
}

// read returns the page that a request asks for.
func (l list[T]) read(r request, keys ...any) (wire.Page[T], error) {
	page, offset, err := askedPage[T](r)
	if err != nil {
		return page, err
	}
	err = r.read(func(c *sqldb.Conn) error {
		err := c.Row(l.total, keys...).Scan(&page.Total)
		if err == nil && offset < int64(page.Total) {
			page.Entries, err = sqldb.All(c, l.scan, l.page, append(keys, offset)...)
		}
		return err
	})
	return page, err
}
