package qos

import (
	"math"

	"tilemark/internal/record"
)

// sure reports whether a share with this chance is surely wrong. The instances of a pool divide
// the significance level among them, so that a step with more instances is no likelier to fail.
func (c *check) sure(chance float64) bool { return chance < significance/float64(max(1, c.poolSize)) }

// mix is the third rule: no share is outside its tolerance with 99.9% confidence.
// Shares are taken among the foreground operations, so bursts of the others don't move them.
func (c *check) mix() {
	var due int64
	var shares float64
	for _, op := range c.rules.Operations {
		if op.Class == record.Foreground {
			due += c.records.Tallies.Of(op.Name).Due()
			shares += op.Share
		}
	}
	for _, op := range c.rules.Operations {
		if op.Class != record.Foreground || op.Tolerance == 0 || due == 0 {
			continue
		}
		count, share := c.records.Tallies.Of(op.Name).Due(), op.Share/shares
		tooHigh := chanceAbove(count, due, share*(1+op.Tolerance))
		tooLow := chanceBelow(count, due, share*(1-op.Tolerance))
		if c.sure(min(tooHigh, tooLow)) {
			got := float64(count) / float64(due)
			excess := math.Abs(got/share-1) / op.Tolerance
			c.miss(miss{rule: record.MixRule, operation: op.Name, excess: excess, narrow: true},
				"The mix is wrong: %s was %s of the users' own operations, and should be %s, give or take %s of that.",
				op.Name, percent(got), percent(share), percent(op.Tolerance))
		}
	}
}

// apart applies the rest of the third rule: outcomes of the class Apart, which earn no throughput, must stay rare.
func (c *check) apart() {
	var turns int64
	for _, op := range c.rules.Operations {
		if op.Class == record.Foreground || op.Class == record.Apart {
			turns += c.records.Tallies.Of(op.Name).Due()
		}
	}
	for _, op := range c.rules.Operations {
		count := c.records.Tallies.Of(op.Name).Due()
		if op.Class == record.Apart && c.sure(chanceAbove(count, turns, op.Share)) {
			got := float64(count) / float64(turns)
			c.miss(miss{rule: record.MixRule, operation: op.Name, excess: got / op.Share, narrow: true},
				"The mix is wrong: %s was %s of the users' own operations, and must stay under %s.",
				op.Name, percent(got), percent(op.Share))
		}
	}
}
