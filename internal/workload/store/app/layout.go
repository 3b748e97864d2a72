package app

import (
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload/store/wire"
)

// block numbers one user's worth of data, from 0.
// It refers to nothing outside itself, and owns one range of ids in each table.
type block int

// firstStepID is above every block's ids. The rows that a step writes count up from it.
const firstStepID = 1 << 40

// id returns the id of the block's nth row, in a table where each block has the given number of rows.
func (b block) id(rows, n int) int64 { return int64(b)*int64(rows) + 1 + int64(n) }

func (b block) customer(n int) int64 { return b.id(wire.CustomersPerBlock, n) }
func (b block) product(n int) int64  { return b.id(wire.ProductsPerBlock, n) }

func wordID(product int64, position int) int64 { return product*wire.WordsPerTitle + int64(position) }
func lineID(order int64, position int) int64   { return order*16 + int64(position) }

// history is how many past rows a block has.
type history struct{ orders, reviews int }

func historyOf(profile record.Profile) history {
	h := history{orders: 1200, reviews: 10 * wire.ProductsPerBlock}
	if profile == record.Quick {
		return history{orders: h.orders / 10, reviews: h.reviews / 10}
	}
	return h
}

// What each row takes in the database, with its indexes and the rows that belong to it.
const (
	customerBytes node.Bytes = 178
	productBytes  node.Bytes = 255
	reviewBytes   node.Bytes = 307
	orderBytes    node.Bytes = 130
)

func (h history) blockBytes() node.Bytes {
	return wire.CustomersPerBlock*customerBytes + wire.ProductsPerBlock*productBytes +
		node.Bytes(h.reviews)*reviewBytes + node.Bytes(h.orders)*orderBytes
}

// Sizing says how much data is stored. The zero value stores a block for each user.
type Sizing struct {
	// Fixed is an amount that does not depend on the users.
	Fixed node.Bytes
}

// Blocks returns how many blocks are stored.
func (s Sizing) Blocks(users int, profile record.Profile) int {
	if s.Fixed > 0 {
		each := historyOf(profile).blockBytes()
		return max(1, int((s.Fixed+each/2)/each))
	}
	return max(1, users)
}

// DiskNeeded returns slightly more than the bytes that are stored after a step of the given number of orders.
func (s Sizing) DiskNeeded(users int, profile record.Profile, orders int) node.Bytes {
	const (
		// An order of the step has longer ids, and brings a fifth of a customer and a twentieth of a review.
		stepOrderBytes = 3*orderBytes/2 + customerBytes/5 + reviewBytes/20
		// log is the write-ahead log at its largest.
		log = 24 * node.MiB
	)
	loaded := node.Bytes(s.Blocks(users, profile)) * historyOf(profile).blockBytes()
	return loaded*110/100 + node.Bytes(orders)*stepOrderBytes + log
}
