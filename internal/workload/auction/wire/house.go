package wire

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

const (
	// AccountsPerUser is how many accounts each user takes in turn.
	AccountsPerUser = 5
	// UsersPerAuction is how many users there are for each live auction.
	UsersPerAuction = 15
	// Quiet is the time without a bid before last call, and again before the sale.
	Quiet = 30 * time.Second
	// Ceiling is the price that no one bids up to.
	Ceiling Cents = 1000_00

	smallestRaise, largestRaise = 0.005, 0.06
)

// LiveAuctions returns the number of live auctions for a number of users. Even one user attends two.
func LiveAuctions(users int) int {
	return max(2, (users+UsersPerAuction-1)/UsersPerAuction)
}

// CredentialsOf returns the login and password of the nth sample account, counting from 0.
// User u has the accounts from u × AccountsPerUser.
func CredentialsOf(seed uint64, n int) Credentials {
	return Credentials{
		Login:    fmt.Sprintf("bidder%d", n),
		Password: fmt.Sprintf("%016x", rand.NewPCG(seed, uint64(n)).Uint64()),
	}
}

// OpeningPrice draws the price at which an item opens: N(200, 200), and at least 1.
func OpeningPrice(r *rand.Rand) Cents {
	for {
		if price := Cents(200_00 + 200_00*r.NormFloat64()); price >= 1_00 {
			return price
		}
	}
}

// Affordable reports whether even the largest raise of a price stays under the Ceiling.
func Affordable(price Cents) bool { return float64(price)*(1+largestRaise) < float64(Ceiling) }

// Raise draws the next bid on a price: N(2%, 2%) higher, clamped to between 0.5% and 6%.
func Raise(r *rand.Rand, price Cents) Cents {
	raise := min(max(0.02+0.02*r.NormFloat64(), smallestRaise), largestRaise)
	return price + max(1, Cents(math.Round(float64(price)*raise)))
}
