package app

import (
	"fmt"
	"strings"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/sqldb"
)

const longestTitle, longestDescription = 200, 8000

// A lot's price is what it sold for or, until then, what it opens at.
const (
	lotColumns = `i.id, i.auction, i.title, coalesce(s.price, i.price), i.thumbnail, coalesce(t.bytes, 0), coalesce(t.crc, 0)`
	lotTables  = `items i LEFT JOIN sales s ON s.item = i.id LEFT JOIN images t ON t.id = i.thumbnail`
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
	page:  `SELECT ` + lotColumns + ` FROM ` + lotTables + ` WHERE i.auction = ? AND i.position >= ? ORDER BY i.position` + limit,
	scan:  scanLot,
}

func auctionItems(r request) (wire.Page[wire.Lot], error) {
	auction, err := serve.PathID(r.Request)
	if err != nil {
		return wire.Page[wire.Lot]{}, err
	}
	page, err := itemList.read(r, auction)
	return page, serve.OrMissing(err, errNoAuction)
}

func itemOnSale(r request) (lot wire.Lot, err error) {
	auction, err := r.liveAuction()
	if err != nil {
		return lot, err
	}
	err = r.read(func(c *sqldb.Conn) (err error) {
		lot, err = scanLot(c.Row(`SELECT `+lotColumns+` FROM `+lotTables+` WHERE i.id = (SELECT item FROM standings WHERE id = ?)`, auction))
		return err
	})
	return lot, serve.OrMissing(err, errNotLive)
}

func itemDetail(r request) (item wire.Item, err error) {
	id, err := serve.PathID(r.Request)
	if err != nil {
		return item, err
	}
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
		}, `SELECT id, bytes, crc FROM images WHERE id > ? AND id < ? ORDER BY id`, l.thumbnail.id, l.thumbnail.id+imagesPerItem)
	})
	return item, serve.OrMissing(err, errNoItem)
}

func addItem(r request) (wire.Lot, error) {
	item, err := serve.ReadJSON[wire.NewItem](r.Request)
	if err == nil {
		err = checkNewItem(item)
	}
	if err != nil {
		return wire.Lot{}, err
	}
	lot := wire.Lot{Title: item.Title, Price: item.Price}
	err = r.write(func(tx *sqldb.Tx) error {
		lot.ID = wire.ItemID(r.floor.newID())
		return tx.Exec(`INSERT INTO items (id, auction, position, seller, price, thumbnail, title, description) VALUES (?, 0, 0, ?, ?, 0, ?, ?)`,
			lot.ID, r.account, item.Price, item.Title, item.Description)
	})
	return lot, err
}

func checkNewItem(item wire.NewItem) error {
	if strings.TrimSpace(item.Title) == "" || len(item.Title) > longestTitle {
		return serve.BadRequest(fmt.Sprintf("the title must have from 1 to %d bytes", longestTitle))
	}
	if len(item.Description) > longestDescription {
		return serve.BadRequest(fmt.Sprintf("the description must have at most %d bytes", longestDescription))
	}
	return checkAmount("the price", item.Price)
}
