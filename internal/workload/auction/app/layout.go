package app

import (
	_ "embed" // for the schema
	"math"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/dataset"
)

//go:embed schema.sql
var schema string

// block numbers the data of wire.UsersPerAuction users, from 0: their accounts, their history and
// one live auction. It refers to nothing outside itself, and owns one range of ids in each table.
type block int

const (
	accountsPerBlock = wire.UsersPerAuction * wire.AccountsPerUser

	fewestLiveItems, mostLiveItems = 10, 20
	fewestPreviews, mostPreviews   = 3, 5
	itemsPerPastAuction            = 15

	thumbnailBytes, previewBytes, fullImageBytes = 3_000, 19_000, 740_000
)

// The widths of a block's ranges of ids.
const (
	pastAuctionIDs = 32
	itemIDs        = 512 // the live items first; a past sale has the id of its item
	bidIDs         = 8192
	attendanceIDs  = 2048
)

const (
	// firstPastAuction is above every live auction.
	firstPastAuction = 1 << 24
	// firstStepID is above every block's ids. The rows that a step writes count up from it.
	firstStepID = 1 << 40
)

// An item's images have consecutive ids, in this order.
const (
	thumbnailSlot = iota
	fullImageSlot
	firstPreviewSlot
	imagesPerItem = 8
	packSlots     = itemIDs * imagesPerItem
)

func (b block) account(i int) int64     { return int64(b)*accountsPerBlock + 1 + int64(i) }
func (b block) liveAuction() int64      { return int64(b) + 1 }
func (b block) pastAuction(i int) int64 { return firstPastAuction + int64(b)*pastAuctionIDs + int64(i) }
func (b block) liveItem(i int) int64    { return int64(b)*itemIDs + 1 + int64(i) }
func (b block) pastItem(i int) int64    { return b.liveItem(mostLiveItems + i) }
func (b block) bid(i int) int64         { return int64(b)*bidIDs + 1 + int64(i) }
func (b block) attendance(i int) int64  { return int64(b)*attendanceIDs + 1 + int64(i) }

func imageID(item int64, slot int) int64 { return item*imagesPerItem + int64(slot) }
func blockOfImage(id int64) block        { return block(id / imagesPerItem / itemIDs) }

// liveItems returns how many items the block's live auction starts with. Neighbouring
// blocks make up for each other, so that even a small load has the mean size per user.
func (b block) liveItems(seed uint64) int {
	n := datagen.New(seed, "live items", int(b/2)).Between(fewestLiveItems, mostLiveItems)
	if b%2 == 1 {
		return fewestLiveItems + mostLiveItems - n
	}
	return n
}

// idRange is a table's rows with from ≤ id < to.
type idRange struct {
	table    string
	from, to int64
}

// rowsFrom returns the rows of this block, of all later ones, and of the step.
func (b block) rowsFrom() []idRange {
	const end = math.MaxInt64
	return []idRange{
		{"standings", 0, end},
		{"bids", b.bid(0), end},
		{"sales", b.liveItem(0), end},
		{"attendances", b.attendance(0), end},
		{"items", b.liveItem(0), end},
		{"images", imageID(b.liveItem(0), 0), end},
		{"auctions", b.liveAuction(), firstPastAuction},
		{"auctions", b.pastAuction(0), end},
		{"accounts", b.account(0), end},
	}
}

// history is how many past rows a block has.
type history struct{ items, bids, attendances int }

func historyOf(profile record.Profile) history {
	h := history{
		items:       25 * wire.UsersPerAuction,
		bids:        500 * wire.UsersPerAuction,
		attendances: 100 * wire.UsersPerAuction,
	}
	if profile == record.Quick {
		return history{items: divideUp(h.items, 10), bids: h.bids / 10, attendances: h.attendances / 10}
	}
	return h
}

func (h history) auctions() int { return divideUp(h.items, itemsPerPastAuction) }

func divideUp(n, by int) int { return (n + by - 1) / by }

// DiskNeeded returns slightly more than the bytes that Prepare stores for a number of users, and
// that they add in a step of that length.
func DiskNeeded(users int, profile record.Profile, length time.Duration) int64 {
	const (
		liveItem = thumbnailBytes + (fewestPreviews+mostPreviews)/2*previewBytes + fullImageBytes
		// Bytes in the database for each row, with its indexes.
		accountRow, itemRow, smallRow = 200, 600, 50
		// A user's new items, bids and attendances, in bytes a second.
		growth = 10
		// The write-ahead log at its largest, and the scatter of a small load.
		fixed = 8 << 20
	)
	h, blocks := historyOf(profile), int64(wire.LiveAuctions(users))
	liveItems := (blocks*(fewestLiveItems+mostLiveItems) + blocks%2*(mostLiveItems-fewestLiveItems)) / 2
	perBlock := int64(accountsPerBlock*accountRow + packSlots*dataset.EntrySize +
		h.items*(thumbnailBytes+itemRow) + (h.bids+h.attendances)*smallRow)
	return (liveItems*(liveItem+itemRow)+blocks*perBlock)*103/100 + int64(users)*growth*int64(length.Seconds()) + fixed
}
