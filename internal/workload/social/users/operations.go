// Package users simulates the people who visit the social site. They know
// only what its pages tell them, and check every one.
package users

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// The operations, as indices into the rules.
const (
	home driver.Op = iota
	login
	tagSearch
	event
	person
	addPerson
	addEvent

	operationCount = iota
)

// meanCycle is the mean time from one of a user's operations to the next.
const meanCycle = 5 * time.Second

// operations gives each operation's p90 limit, its share of the mix, and the chance of each operation after it.
// Shares and chances are in per cent.
var operations = [operationCount]struct {
	name  string
	limit time.Duration
	share float64
	next  weights
}{
	home:  {"Home", 250 * time.Millisecond, 26.14, weights{login: 11, tagSearch: 52, event: 36, addPerson: 1}},
	login: {"Login", 250 * time.Millisecond, 10.22, weights{tagSearch: 60, event: 20, addEvent: 20}},
	tagSearch: {"TagSearch", 250 * time.Millisecond, 33.37,
		weights{home: 21, login: 6, tagSearch: 41, event: 31, addPerson: 1}},
	event:     {"Event", 250 * time.Millisecond, 24.71, weights{home: 72, login: 21, person: 6, addPerson: 1}},
	person:    {"Person", 500 * time.Millisecond, 2.65, weights{home: 52, login: 6, event: 31, person: 11}},
	addPerson: {"AddPerson", 500 * time.Millisecond, 0.86, weights{person: 100}},
	addEvent:  {"AddEvent", 500 * time.Millisecond, 2.04, weights{event: 100}},
}

// perSecond returns how often a number of users do an operation.
func perSecond(op driver.Op, users int) float64 {
	return operations[op].share / 100 * float64(users) / meanCycle.Seconds()
}

// Rules returns the rules that the site must meet with the given number of users.
func Rules(users int, timeout time.Duration) record.Rules {
	rules := record.Rules{Timeout: timeout}
	for i, op := range operations {
		rules.Operations = append(rules.Operations, record.OperationRule{
			Name: op.name, Class: record.Foreground,
			Limits: []record.Limit{{Percentile: 90, Within: op.limit}},
			Share:  op.share / 100, Tolerance: workload.Tolerance(op.share / 100),
			Expected: perSecond(driver.Op(i), users),
		})
	}
	return rules
}

// Uploads returns how many photographs a number of users can be expected to send in some time.
func Uploads(users int, during time.Duration) int {
	return int((perSecond(addPerson, users) + perSecond(addEvent, users)) * during.Seconds())
}
