package qos

import (
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// backlogSeconds is the backlog, in seconds of arrivals, that a window may end with however it grew.
const backlogSeconds = 0.25

// allowedGrowth returns by what fraction of a slice's operations the backlog may grow in a typical slice.
func allowedGrowth(profile record.Profile) float64 {
	if profile == record.Standard {
		return 0.005
	}
	return 0.01
}

// backlog is the fourth rule: no queue is building. A short window above
// capacity can keep its limits while one does.
func (c *check) backlog() {
	counts := c.records.Backlog
	if float64(counts[record.Slices]) > backlogSeconds*c.queueing()/c.window.Seconds() {
		c.growth(counts[:])
	}
}

// legBacklog is the same rule for a leg of a path. A leg's operations start from none under way,
// and fill up for as long as one takes, so only its second half can show a queue.
func (c *check) legBacklog() {
	for _, op := range c.rules.Operations {
		quick, _ := c.records.Tallies.Of(op.Name).Distribution().At(10)
		if op.Class.Queues() && quick > c.window/2 {
			return // they are still filling up
		}
	}
	counts := c.records.Backlog[record.Slices/2:]
	first, last := float64(counts[0]), float64(counts[len(counts)-1])
	// Two counts of what is under way differ by chance, by about the root of their sum.
	if chance := 3 * math.Sqrt(2*first); last-first > max(chance, backlogSeconds*c.queueing()/c.window.Seconds()) {
		c.growth(counts)
	}
}

// queueing counts the operations that are backlog while they are unfinished.
func (c *check) queueing() (due float64) {
	for _, op := range c.operations {
		if op.Class.Queues() {
			due += float64(op.Due)
		}
	}
	return due
}

// growth misses if the backlog grew too much in a typical one of the slices that some counts enclose.
func (c *check) growth(counts []int64) {
	growth := make([]int64, len(counts)-1)
	for i := range growth {
		growth[i] = counts[i+1] - counts[i]
	}
	slices.Sort(growth)
	median := float64(growth[(len(growth)-1)/2]+growth[len(growth)/2]) / 2
	due := c.queueing()
	allowed := allowedGrowth(c.plan.Profile) * due / record.Slices
	if due == 0 || median <= allowed {
		return
	}
	m := miss{rule: record.BacklogRule, excess: median / allowed}
	m.narrow = m.excess <= 3
	if nearest, _, ok := record.Nearest(c.operations); ok {
		m.operation = nearest.Name
	}
	c.miss(m, "A backlog was building: in a typical tenth of the window the operations due but unfinished "+
		"grew by %s of the arrivals, and they ended at %s.", percent(median*record.Slices/due), humanize.Comma(counts[len(counts)-1]))
}

// queue is the same rule for a queue behind the acknowledgement, which no user waits for.
func (c *check) queue(wait time.Duration) {
	if c.rules.QueueLimit == 0 || wait <= c.rules.QueueLimit {
		return
	}
	m := miss{rule: record.BacklogRule, excess: float64(wait) / float64(c.rules.QueueLimit)}
	m.narrow = m.excess <= narrowly
	c.miss(m, "A backlog was building in the application: work that it had acknowledged waited %v at p95, and may wait %v.", wait.Round(time.Millisecond), c.rules.QueueLimit)
}
