// Package users simulates the store's customers. They know the names in its
// catalog and what its replies tell them, and check every reply.
package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload/store/wire"
)

// The operations, as indices into the rules.
const (
	order driver.Op = iota
	rolledBack
)

// Rules returns the rules that the store must meet with the given number of users.
// If fronts is true, they come through its front ends.
func Rules(users int, think time.Duration, fronts bool) record.Rules {
	rules := record.Rules{Timeout: wire.Timeout, Think: &think}
	steady := users
	if fronts {
		steady = usersUpTo(wire.Steady, users)
		rules.Bursts = record.Path{
			{Load: record.Load{Users: users}, For: 3 * time.Minute},
			{Load: record.Load{Users: usersUpTo(wire.FourInFive, users)}, For: time.Minute},
			{Load: record.Load{Users: steady}, For: time.Minute},
		}
	}
	rules.Operations = []record.OperationRule{
		order: {
			Name: "Order", Class: record.Foreground, Share: 1,
			Limits: []record.Limit{{Percentile: 95, Within: 500 * time.Millisecond}},
			// Users slow down with the server. They make this many even if it never answers.
			Expected: float64(steady) / (think + wire.Timeout).Seconds(),
		},
		rolledBack: {Name: "RolledBack", Class: record.Apart, Share: 0.01},
	}
	return rules
}

// usersUpTo returns how many of the users belong to a front end and those before it. Each has a third.
func usersUpTo(front wire.Front, users int) int { return (users*int(front) + 2) / 3 }

// frontOf returns the front end of user n, given the number of users.
func frontOf(n, users int) wire.Front {
	front := wire.Steady
	for n >= usersUpTo(front, users) {
		front++
	}
	return front
}
