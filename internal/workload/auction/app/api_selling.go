package app

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"

	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/imaging"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

const (
	longestTitle       = 200
	longestDescription = 8000
	largestPhoto       = 4 << 20
	mostItemsInAuction = 100
)

var (
	errNotOwn     = serve.NotFound("you have listed no such item")
	errHasPicture = &serve.Problem{Status: http.StatusConflict, Text: "the item has a picture already"}
	errInAuction  = &serve.Problem{Status: http.StatusConflict, Text: "the item is in an auction already"}
)

func addItem(r request) (wire.Lot, error) {
	item, err := serve.ReadJSON[wire.NewItem](r.Request)
	err = cmp.Or(err, checkText("the title", item.Title, longestTitle, true),
		checkText("the description", item.Description, longestDescription, false), checkAmount("the price", item.Price))
	if err != nil {
		return wire.Lot{}, err
	}
	lot := wire.Lot{Title: item.Title, Price: item.Price}
	err = r.write(func(tx *sqldb.Tx) error {
		id, err := r.state.ids.Next(tx)
		lot.ID = wire.ItemID(id)
		if err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO items (id, auction, position, seller, price, thumbnail, title, description) `+
			`VALUES (?, 0, 0, ?, ?, 0, ?, ?)`,
			lot.ID, r.account, item.Price, item.Title, item.Description)
	})
	return lot, err
}

// ownItems selects the items that the account has listed, and not the copies that the house relists.
var (
	ownItems = sqldb.Statement(fmt.Sprintf(
		` WHERE i.id >= %d AND i.seller = ? AND (i.thumbnail = 0 OR i.thumbnail = i.id * %d)`,
		int64(firstStepID), imagesPerItem,
	))
	ownList = list[wire.Lot]{
		total: `SELECT count(*) FROM items i` + ownItems,
		page:  `SELECT ` + lotColumns + ` FROM ` + lotTables + ownItems + ` ORDER BY i.id DESC` + limit + ` OFFSET ?`,
		scan:  scanLot,
	}
)

func listedItems(r request) (wire.Page[wire.Lot], error) { return ownList.read(r, r.account) }

// unsold is an item of the account's own that is in no auction yet.
type unsold struct {
	price     wire.Cents
	thumbnail int64
}

func (r request) lockUnsold(tx *sqldb.Tx, id wire.ItemID) (item unsold, err error) {
	var auction wire.AuctionID
	err = tx.Row(tx.Locking(`SELECT auction, price, thumbnail FROM items WHERE id = ? AND seller = ?`), id, r.account).
		Scan(&auction, &item.price, &item.thumbnail)
	if err == nil && auction != 0 {
		return item, errInAuction
	}
	return item, serve.OrMissing(err, errNotOwn)
}

// addPicture stores the images before the rows that name them.
// An item's images are never replaced, so they can be cached.
func addPicture(r request) (wire.Item, error) {
	id, err := serve.PathID(r.Request)
	if err != nil {
		return wire.Item{}, err
	}
	p, err := r.resizePhoto(id)
	if err != nil {
		return wire.Item{}, err
	}
	err = r.write(func(tx *sqldb.Tx) error {
		item, err := r.lockUnsold(tx, wire.ItemID(id))
		if err != nil {
			return err
		}
		if item.thumbnail != 0 {
			return errHasPicture
		}
		if err := r.state.images.put(r.Context(), p); err != nil {
			return err
		}
		images := tx.Bulk("images", "id", "bytes", "crc")
		for _, image := range p.images {
			images.Add(image.id, image.bytes, image.crc)
		}
		return cmp.Or(images.Flush(),
			tx.Exec(`UPDATE items SET thumbnail = ? WHERE id = ?`, imageID(id, thumbnailSlot), id))
	})
	if err != nil {
		return wire.Item{}, err
	}
	return readItem(r, id)
}

// resizePhoto makes an item's thumbnail and full image from the request's body.
func (r request) resizePhoto(item int64) (pack, error) {
	photo, err := io.ReadAll(io.LimitReader(r.Body, largestPhoto+1))
	switch {
	case err != nil:
		return pack{}, serve.BadRequest("the body could not be read")
	case len(photo) > largestPhoto:
		return pack{}, serve.ErrBodyTooLarge
	case item < firstStepID || item >= 2*firstStepID:
		return pack{}, errNotOwn
	}
	bounds := imaging.Bounds{thumbnailSlot: {X: 160, Y: 160}, fullImageSlot: {X: 1200, Y: 1200}}
	resized, err := r.state.resizer.Resize(r.Context(), bytes.NewReader(photo), bounds)
	if err != nil {
		return pack{}, err
	}
	var images []imageRow
	for slot, image := range resized {
		crc := crc32.Checksum(image, workload.CRCTable)
		images = append(images, imageRow{imageID(item, slot), int64(len(image)), int64(crc)})
	}
	p := layOut(nil, images)
	for slot, image := range resized {
		copy(p.parts[slot], image)
	}
	return p, nil
}

// setUpAuction puts the first of the account's items on sale at once.
func setUpAuction(r request) (wire.Auction, error) {
	wanted, err := serve.ReadJSON[wire.NewAuction](r.Request)
	err = cmp.Or(err, checkText("the title", wanted.Title, longestTitle, true),
		checkText("the category", wanted.Category, longestTitle, true), checkItems(wanted.Items))
	auction := wire.Auction{Title: wanted.Title, Category: wanted.Category, Items: len(wanted.Items)}
	if err != nil {
		return auction, err
	}
	err = r.write(func(tx *sqldb.Tx) error {
		// Live auctions are numbered without gaps, so the lock on auction 1 serializes setting them up.
		if _, err := lockStanding(tx, 1); err != nil {
			return err
		}
		if err := tx.Row(`SELECT max(id) + 1 FROM standings`).Scan(&auction.ID); err != nil {
			return err
		}
		return r.open(tx, auction, wanted.Items)
	})
	return auction, err
}

func checkItems(items []wire.ItemID) error {
	switch {
	case len(items) == 0 || len(items) > mostItemsInAuction:
		return serve.BadRequest(fmt.Sprintf("an auction must have from 1 to %d items", mostItemsInAuction))
	case len(slices.Compact(slices.Sorted(slices.Values(items)))) < len(items):
		return serve.BadRequest("an auction can have an item only once")
	}
	return nil
}

func (r request) open(tx *sqldb.Tx, auction wire.Auction, items []wire.ItemID) error {
	first := wire.Standing{Auction: auction.ID, Seq: 1, Item: items[0], State: wire.Open}
	for position, id := range items {
		item, err := r.lockUnsold(tx, id)
		if err == nil {
			err = tx.Exec(`UPDATE items SET auction = ?, position = ? WHERE id = ?`, auction.ID, position, id)
		}
		first.Price = cmp.Or(first.Price, item.price)
		if err != nil {
			return err
		}
	}
	err := tx.Exec(`INSERT INTO auctions (id, title, category, stock) VALUES (?, ?, ?, 0)`,
		auction.ID, auction.Title, auction.Category)
	if err != nil {
		return err
	}
	err = tx.Exec(`INSERT INTO standings (id, seq, item, state, price, leader) VALUES (?, 0, 0, '', 0, 0)`, auction.ID)
	if err != nil {
		return err
	}
	return r.state.storeStanding(tx, first)
}
