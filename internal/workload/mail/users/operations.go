// Package users simulates the people who use the mail server, over standard
// SMTP and IMAP. They know only what its replies tell them, and check every one.
package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/mail/wire"
)

// The operations, as indices into the rules.
const (
	send driver.Op = iota
	checkInbox
	read
	move
	remove
)

// operations gives how often each operation comes, relative to the others.
var operations = [...]struct {
	name   string
	weight float64
}{
	send:       {"Send", 14.18},
	checkInbox: {"CheckInbox", 12},
	read:       {"Read", 81.3},
	move:       {"Move", 16.3},
	remove:     {"Delete", 32.5},
}

// weightFrom returns the weight of an operation and all that follow it.
func weightFrom(first driver.Op) (sum float64) {
	for _, op := range operations[first:] {
		sum += op.weight
	}
	return sum
}

// Rules returns the rules that the mail server must meet with the given number of users.
func Rules(users int, timeout time.Duration) record.Rules {
	rules := record.Rules{Timeout: timeout}
	sends := float64(users) / wire.SendPeriod.Seconds()
	for _, op := range operations {
		share := op.weight / weightFrom(send)
		rules.Operations = append(rules.Operations, record.OperationRule{
			Name: op.name, Class: record.Foreground, Share: share, Tolerance: workload.Tolerance(share),
			Expected: sends * op.weight / operations[send].weight,
		})
	}
	rules.Operations[send].Limits = []record.Limit{{Percentile: 95, Within: 500 * time.Millisecond}}
	return rules
}
