package app

import (
	"cmp"
	"fmt"
	"strings"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// A lot's price is what it sold for or, until then, what it opens at.
const (
	lotColumns = `i.id, i.auction, i.title, coalesce(s.price, i.price), ` +
		`i.thumbnail, coalesce(t.bytes, 0), coalesce(t.crc, 0)`
	lotTables = `items i LEFT JOIN sales s ON s.item = i.id LEFT JOIN images t ON t.id = i.thumbnail`
)

// lotRow receives lotColumns.
type lotRow struct {
	id, auction, price int64
	title              string
	thumbnail          imageRow
}

func (l *lotRow) fields() []any {
	return []any{&l.id, &l.auction, &l.title, &l.price, &l.thumbnail.id, &l.thumbnail.bytes, &l.thumbnail.crc}
}

func (l *lotRow) lot() wire.Lot {
	return wire.Lot{
		ID:        wire.ItemID(l.id),
		Auction:   wire.AuctionID(l.auction),
		Title:     l.title,
		Price:     wire.Cents(l.price),
		Thumbnail: l.thumbnail.link(),
	}
}

func scanLot(row sqldb.Row) (wire.Lot, error) {
	var l lotRow
	err := row.Scan(l.fields()...)
	return l.lot(), err
}

var itemList = list[wire.Lot]{
	total: `SELECT ` + listLength + ` FROM auctions a WHERE a.id = ?`,
	page: `SELECT ` + lotColumns + ` FROM ` + lotTables +
		` WHERE i.auction = ? AND i.position >= ? ORDER BY i.position` + limit,
	scan: scanLot,
}

func auctionItems(r request) (wire.Page[wire.Lot], error) {
	auction, err := serve.PathID(r.Request)
	page, offset, pageErr := askedPage[wire.Lot](r)
	if err := cmp.Or(err, pageErr); err != nil {
		return page, err
	}
	asked := page.Page
	readPage := func() (wire.Page[wire.Lot], error) { return itemList.read(r, auction) }
	page, err = r.state.auctionCache(auction).pages.get(offset, readPage)
	page.Page = asked
	return page, serve.OrMissing(err, errNoAuction)
}

// searchPatterns is how many patterns searchList takes. The number is fixed, so that one statement serves every search.
const searchPatterns = 8

// searchList has to read every item of the live auctions, which simulated users never ask it to.
var searchList = list[wire.Lot]{
	total: `SELECT count(*) FROM ` + lotTables + matching,
	page: `SELECT ` + lotColumns + ` FROM ` + lotTables + matching +
		` ORDER BY i.auction, i.position` + limit + ` OFFSET ?`,
	scan: scanLot,
}

var matching = sqldb.Statement(
	fmt.Sprintf(` WHERE i.auction > 0 AND i.auction < %d AND s.item IS NULL`, firstPastAuction) +
		strings.Repeat(` AND lower(i.title) LIKE lower(?) ESCAPE '!'`, searchPatterns))

var escapeLike = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// search finds the unsold items whose titles have all the words.
// The words beyond the last pattern share that pattern, so they must appear in order.
func search(r request) (wire.Page[wire.Lot], error) {
	query := r.URL.Query().Get("q")
	if err := checkText("the search", query, longestTitle, true); err != nil {
		return wire.Page[wire.Lot]{}, err
	}
	var words [searchPatterns]string
	for i, word := range strings.Fields(escapeLike.Replace(query)) {
		words[min(i, searchPatterns-1)] += word + "%"
	}
	var patterns []any
	for _, word := range words {
		patterns = append(patterns, "%"+word)
	}
	return searchList.read(r, patterns...)
}

func itemOnSale(r request) (lot wire.Lot, err error) {
	auction, err := r.liveAuction()
	if err != nil {
		return lot, err
	}
	err = r.read(func(c *sqldb.Conn) (err error) {
		lot, err = scanLot(c.Row(
			`SELECT `+lotColumns+` FROM `+lotTables+` WHERE i.id = (SELECT item FROM standings WHERE id = ?)`, auction))
		return err
	})
	return lot, serve.OrMissing(err, errNotLive)
}

func itemDetail(r request) (item wire.Item, err error) {
	id, err := serve.PathID(r.Request)
	if err != nil {
		return item, err
	}
	var auction int64
	if id < firstStepID {
		auction = block((id - 1) / itemIDs).liveAuction()
	}
	return r.state.auctionCache(auction).items.get(id, func() (wire.Item, error) { return readItem(r, id) })
}

func readItem(r request, id int64) (item wire.Item, err error) {
	err = r.read(func(c *sqldb.Conn) error {
		var l lotRow
		row := c.Row(`SELECT `+lotColumns+`, i.description FROM `+lotTables+` WHERE i.id = ?`, id)
		if err := row.Scan(append(l.fields(), &item.Description)...); err != nil {
			return err
		}
		item.Lot = l.lot()
		return c.Each(func(row sqldb.Row) error {
			var image imageRow
			err := row.Scan(&image.id, &image.bytes, &image.crc)
			if image.id == l.thumbnail.id+fullImageSlot {
				item.Full = image.link()
			} else {
				item.Previews = append(item.Previews, image.link())
			}
			return err
		}, `SELECT id, bytes, crc FROM images WHERE id > ? AND id < ? ORDER BY id`,
			l.thumbnail.id, l.thumbnail.id+imagesPerItem)
	})
	return item, serve.OrMissing(err, errNoItem)
}
