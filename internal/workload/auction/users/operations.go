// Package users simulates the people who visit the auction site. They know
// only what its replies tell them, and check every one.
package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// The operations, as indices into the rules.
const (
	homePage driver.Op = iota
	login
	getUserProfile
	getActiveAuctions
	joinAuction
	getAuctionDetail
	getItemDetail
	getImageForItem
	getBidHistory
	getAttendanceHistory
	getPurchaseHistory
	addItem
	placeBid
	logout
	getCurrentItem
	getNextBid
	bidDelivery
)

// OperationsPerSecond is what one user makes, on average.
const OperationsPerSecond = 0.435

// operations gives each operation's p99 limit in seconds, and its share of the mix in per cent.
var operations = [...]struct {
	name  string
	class record.Class
	limit int
	share float64
}{
	homePage:             {"HomePage", record.Foreground, 2, 2.35},
	login:                {"Login", record.Foreground, 3, 2.35},
	getUserProfile:       {"GetUserProfile", record.Foreground, 2, 2.35},
	getActiveAuctions:    {"GetActiveAuctions", record.Foreground, 2, 10.95},
	joinAuction:          {"JoinAuction", record.Foreground, 4, 4.69},
	getAuctionDetail:     {"GetAuctionDetail", record.Foreground, 2, 3.90},
	getItemDetail:        {"GetItemDetail", record.Foreground, 2, 3.91},
	getImageForItem:      {"GetImageForItem", record.Foreground, 5, 3.91},
	getBidHistory:        {"GetBidHistory", record.Foreground, 2, 2.35},
	getAttendanceHistory: {"GetAttendanceHistory", record.Foreground, 2, 2.36},
	getPurchaseHistory:   {"GetPurchaseHistory", record.Foreground, 2, 2.35},
	addItem:              {"AddItem", record.Foreground, 2, 2.35},
	placeBid:             {"PlaceBid", record.Foreground, 2, 2.20},
	logout:               {"Logout", record.Foreground, 3, 2.35},
	getCurrentItem:       {"GetCurrentItem", record.Background, 3, 5.23},
	getNextBid:           {"GetNextBid", record.Poll, 0, 46.43},
	bidDelivery:          {"BidDelivery", record.Delivery, 2, 0},
}

// Rules returns the rules that the auction must meet with the given number of users.
func Rules(users int, timeout time.Duration) record.Rules {
	rules := record.Rules{Timeout: timeout}
	for _, op := range operations {
		rule := record.OperationRule{Name: op.name, Class: op.class, Share: op.share / 100}
		if op.limit > 0 {
			rule.Limits = []record.Limit{{Percentile: 99, Within: time.Duration(op.limit) * time.Second}}
		}
		if op.share > 0 {
			rule.Tolerance = workload.Tolerance(rule.Share)
		}
		rule.Expected = rule.Share * OperationsPerSecond * float64(users)
		rules.Operations = append(rules.Operations, rule)
	}
	// News comes in bursts, one for each bid, so only the bids count as independent.
	bids := rules.Operations[placeBid].Expected
	rules.Operations[bidDelivery].Expected = bids
	rules.Operations[bidDelivery].Follows = operations[placeBid].name
	rules.Operations[getNextBid].Expected = bids
	return rules
}
