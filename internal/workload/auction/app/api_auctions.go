package app

import (
	"net/http"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

const (
	listLength     = `(SELECT max(position) + 1 FROM items WHERE auction = a.id)`
	auctionColumns = `a.id, a.title, a.category, ` + listLength
)

func scanAuction(row sqldb.Row) (a wire.Auction, err error) {
	err = row.Scan((*int64)(&a.ID), &a.Title, &a.Category, &a.Items)
	return a, err
}

// Live auctions are numbered without gaps, so neither the total nor a late page needs a scan.
var liveAuctionList = list[wire.Auction]{
	total: `SELECT coalesce(max(id), 0) FROM standings`,
	page: `SELECT ` + auctionColumns + ` FROM standings s JOIN auctions a ON a.id = s.id ` +
		`WHERE s.id > ? ORDER BY s.id` + limit,
	scan: scanAuction,
}

func liveAuctions(r request) (wire.Page[wire.Auction], error) { return liveAuctionList.read(r) }

func auctionDetail(r request) (auction wire.Auction, err error) {
	id, err := serve.PathID(r.Request)
	if err != nil {
		return auction, err
	}
	return r.state.auctionCache(id).auction.get(id, func() (wire.Auction, error) {
		err := r.read(func(c *sqldb.Conn) (err error) {
			auction, err = scanAuction(c.Row(`SELECT `+auctionColumns+` FROM auctions a WHERE a.id = ?`, id))
			return err
		})
		return auction, serve.OrMissing(err, errNoAuction)
	})
}

func attend(r request) (wire.Attendance, error) {
	auction, err := r.liveAuction()
	if err != nil {
		return wire.Attendance{}, err
	}
	return r.state.histories.attend(r, auction)
}

func (a *App) poll(w http.ResponseWriter, raw *http.Request) error {
	r, err := a.authenticate(raw)
	if err != nil {
		return err
	}
	auction, err := r.liveAuction()
	if err != nil {
		return err
	}
	after, err := serve.Number(r.Request, "after", 0) // every Seq is above 0
	if err != nil {
		return err
	}
	news, err := r.state.room(auction).await(r.Context(), wire.Seq(after))
	if err != nil {
		return err
	}
	serve.JSON.Write(w, http.StatusOK, news.json)
	return nil
}

func placeBid(r request) (outcome wire.Outcome, err error) {
	auction, err := r.liveAuction()
	if err != nil {
		return outcome, err
	}
	offer, err := serve.ReadJSON[wire.Offer](r.Request)
	if err != nil {
		return outcome, err
	}
	if err := checkAmount("the amount", offer.Amount); err != nil {
		return outcome, err
	}
	err = r.write(func(tx *sqldb.Tx) (err error) {
		outcome, err = r.state.bid(tx, auction, r.account, offer)
		return err
	})
	if err == nil && outcome.Result == wire.Accepted {
		err = r.state.histories.noteBids(r.Context(), r.state.db, int64(outcome.Bid), int64(outcome.Bid))
	}
	return outcome, err
}
