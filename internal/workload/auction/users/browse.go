package users

import (
	"strconv"

	"tilemark/internal/driver"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
)

const auctionsPath = "/api/auctions"

func auctionPath(id wire.AuctionID) string {
	return auctionsPath + "/" + strconv.FormatInt(int64(id), 10)
}

// randomPage draws a page of a list.
func (u *user) randomPage(total int) int {
	return u.rng.IntN(max(1, (total+wire.PageSize-1)/wire.PageSize))
}

func (req requester) readAuctions(n int) (wire.Page[wire.Auction], error) {
	page, err := readPage[wire.Auction](req, auctionsPath, n)
	if err == nil && len(page.Entries) == 0 {
		err = driver.Wrong("page %d of the live auctions is empty", n)
	}
	if err != nil {
		return wire.Page[wire.Auction]{}, err
	}
	return page, nil
}

// getActiveAuctions reads the page with the next auction to join or, once both are joined, any page.
func (u *user) getActiveAuctions(req requester) (err error) {
	n := u.randomPage(u.auctions.Total)
	if joined := u.visit.count(joinAuction); joined < auctionsAttended {
		n = u.views[joined].page()
	}
	u.auctions, err = req.readAuctions(n)
	return err
}

// readLots opens one of the auctions on the screen, and a page of its items.
func (u *user) readLots(req requester) error {
	u.lots = nil
	if len(u.auctions.Entries) == 0 {
		if err := u.getActiveAuctions(req); err != nil {
			return err
		}
	}
	listed := u.auctions.Entries[u.rng.IntN(len(u.auctions.Entries))]
	path, n := auctionPath(listed.ID), u.randomPage(listed.Items/wire.PageSize*wire.PageSize)
	var auction wire.Auction
	var page wire.Page[wire.Lot]
	if err := req.Send(browse.Get(path, &auction), browse.Get(pageTarget(path+"/items", n), &page)); err != nil {
		return err
	}
	if auction.ID != listed.ID || auction.Title != listed.Title {
		return driver.Wrong("%s gave auction %d, %q", path, auction.ID, auction.Title)
	}
	if len(page.Entries) == 0 || page.Entries[0].Auction != listed.ID {
		return driver.Wrong("%s gave none of that auction's items", pageTarget(path+"/items", n))
	}
	u.lots = page.Entries
	return checkPage(path+"/items", n, page)
}

func (req requester) viewThumbnails(lots []wire.Lot) error {
	thumbnails := make([]workload.Image, len(lots))
	for i, lot := range lots {
		thumbnails[i] = lot.Thumbnail
	}
	return req.view(thumbnails...)
}

func (u *user) getAuctionDetail(req requester) error {
	if err := u.readLots(req); err != nil {
		return err
	}
	return req.viewThumbnails(u.lots)
}

// readItem opens one of the items on the screen.
func (u *user) readItem(req requester) (item wire.Item, err error) {
	u.full = workload.Image{}
	if len(u.lots) == 0 {
		if err := u.readLots(req); err != nil {
			return item, err
		}
	}
	lot := u.lots[u.rng.IntN(len(u.lots))]
	u.lots = nil
	if err := req.Send(browse.Get("/api/items/"+strconv.FormatInt(int64(lot.ID), 10), &item)); err != nil {
		return item, err
	}
	if item.ID != lot.ID || item.Title != lot.Title || item.Description == "" || len(item.Previews) == 0 {
		return item, driver.Wrong("item %d came as item %d, %q, with %d previews",
			lot.ID, item.ID, item.Title, len(item.Previews))
	}
	u.full = item.Full
	return item, nil
}

func (u *user) getItemDetail(req requester) error {
	item, err := u.readItem(req)
	if err != nil {
		return err
	}
	return req.view(item.Previews...)
}

func (u *user) getImage(req requester) error {
	if u.full.URL == "" {
		if _, err := u.readItem(req); err != nil {
			return err
		}
	}
	return req.view(u.full)
}
