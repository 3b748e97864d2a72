//go:build accept

package accept

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"image"
	"image/jpeg"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
)

func TestLabAuctionAPI(t *testing.T) { onBothStacks(t, checkAPI) }

func TestAuctionAPIOnMariaDBAndMongoDB(t *testing.T) {
	holdFullAuction(t, build(t), checkAPI, "workload.database=mariadb", "workload.history=mongodb")
}

// checkAPI gives each check accounts and auctions of its own.
func checkAPI(t *testing.T, site saleroom) {
	checks := []struct {
		name  string
		check func(t *testing.T, one, other caller)
	}{
		{"sessions", checkSessions}, {"browsing", checkBrowsing}, {"search", checkSearch}, {"selling", checkSelling},
		{"bidding", checkBidding}, {"delivery", checkDelivery}, {"races", checkRaces}, {"bad input", checkBadInput},
		{"histories are private", checkHistoriesArePrivate}, {"bids are the sender's", checkBidsAreTheSenders}, {"items are the seller's", checkItemsAreTheSellers},
	}
	c, passed := readContract(t, site), 0
	for i, each := range checks {
		t.Run(each.name, func(t *testing.T) {
			each.check(t, c.logIn(t, 10+2*i), c.logIn(t, 11+2*i))
			passed++
		})
	}
	for _, path := range c.document.Paths.Map() {
		for _, operation := range path.Operations() {
			if _, ok := c.succeeded.Load(operation.OperationID); !ok && passed == len(checks) {
				t.Errorf("no check has seen %s succeed", operation.OperationID)
			}
		}
	}
}

// TestAuctionAPISale waits out last call and the sale, which takes a minute on each stack.
func TestAuctionAPISale(t *testing.T) {
	onBothStacks(t, func(t *testing.T, site saleroom) {
		c := readContract(t, site)
		seller, buyer := c.logIn(t, 10), c.logIn(t, 11).at(site.servers[len(site.servers)-1])
		s := seller.sell("Only sextant")
		s.Seq, s.Price, s.Leader = buyer.bid(s, 25_00).Seq, 25_00, buyer.Account
		for _, state := range []wire.State{wire.LastCall, wire.Sold} {
			s.Seq, s.State = s.Seq+1, state
			expectSame(t, "the call", buyer.standing(s.Auction, s.Seq-1), s)
		}
		bought := wire.Lot{ID: s.Item, Auction: s.Auction, Title: "Only sextant", Price: 25_00}
		expectSame(t, "the purchase", look[wire.Page[wire.Lot]](buyer, "/api/me/purchases").Entries[0], bought)
		expectSame(t, "the seller's items", everyPage[wire.Lot](seller, "/api/me/items?"), []wire.Lot{bought})
		expectSame(t, "a late bid", seller.bid(s, 99_00).Result, wire.Outbid)
		expectSame(t, "found after the sale", look[wire.Page[wire.Lot]](buyer, "/api/search?q=sextant").Total, 0)
		expectSame(t, "the standing at the end", buyer.standing(s.Auction, 0), s)
	})
}

func checkSessions(t *testing.T, one, other caller) {
	stranger, profile := one.stranger(t), look[wire.Profile](one, "/api/me")
	for _, server := range one.servers {
		expectSame(t, "the profile at "+server, look[wire.Profile](one.at(server), "/api/me"), profile)
	}
	stranger.expect(http.StatusUnauthorized, "POST /api/login", wire.Credentials{Login: profile.Login, Password: wire.CredentialsOf(sampleSeed, 0).Password})

	// A token starts with its account, and ends with its signature.
	forger := stranger
	forger.Token = other.Token[:20] + one.Token[20:]
	for pattern, path := range one.document.Paths.Map() {
		for method := range path.Operations() {
			if line := method + " " + strings.ReplaceAll(pattern, "{id}", "1"); strings.HasPrefix(pattern, "/api/") && pattern != "/api/login" {
				stranger.straying().expect(http.StatusUnauthorized, line, nil)
			}
		}
	}
	forger.expect(http.StatusUnauthorized, "GET /api/me/bids", nil)
	forger.expect(http.StatusUnauthorized, bidsIn(1), wire.Offer{Item: 1, Amount: 999_00})

	stay := ask[wire.Attendance](one, attendIn(1), nil)
	expectSame(t, "the newest attendance", everyPage[wire.Attendance](one, "/api/me/attendances?")[0], stay)
	ask[wire.Attendance](other, attendIn(1), nil)
	expectSame(t, "who left", ask[wire.Farewell](one, "POST /api/logout", nil).Account, one.Account)
	expectSame(t, "its stay has ended", everyPage[wire.Attendance](one, "/api/me/attendances?")[0].Left >= stay.Joined, true)
	expectSame(t, "the end of another's stay", everyPage[wire.Attendance](other, "/api/me/attendances?")[0].Left, 0)
}

// sizeOf fetches an image, which must be whole, and returns its width and height.
func (c caller) sizeOf(link workload.Image) image.Point {
	c.t.Helper()
	content := c.expect(http.StatusOK, "GET "+link.URL, nil)
	expectSame(c.t, "the image", workload.Image{URL: link.URL, Bytes: int64(len(content)), CRC: crc32.Checksum(content, workload.CRCTable)}, link)
	picture, err := jpeg.Decode(bytes.NewReader(content))
	if err != nil {
		c.t.Fatalf("%s: %v", link.URL, err)
	}
	return picture.Bounds().Size()
}

func checkBrowsing(t *testing.T, one, _ caller) {
	auction := everyPage[wire.Auction](one, "/api/auctions?")[1]
	expectSame(t, "the auction", look[wire.Auction](one, "/api/auctions/%d", auction.ID), auction)
	lots := everyPage[wire.Lot](one, fmt.Sprintf("/api/auctions/%d/items?", auction.ID))
	expectSame(t, "its items", len(lots), auction.Items)
	expectSame(t, "the one on sale", look[wire.Lot](one, "/api/auctions/%d/item", auction.ID), lots[0])
	item := look[wire.Item](one, "/api/items/%d", lots[1].ID)
	expectSame(t, "an item", item.Lot, lots[1])
	for _, link := range append(item.Previews, item.Thumbnail, item.Full) {
		one.stranger(t).sizeOf(link)
	}
}

func checkSearch(t *testing.T, one, other caller) {
	one.sell("Zinc quadrant, 100% true", "Zinc quadrant 100 x", "Quadrant_of zinc!", "Quadrant a b c d e f g h i")
	one.list("Zinc quadrant in no auction")
	for words, want := range map[string]int{
		"quadrant": 4, "QUADRANT  zinc": 3, "uadr 100": 2, "100%": 1, "quadrant_": 1, "zinc!": 1, `quadrant \`: 0, "quadrant' --": 0,
		"quadrant a b c d e f g h i": 1, "quadrant a b c d e f g h z": 0,
	} {
		expectSame(t, "found by "+words, len(everyPage[wire.Lot](other, "/api/search?q="+url.QueryEscape(words)+"&")), want)
	}
	sample := look[wire.Page[wire.Lot]](other, "/api/auctions/1/items").Entries[4]
	found := everyPage[wire.Lot](other, "/api/search?q="+url.QueryEscape(sample.Title)+"&")
	expectSame(t, "a sample item is found by its title", slices.Contains(found, sample), true)
}

func jpegOf(t *testing.T, width, height int) jpegBody {
	t.Helper()
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, photograph(width, height), nil); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

func checkSelling(t *testing.T, seller, other caller) {
	plain, pictured := seller.list("Plain"), seller.list("<b>Pictured</b> ü 🏺")
	item := ask[wire.Item](seller, pictureOf(pictured.ID), jpegOf(t, 1600, 800))
	seller.expect(http.StatusConflict, pictureOf(pictured.ID), jpegOf(t, 8, 8))
	for _, server := range append([]string{other.front}, other.servers...) {
		expectSame(t, "the item", look[wire.Item](other.at(server), "/api/items/%d", item.ID), item)
		expectSame(t, "its thumbnail", other.at(server).sizeOf(item.Thumbnail), image.Pt(160, 80))
		expectSame(t, "its full image", other.at(server).sizeOf(item.Full), image.Pt(1200, 600))
	}
	pictured.Thumbnail = item.Thumbnail
	expectSame(t, "the seller's items", everyPage[wire.Lot](seller, "/api/me/items?"), []wire.Lot{pictured, plain})

	auction := ask[wire.Auction](seller, "POST /api/auctions", auctionOf(pictured.ID, plain.ID))
	pictured.Auction, plain.Auction = auction.ID, auction.ID
	for _, server := range other.servers {
		viewer := other.at(server)
		expectSame(t, "the first standing", viewer.standing(auction.ID, 0), wire.Standing{Auction: auction.ID, Seq: 1, Item: pictured.ID, State: wire.Open, Price: 10_00})
		expectSame(t, "the order of sale", everyPage[wire.Lot](viewer, fmt.Sprintf("/api/auctions/%d/items?", auction.ID)), []wire.Lot{pictured, plain})
		expectSame(t, "the last of the live auctions", everyPage[wire.Auction](viewer, "/api/auctions?")[auction.ID-1:], []wire.Auction{auction})
	}
	seller.expect(http.StatusConflict, "POST /api/auctions", auctionOf(plain.ID))
	seller.expect(http.StatusConflict, pictureOf(plain.ID), jpegOf(t, 8, 8))
	other.expect(http.StatusConflict, bidsIn(auction.ID), wire.Offer{Item: plain.ID, Amount: 99_00})
}

func checkBidding(t *testing.T, one, other caller) {
	s := one.sell("Lantern")
	expectSame(t, "the opening price", other.bid(s, s.Price), wire.Outcome{Result: wire.Outbid})
	outcome := other.bid(s, 12_00)
	expectSame(t, "the same amount again", one.bid(s, 12_00), wire.Outcome{Result: wire.Outbid})
	expectSame(t, "the standing", one.standing(s.Auction, s.Seq), wire.Standing{Auction: s.Auction, Seq: outcome.Seq, Item: s.Item, State: wire.Open, Price: 12_00, Leader: other.Account})
	newest := everyPage[wire.PastBid](other, "/api/me/bids?")[0]
	expectSame(t, "the newest bid", newest, wire.PastBid{ID: outcome.Bid, Account: other.Account, Item: s.Item, Title: "Lantern", Amount: 12_00, At: newest.At})
	other.expect(http.StatusNotFound, bidsIn(1), wire.Offer{Item: s.Item, Amount: 99_00})
}

// checkDelivery bids at each application server's own address while a follower waits at the next one's. Servers also catch
// up from the database, but only every 8 s, so several deliveries in a row within the limit of 2 s went through the broker.
func checkDelivery(t *testing.T, bidder, follower caller) {
	s := bidder.sell("Anvil")
	for round := range 6 {
		from, to := bidder.servers[round%len(bidder.servers)], bidder.servers[(round+1)%len(bidder.servers)]
		polling, sent := context.WithCancel(t.Context())
		traced := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent() }})
		var poll errgroup.Group
		var heard wire.Standing
		poll.Go(func() error {
			defer sent()
			_, reply, err := follower.at(to).exchange(traced, fmt.Sprintf("GET /api/auctions/%d/bid?after=%d", s.Auction, s.Seq), nil)
			if err != nil {
				return err
			}
			return json.Unmarshal(reply, &heard)
		})
		<-polling.Done()
		outcome, accepted := bidder.at(from).bid(s, s.Price+1), time.Now()
		if err := poll.Wait(); err != nil || time.Since(accepted) > 2*time.Second {
			t.Fatalf("from %s to %s took %v: %v", from, to, time.Since(accepted), err)
		}
		s.Seq, s.Price, s.Leader = outcome.Seq, s.Price+1, bidder.Account
		expectSame(t, "what the follower heard", heard, s)
		t.Logf("from %s to %s, %v after the bidder's reply", from, to, time.Since(accepted).Round(100*time.Microsecond))
	}
}

// atOnce sends a request for each body, taking the servers in turn, and returns the replies.
func (c caller) atOnce(line string, bodies ...any) string {
	c.t.Helper()
	var group errgroup.Group
	replies := make([][]byte, len(bodies))
	for i, body := range bodies {
		group.Go(func() error {
			status, reply, err := c.at(c.servers[i%len(c.servers)]).exchange(c.t.Context(), line, body)
			if replies[i] = reply; status >= http.StatusInternalServerError {
				return fmt.Errorf("status %d: %s", status, reply)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		c.t.Fatalf("%s: %v", line, err)
	}
	return string(bytes.Join(replies, nil))
}

func checkRaces(t *testing.T, one, other caller) {
	const rivals = 8
	same := func(body any) []any { return slices.Repeat([]any{body}, rivals) }
	s, lot := one.sell("Bellows"), one.list("Tongs")
	expectSame(t, "equal bids accepted", strings.Count(other.atOnce(bidsIn(s.Auction), same(wire.Offer{Item: s.Item, Amount: 20_00})...), `"accepted"`), 1)

	var pictures, auctions []any
	for i := range rivals {
		pictures, auctions = append(pictures, jpegOf(t, 20+i, 20)), append(auctions, auctionOf(other.list("Poker").ID))
	}
	expectSame(t, "pictures refused", strings.Count(one.atOnce(pictureOf(lot.ID), pictures...), "has a picture already"), rivals-1)
	one.sizeOf(look[wire.Item](one, "/api/items/%d", lot.ID).Full)
	expectSame(t, "auctions of one item refused", strings.Count(one.atOnce("POST /api/auctions", same(auctionOf(lot.ID))...), "in an auction already"), rivals-1)
	ids := regexp.MustCompile(`"id":\d+`).FindAllString(other.atOnce("POST /api/auctions", auctions...), -1)
	expectSame(t, "different auctions set up", len(slices.Compact(slices.Sorted(slices.Values(ids)))), rivals)
	expectSame(t, "live auctions", len(everyPage[wire.Auction](one, "/api/auctions?")), int(s.Auction)+1+rivals)
}

func checkBadInput(t *testing.T, one, _ caller) {
	lot, stray := one.list("Trivet"), one.straying()
	const bad, missing, large = http.StatusBadRequest, http.StatusNotFound, http.StatusRequestEntityTooLarge
	for _, c := range []struct {
		caller
		line   string
		body   any
		status int
	}{
		{stray, "GET /api/search", nil, bad},
		{stray, "GET /api/search?q=" + strings.Repeat("x", 201), nil, bad},
		{one, "GET /api/search?q=%00", nil, bad},
		{one, "GET /api/search?q=%ff", nil, bad},
		{stray, "GET /api/me/items?page=-1", nil, bad},
		{stray, "GET /api/items/0", nil, bad},
		{one, "GET /api/items/9007199254740991", nil, missing},
		{one, "GET /api/auctions/9007199254740991/bid", nil, missing},
		{one, "GET /images/0/1.jpg", nil, missing},
		{stray, bidsIn(1), wire.Offer{Item: 1, Amount: 1e12 + 1}, bad},
		{stray, "POST /api/items", wire.NewItem{Title: "Free"}, bad},
		{one, "POST /api/items", wire.NewItem{Title: "a\x00b", Price: 1}, bad},
		{stray, "POST /api/items", wire.NewItem{Title: "Long", Description: strings.Repeat("x", 17<<10), Price: 1}, large},
		{one, pictureOf(lot.ID), jpegBody("not a picture"), bad},
		{one, pictureOf(lot.ID), jpegOf(t, 400, 400)[:1000], bad},
		{one, pictureOf(lot.ID), jpegOf(t, 2001, 2000), bad},
		{one, pictureOf(lot.ID), make(jpegBody, 4<<20+1), large},
		{one, pictureOf(lot.ID + 1e6), jpegOf(t, 8, 8), missing},
		{stray, "POST /api/auctions", auctionOf(), bad},
		{stray, "POST /api/auctions", auctionOf(lot.ID, lot.ID), bad},
		{stray, "POST /api/auctions", wire.NewAuction{Title: "No category", Items: []wire.ItemID{lot.ID}}, bad},
		{one, "POST /api/auctions", auctionOf(lot.ID, lot.ID+1e6), missing},
	} {
		c.expect(c.status, c.line, c.body)
	}
	expectSame(t, "the account's items afterwards", everyPage[wire.Lot](one, "/api/me/items?"), []wire.Lot{lot})
}

func checkHistoriesArePrivate(t *testing.T, owner, other caller) {
	s := owner.sell("Diary")
	owner.bid(s, 11_00)
	ask[wire.Attendance](owner, attendIn(s.Auction), nil)

	// No route names an account, so the query is the only place to try.
	query := fmt.Sprintf("?account=%d&id=%[1]d&", owner.Account)
	expectSame(t, "the profile", look[wire.Profile](other, "/api/me%s", query).Account, other.Account)
	expectSame(t, "listed items", everyPage[wire.Lot](other, "/api/me/items"+query), nil)
	var accounts []wire.AccountID
	for _, bid := range everyPage[wire.PastBid](other, "/api/me/bids"+query) {
		accounts = append(accounts, bid.Account)
	}
	for _, stay := range everyPage[wire.Attendance](other, "/api/me/attendances"+query) {
		accounts = append(accounts, stay.Account)
	}
	expectSame(t, "whose bids and attendances", slices.Compact(accounts), []wire.AccountID{other.Account})

	// Only some sample accounts have bought anything.
	for n := range 75 {
		if buyer := owner.logIn(t, n); buyer.Account != other.Account && look[wire.Page[wire.Lot]](buyer, "/api/me/purchases").Total > 0 {
			seen := everyPage[wire.Lot](other, fmt.Sprintf("/api/me/purchases?account=%d&id=%[1]d&", buyer.Account))
			expectSame(t, "another's purchase is seen", slices.Contains(seen, everyPage[wire.Lot](buyer, "/api/me/purchases?")[0]), false)
			return
		}
	}
	t.Fatal("no sample account has a purchase")
}

func checkBidsAreTheSenders(t *testing.T, named, sender caller) {
	s, before := named.sell("Seal"), everyPage[wire.PastBid](named, "/api/me/bids?")
	offer := map[string]int64{"item": int64(s.Item), "amount": 50_00, "account": int64(named.Account), "leader": int64(named.Account)}
	sender.expect(http.StatusOK, fmt.Sprintf("%s?account=%d", bidsIn(s.Auction), named.Account), offer)
	expectSame(t, "the leader", named.standing(s.Auction, s.Seq).Leader, sender.Account)
	expectSame(t, "the named account's bids", everyPage[wire.PastBid](named, "/api/me/bids?"), before)
}

func checkItemsAreTheSellers(t *testing.T, seller, other caller) {
	lot, own := seller.list("Heirloom"), other.list("Trinket")
	other.expect(http.StatusNotFound, pictureOf(lot.ID), jpegOf(t, 8, 8))
	other.expect(http.StatusNotFound, "POST /api/auctions", auctionOf(lot.ID))
	other.expect(http.StatusNotFound, "POST /api/auctions", auctionOf(own.ID, lot.ID))
	expectSame(t, "the seller's items", everyPage[wire.Lot](seller, "/api/me/items?"), []wire.Lot{lot})
	expectSame(t, "the other's items", everyPage[wire.Lot](other, "/api/me/items?"), []wire.Lot{own})
}
