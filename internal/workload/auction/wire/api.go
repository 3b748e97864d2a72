// Package wire is all that the auction's application and its users share: the
// routes and messages of the API, and the published rules of the house.
//
// The API is stateless JSON over TLS. A route marked * needs the header
// "Authorization: Bearer TOKEN". Pages count from 0 and hold PageSize entries.
// Success is always status 200; any other status carries {"error": TEXT}.
//
//	GET  /                                the home page, which links to its assets under /assets/
//	GET  /openapi.json                    the API in OpenAPI 3
//	POST /api/login                       Credentials → Session
//	POST /api/logout                    * ends the account's attendances → Farewell
//	GET  /api/me                        * Profile
//	GET  /api/me/bids?page=N            * Page[PastBid], newest first
//	GET  /api/me/attendances?page=N     * Page[Attendance], newest first
//	GET  /api/me/purchases?page=N       * Page[Lot], newest first
//	GET  /api/auctions?page=N           * Page[Auction], the live ones in a fixed order
//	GET  /api/auctions/ID               * Auction
//	POST /api/auctions/ID/attend        * Attendance
//	GET  /api/auctions/ID/items?page=N  * Page[Lot], in order of sale
//	GET  /api/auctions/ID/item          * Lot: the item now on sale
//	GET  /api/auctions/ID/bid           * Standing, at once
//	GET  /api/auctions/ID/bid?after=SEQ * Standing: a long poll
//	POST /api/auctions/ID/bids          * Offer → Outcome
//	GET  /api/items/ID                  * Item
//	GET  /api/search?q=WORDS&page=N     * Page[Lot], those still for sale
//	GET  /api/me/items?page=N           * Page[Lot], those that the account has listed, newest first
//	POST /api/items                     * NewItem → Lot
//	POST /api/items/ID/picture          * a JPEG → Item
//	POST /api/auctions                  * NewAuction → Auction
//	GET  /images/...                      the URL of an Image
//
// A long poll returns the present standing at once if its Seq is above SEQ.
// Otherwise it waits for the very next one: a bid, last call or sale. After
// PollLimit without news it returns the unchanged standing.
package wire

import (
	"time"

	"tilemark/internal/workload"
)

const (
	// PageSize is the number of entries on a full page.
	PageSize = 5
	// PollLimit is the longest that a poll is held. News comes at least every Quiet, so it is a safeguard.
	PollLimit = 45 * time.Second
)

// Identifiers. All are positive, and zero means none.
type (
	// AccountID identifies an account.
	AccountID int64
	// AuctionID identifies an auction.
	AuctionID int64
	// ItemID identifies an item.
	ItemID int64
	// BidID identifies an accepted bid.
	BidID int64
)

// Seq numbers an auction's standings. It rises by one with each.
type Seq int64

// Cents is an amount of money.
type Cents int64

// Credentials log an account in.
type Credentials struct {
	Login    string `json:"login"`
	Password string `json:"password"`
}

// Session is a logged-in account. Its token is signed, so the server stores nothing of it.
type Session struct {
	Account AccountID `json:"account"`
	Token   string    `json:"token"`
}

// Farewell answers a logout.
type Farewell struct {
	Account AccountID `json:"account"`
}

// Profile describes an account to its owner.
type Profile struct {
	Account AccountID `json:"account"`
	Login   string    `json:"login"`
	Name    string    `json:"name"`
	Address string    `json:"address"`
}

// Page is part of a list of Total entries.
type Page[T Auction | Lot | PastBid | Attendance] struct {
	Page    int `json:"page"`
	Total   int `json:"total"`
	Entries []T `json:"entries"`
}

// Auction sells its items in turn.
type Auction struct {
	ID       AuctionID `json:"id"`
	Title    string    `json:"title"`
	Category string    `json:"category"`
	// Items is the length of the auction's list of items.
	Items int `json:"items"`
}

// Lot is an item in brief. One that was listed without a picture has no thumbnail.
type Lot struct {
	ID        ItemID         `json:"id"`
	Auction   AuctionID      `json:"auction,omitempty"`
	Title     string         `json:"title"`
	Price     Cents          `json:"price"`
	Thumbnail workload.Image `json:"thumbnail,omitzero"`
}

// Item is an item in full. Only those in live auctions have previews and a full image.
type Item struct {
	Lot
	Description string           `json:"description"`
	Previews    []workload.Image `json:"previews,omitempty"`
	Full        workload.Image   `json:"full,omitzero"`
}

// NewItem lists an item for a later auction.
type NewItem struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	Price       Cents  `json:"price"`
}

// NewAuction sets up an auction of the account's own items, in their order of sale. It opens at once.
type NewAuction struct {
	Title    string   `json:"title"`
	Category string   `json:"category"`
	Items    []ItemID `json:"items"`
}

// State is how far the sale of an item has come.
type State string

// The states of the item on sale.
const (
	Open     State = "open"
	LastCall State = "last-call" // still takes bids, and a bid opens it again
	Sold     State = "sold"      // to the leader or, without one, to nobody
)

// Standing is the state of the bidding in an auction.
// The standing after a Sold one opens the next item, unless the auction has ended.
type Standing struct {
	Auction AuctionID `json:"auction"`
	Seq     Seq       `json:"seq"`
	Item    ItemID    `json:"item"`
	State   State     `json:"state"`
	Price   Cents     `json:"price"`
	Leader  AccountID `json:"leader,omitempty"`
}

// Offer is a bid.
type Offer struct {
	Item   ItemID `json:"item"`
	Amount Cents  `json:"amount"`
}

// Result is what became of an offer.
type Result string

// The results of an offer. Both are successes.
const (
	Accepted Result = "accepted"
	Outbid   Result = "outbid" // the price had reached the amount, or the item was sold
)

// Outcome answers an offer. An accepted one has its Bid, and the Seq of the standing that it made.
type Outcome struct {
	Result Result `json:"result"`
	Bid    BidID  `json:"bid,omitempty"`
	Seq    Seq    `json:"seq,omitempty"`
}

// PastBid is one line of an account's bid history. At is in Unix seconds.
type PastBid struct {
	ID      BidID     `json:"id"`
	Account AccountID `json:"account"`
	Item    ItemID    `json:"item"`
	Title   string    `json:"title"`
	Amount  Cents     `json:"amount"`
	At      int64     `json:"at"`
}

// Attendance is one stay of an account at an auction. Times are in Unix seconds.
type Attendance struct {
	Account AccountID `json:"account"`
	Auction AuctionID `json:"auction"`
	Title   string    `json:"title"`
	Joined  int64     `json:"joined"`
	Left    int64     `json:"left,omitempty"`
}

// The kinds of record.Write that users note for the audit.
const (
	// BidWrite has the BidID as its key, the bidder as its owner and the amount as its value.
	BidWrite = "bid"
	// ItemWrite has the ItemID as its key, the seller as its owner and the price as its value.
	ItemWrite = "item"
)
