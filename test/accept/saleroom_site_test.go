//go:build accept

package accept

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"tilemark/internal/workload/auction/wire"
)

func roomOf(auction wire.AuctionID) string { return fmt.Sprintf(".room[data-auction='%d']", auction) }

func (p person) follows(auction wire.AuctionID) {
	p.t.Helper()
	p.clicks(fmt.Sprintf("#view [data-follow='%d']", auction))
	p.sees(roomOf(auction) + " .badge")
}

func (p person) bids(auction wire.AuctionID, amount string) {
	p.t.Helper()
	p.submits(roomOf(auction)+" form", "amount", amount)
}

func (p person) choosesPicture(name string, content []byte) {
	p.t.Helper()
	file := filepath.Join(p.t.TempDir(), name)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		p.t.Fatal(err)
	}
	p.do("choosing "+name, chromedp.SetUploadFiles(chromedp.CSS("#listing [name=picture]"), []string{file}))
}

// TestLabAuctionSite has one person at a desk and one on a phone.
func TestLabAuctionSite(t *testing.T) {
	binary, browser := build(t), launchChromium(t)
	site := serveAuction(t, binary) // last, since its first items are sold a minute from now
	desk, phone := arrive(browser, t, site, 1100, 700), arrive(browser, t, site, 360, 740)
	desk.submits("#login", "login", "bidder0", "password", "wrong")
	desk.sees("#login .problem", "The login or the password is wrong.")
	desk.inspects("login")
	desk.logsIn(0)
	phone.logsIn(1)

	bidAgainstEachOther(desk, phone)
	sellMarkup(desk, phone, wire.AuctionID(look[wire.Page[wire.Auction]](readContract(t, site).logIn(t, 2), "/api/auctions").Total+1))

	phone.clicks("#menu [href='#/account']")
	phone.sees(".profile", "bidder1", "paddle 2")
	phone.sees(".list .row:first-child", "<b>x</b>", "$15.00")
	phone.inspects("phone-account")
	phone.clicks(".tabs [href$=attendances]")
	phone.sees(".list .row:first-child", "<b>y</b>", "Since")
	phone.inspects("phone-attendances")

	// Whoever comes next finds nothing of the last person's.
	phone.clicks("#logout")
	phone.logsIn(3)
	phone.sees("#following", "Follow an auction")
	phone.await(`Boolean(sessionStorage.session = JSON.stringify({account: 4, token: "expired"}))`)
	phone.do("reloading", chromedp.Reload())
	phone.sees("#login .problem", "Your session has ended.")
}

func bidAgainstEachOther(desk, phone person) {
	desk.follows(1)
	desk.follows(2)
	phone.follows(2)
	phone.follows(1)
	desk.bids(1, "910")
	phone.sees(roomOf(1), "$910.00", "Paddle 1 leads")
	phone.bids(1, "925.10")
	desk.sees(roomOf(1), "$925.10", "Outbid: paddle 2 leads")
	phone.bids(2, "940")
	desk.sees(roomOf(2), "$940.00", "Paddle 2 leads")
	desk.bids(2, "930")
	desk.sees(roomOf(2)+" .problem", "Bid more than $940.00.")
	desk.bids(2, "950")
	phone.sees(roomOf(2), "$950.00", "Outbid: paddle 1 leads")
	desk.sees(roomOf(2), "You lead")
	desk.inspects("bidding")
	phone.inspects("phone-bidding")

	desk.do("reloading", chromedp.Reload())
	desk.sees(roomOf(2), "$950.00", "You lead")
	desk.clicks(".pager [name=Next]")
	desk.sees(".pager", "Page 2 of 2")
	desk.clicks(roomOf(1) + " h3 a")
	desk.sees(".item", "$925.10", "On sale now")
	phone.bids(1, "960")
	desk.sees(".item", "$960.00")
	desk.inspects("item")
	phone.clicks(roomOf(1) + " header button")
	phone.await("!document.querySelector(%q)", roomOf(1))
}

// sellMarkup sets up the next auction. Its texts would all make elements, if a view took them for HTML.
func sellMarkup(seller, buyer person, auction wire.AuctionID) {
	seller.clicks("#menu [href='#/sell']")
	seller.submits("#setup", "title", "Empty", "category", "Art")
	seller.sees("#setup .problem", "Choose at least one item")
	seller.choosesPicture("notes.png", []byte("no picture"))
	seller.submits("#listing", "title", "<b>x</b>", "description", "<b>z</b>", "price", "12.50")
	seller.sees("#listing .problem", "notes.png is not a picture")

	var picture bytes.Buffer // the API takes neither this format nor so many pixels
	if err := png.Encode(&picture, photograph(3000, 1500)); err != nil {
		seller.t.Fatal(err)
	}
	seller.choosesPicture("photo.png", picture.Bytes())
	seller.submits("#listing")
	seller.sees("#listed", "<b>x</b>", "$12.50")
	seller.await(`document.querySelectorAll("#listed .row").length === 1 && document.querySelector("#listed img").naturalWidth === 160`)
	seller.inspects("sell")
	seller.submits("#setup", "title", "<b>y</b>", "category", "<b>c</b>")
	seller.sees("#view", "<b>y</b>", "<b>c</b>", "<b>x</b>", "on sale now")

	buyer.submits("#search", "q", "<B>X</b>")
	buyer.sees("#view .row", "<b>x</b>")
	buyer.inspects("phone-search")
	buyer.clicks("#view .row h3 a")
	buyer.sees(".item", "<b>z</b>", "<b>y</b>")
	buyer.await(`document.querySelector(".picture").naturalWidth === 1200`)
	buyer.follows(auction)
	buyer.bids(auction, "15")
	seller.sees(roomOf(auction), "<b>x</b>", "$15.00", "Paddle 2 leads")
	seller.inspects("own-auction")
	buyer.inspects("phone-item")
}

// TestAuctionSiteSale waits out last call and the sale, which takes a minute.
func TestAuctionSiteSale(t *testing.T) {
	binary, browser := build(t), launchChromium(t)
	site := serveAuction(t, binary)
	p := arrive(browser, t, site, 1100, 700)
	p.logsIn(0)
	p.follows(1)
	p.bids(1, "910")
	rival := readContract(t, site).logIn(t, 1)
	short := rival.sell("Only sextant")
	p.clicks(".pager [name=Next]")
	p.follows(short.Auction)
	rival.bid(short, 25_00)

	p.patience += wire.Quiet
	p.sees(roomOf(1), "Last call", "You lead")
	p.inspects("last-call")
	p.sees(roomOf(1), "Sold to you for $910.00", "Open", "No bids")
	p.sees(roomOf(short.Auction), "Sold to paddle 2 for $25.00", "The auction has ended.")
	p.clicks("#menu [href='#/account']")
	p.clicks(".tabs [href$=purchases]")
	p.sees(".list .row:first-child:has(img)", "$910.00")
	p.inspects("sold")
}
