package app

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/crc32"
	"image/jpeg"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
)

// allPages reads a list to the empty page after its end.
func allPages[T entry](v visitor, path string) (all []T) {
	v.tb.Helper()
	for n := 0; ; n++ {
		page := get[wire.Page[T]](v, "%s?page=%d", path, n)
		expect(v.tb, "page number", page.Page, n)
		expect(v.tb, "entries of "+path, len(page.Entries), min(wire.PageSize, page.Total-len(all)))
		if len(page.Entries) == 0 {
			expect(v.tb, "an empty page has null entries", page.Entries == nil, false)
			return all
		}
		all = append(all, page.Entries...)
	}
}

func checkImage(v visitor, image workload.Image, meanBytes int64) {
	v.tb.Helper()
	w := v.fetch(image.URL)
	expect(v.tb, "status of "+image.URL, w.Code, http.StatusOK)
	expectWithin(v.tb, "size", image.Bytes, meanBytes*9/10, meanBytes*11/10)
	expect(v.tb, "bytes", int64(w.Body.Len()), image.Bytes)
	expect(v.tb, "Content-Length", w.Header().Get("Content-Length"), strconv.Itoa(w.Body.Len()))
	expect(v.tb, "may be cached", strings.Contains(w.Header().Get("Cache-Control"), "max-age"), true)
	expect(v.tb, "checksum", crc32.Checksum(w.Body.Bytes(), workload.CRCTable), image.CRC)
	if _, err := jpeg.Decode(w.Body); err != nil {
		v.tb.Errorf("%s: %v", image.URL, err)
	}
}

func TestHomePageLinksToThreeAssets(t *testing.T) {
	v := visitor{tb: t, app: openApp(t, workload.Site{})}
	links := regexp.MustCompile(`(?:href|src)="(/assets/[^"]+)"`).FindAllStringSubmatch(v.fetch("/").Body.String(), -1)
	expect(t, "links", len(links), 3)
	for _, link := range links {
		w := v.fetch(link[1])
		expect(t, link[1], w.Code, http.StatusOK)
		expect(t, "Content-Length", w.Header().Get("Content-Length"), strconv.Itoa(w.Body.Len()))
	}
	expect(t, "the API before Prepare", v.fetch("/api/me").Code, http.StatusServiceUnavailable)
}

func TestBrowsing(t *testing.T) {
	v := logIn(t, mustPrepare(t, openApp(t, workload.Site{}), 90, 0), 0)
	auctions := allPages[wire.Auction](v, "/api/auctions")
	expect(t, "live auctions", len(auctions), wire.LiveAuctions(90))
	for i, auction := range auctions {
		expect(t, "id", auction.ID, wire.AuctionID(i+1))
		expect(t, "auction", get[wire.Auction](v, "/api/auctions/%d", auction.ID), auction)
		expectWithin(t, "items", auction.Items, 10, 20)
	}

	lots := allPages[wire.Lot](v, "/api/auctions/6/items")
	expect(t, "lots", len(lots), auctions[5].Items)
	expect(t, "item on sale", get[wire.Lot](v, "/api/auctions/6/item"), lots[0])
	expect(t, "item of the standing", get[wire.Standing](v, "/api/auctions/6/bid").Item, lots[0].ID)
	for _, lot := range lots {
		item := get[wire.Item](v, "/api/items/%d", lot.ID)
		expect(t, "lot", item.Lot, lot)
		expectWithin(t, "previews", len(item.Previews), 3, 5)
		checkImage(v, item.Thumbnail, 3_000)
		checkImage(v, item.Full, 740_000)
		for _, preview := range item.Previews {
			checkImage(v, preview, 19_000)
		}
	}
	last := get[wire.Page[wire.Auction]](v, "/api/auctions?page=9223372036854775807")
	expect(t, "entries of the last possible page", len(last.Entries), 0)
}

func TestHistoriesAreOwnAndNewestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustPrepare(t, openApp(t, workload.Site{Profile: record.Standard}), 30, 0)
		v := logIn(t, a, 80)
		expect(t, "login", get[wire.Profile](v, "/api/me").Login, "bidder80")
		_, write := v.raise()

		bids := allPages[wire.PastBid](v, "/api/me/bids")
		expectWithin(t, "bids", len(bids), 100, 103)
		expect(t, "newest bid", int64(bids[0].ID), write.Key)
		expect(t, "bids in order", slices.IsSortedFunc(bids, func(a, b wire.PastBid) int { return cmp.Compare(b.At, a.At) }), true)
		for _, bid := range bids {
			expect(t, "bidder", bid.Account, v.Account)
		}

		pastAttendances := allPages[wire.Attendance](v, "/api/me/attendances")
		expect(t, "attendances", len(pastAttendances), 20)
		expect(t, "attendances in order", slices.IsSortedFunc(pastAttendances, func(a, b wire.Attendance) int { return cmp.Compare(b.Joined, a.Joined) }), true)
		for _, stay := range pastAttendances {
			expect(t, "visitor", stay.Account, v.Account)
			expect(t, "title", get[wire.Auction](v, "/api/auctions/%d", stay.Auction).Title, stay.Title)
		}

		purchases := allPages[wire.Lot](v, "/api/me/purchases")
		expect(t, "purchases", len(purchases), 5)
		for _, lot := range purchases {
			checkImage(v, lot.Thumbnail, 3_000)
			won := slices.ContainsFunc(bids, func(b wire.PastBid) bool { return b.Item == lot.ID && b.Amount == lot.Price })
			expect(t, "bought with a bid", won, true)
			item := get[wire.Item](v, "/api/items/%d", lot.ID)
			expect(t, "a past item has only a thumbnail", item.Full == workload.Image{} && item.Previews == nil, true)
		}
	})
}

func TestLogoutEndsOwnAttendances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := smallApp(t)
		v, other := logIn(t, a, 0), logIn(t, a, 1)
		expect(t, "logout with nothing attended", post[wire.Farewell](v, "/api/logout", "").Account, v.Account)
		post[wire.Attendance](v, "/api/auctions/2/attend", "")
		stay := post[wire.Attendance](v, "/api/auctions/2/attend", "")
		otherStay := post[wire.Attendance](other, "/api/auctions/2/attend", "")
		time.Sleep(5 * time.Second)
		post[wire.Farewell](v, "/api/logout", "")
		time.Sleep(5 * time.Second)
		post[wire.Farewell](v, "/api/logout", "")

		stay.Left = stay.Joined + 5
		pastAttendances := allPages[wire.Attendance](v, "/api/me/attendances")
		expect(t, "both attendances", [2]wire.Attendance(pastAttendances), [2]wire.Attendance{stay, stay})
		expect(t, "the other's attendance", allPages[wire.Attendance](other, "/api/me/attendances")[0], otherStay)
	})
}

func TestAddedItemCanBeRead(t *testing.T) {
	v := logIn(t, smallApp(t), 0)
	id := wire.ItemID(v.listItem().Key)
	item := get[wire.Item](v, "/api/items/%d", id)
	expect(t, "lot", item.Lot, wire.Lot{ID: id, Title: "Lamp", Price: 12_50})
	expect(t, "description", item.Description, "It works.")
	expect(t, "has no images", item.Full == workload.Image{} && item.Previews == nil, true)
}

func TestTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustPrepare(t, openApp(t, workload.Site{}), 45, 0)
		first, last := logIn(t, a, 0), logIn(t, a, 224)
		mustPrepare(t, a, 30, 1)
		expect(t, "after Prepare", first.fetch("/api/me").Code, http.StatusOK)
		expect(t, "of an account that is gone", last.fetch("/api/me/bids").Code, http.StatusUnauthorized)

		const claim = 21 // the characters before the signature
		for name, token := range map[string]string{
			"none":                "",
			"cut short":           first.Token[:40],
			"not base64":          "!" + first.Token[1:],
			"another key":         serve.NewTokens().Issue(int64(first.Account)),
			"another's signature": a.tokens.Issue(2)[:claim] + first.Token[claim:],
		} {
			v := visitor{tb: t, app: a, Session: wire.Session{Token: token}}
			expect(t, name, v.fetch("/api/me/bids").Code, http.StatusUnauthorized)
			expect(t, name, v.fetch("/api/auctions/1/bid").Code, http.StatusUnauthorized)
		}
	})
}

func TestBadInputGetsAProblem(t *testing.T) {
	v := logIn(t, smallApp(t), 0)
	for _, c := range []struct {
		request, body string
		status        int
	}{
		{"POST /api/login", `{"login":"bidder0","password":"wrong"}`, 401},
		{"POST /api/login", `{"login":"nobody","password":""}`, 401},
		{"POST /api/login", `{"login":`, 400},
		{"POST /api/login", strings.Repeat(" ", (16<<10)) + "{}", 413},
		{"GET /api/login", "", 405},
		{"GET /nowhere", "", 404},
		{"GET /assets/none.css", "", 404},
		{"GET /api/auctions/", "", 404},
		{"GET /api/auctions?page=-1", "", 400},
		{"GET /api/auctions?page=%zz", "", 400},
		{"GET /api/me/bids?page=two", "", 400},
		{"GET /api/auctions/0/items", "", 400},
		{"GET /api/auctions/x", "", 400},
		{"GET /api/auctions/3", "", 404},
		{"GET /api/auctions/3/items", "", 404},
		{"GET /api/auctions/3/item", "", 404},
		{"GET /api/auctions/3/bid", "", 404},
		{"GET /api/auctions/1/bid?after=", "", 400},
		{"POST /api/auctions/" + strconv.Itoa(firstPastAuction) + "/attend", "", 404},
		{"POST /api/auctions/1/bids", `{"item":1,"amount":0}`, 400},
		{"POST /api/auctions/1/bids", `{"item":1,"amount":9223372036854775807}`, 400},
		{"POST /api/auctions/1/bids", `{"item":1,"amount":"much"}`, 400},
		{"POST /api/auctions/1/bids", `{"item":2,"amount":500000}`, 409},
		{"POST /api/auctions/2/bids", `{"item":1,"amount":500000}`, 404},
		{"GET /api/items/99999", "", 404},
		{"POST /api/items", `{"title":" ","price":100}`, 400},
		{"POST /api/items", `{"title":"Lamp","price":-1}`, 400},
		{"POST /api/items", `{"title":"Lamp","price":1,"description":"` + strings.Repeat("x", longestDescription+1) + `"}`, 400},
		{"GET /images/0/15.jpg", "", 404},
		{"GET /images/1/8.jpg", "", 404},
		{"GET /images/0", "", 404},
		{"GET /images/../" + DatabaseFile, "", 404},
		{"GET /images/0/..%2F..%2F" + DatabaseFile, "", 404},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		w := v.send(t.Context(), method, target, []byte(c.body))
		var p serve.Problem
		if err := json.NewDecoder(bytes.NewReader(w.Body.Bytes())).Decode(&p); err != nil || p.Text == "" || w.Code != c.status {
			t.Errorf("%s %.50s: got %d %.100s, want a problem with status %d", c.request, c.body, w.Code, w.Body, c.status)
		}
	}
}
