package users

import (
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
)

// opening is how every visit begins.
var opening = [...]driver.Op{
	homePage, login, getUserProfile, getActiveAuctions,
	joinAuction, getActiveAuctions, joinAuction, getActiveAuctions,
}

// menu is what a user chooses from after that, by weight out of 100.
var menu = [...]struct {
	op     driver.Op
	weight int
}{
	{getActiveAuctions, 20}, {getAuctionDetail, 20},
	{getBidHistory, 12}, {getAttendanceHistory, 12}, {getPurchaseHistory, 12},
	{addItem, 12}, {logout, 12},
}

// auctionsAttended is how many auctions a user joins in a visit.
const auctionsAttended = 2

// visit is a user's place in the model: the operation that it has come to.
// PlaceBid is no part of it, since that depends on the state of the auctions.
type visit struct {
	op driver.Op
	// done counts the operations of this visit before op.
	done int
}

// advance moves on to the next operation.
func (v *visit) advance(r *rand.Rand) {
	v.done++
	switch {
	case v.op == logout:
		*v = visit{op: opening[0]}
	case v.done < len(opening):
		v.op = opening[v.done]
	case v.op == getAuctionDetail:
		v.op = getItemDetail
	case v.op == getItemDetail:
		v.op = getImageForItem
	default:
		v.op = choose(r)
	}
}

func choose(r *rand.Rand) driver.Op {
	i := 0
	for left := r.IntN(100); left >= menu[i].weight; i++ {
		left -= menu[i].weight
	}
	return menu[i].op
}

// count returns how often an operation of the opening has been done in this visit.
func (v *visit) count(op driver.Op) (n int) {
	for _, earlier := range opening[:min(v.done, len(opening))] {
		if earlier == op {
			n++
		}
	}
	return n
}

// leadsToBidding reports whether a user considers a bid after an operation.
func leadsToBidding(op driver.Op) bool {
	switch op {
	case getImageForItem, getBidHistory, getAttendanceHistory, getPurchaseHistory, addItem:
		return true
	default:
		return false
	}
}

const shortestCycle, longestCycle = 2500 * time.Millisecond, 7500 * time.Millisecond

// cycle draws the time from one operation to the next: N(5, 1.25) s, clamped.
func cycle(r *rand.Rand) time.Duration {
	return min(max(time.Duration((5+1.25*r.NormFloat64())*float64(time.Second)), shortestCycle), longestCycle)
}

// midway returns a visit as it would be found at a random moment, and the time left until its
// operation is due. Users who start this way make a steady load from the first second.
func midway(r *rand.Rand) (visit, time.Duration) {
	v := visit{op: opening[0]}
	// Every operation takes a cycle, so a random moment is a random number of operations on.
	for range 200 + r.IntN(200) {
		v.advance(r)
	}
	for {
		// A random moment falls into a long cycle more often than into a short one.
		if left := time.Duration(r.Int64N(int64(longestCycle))); left < cycle(r) {
			return v, left
		}
	}
}
