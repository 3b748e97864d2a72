package qos

import (
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// backlogSeconds is the backlog, in seconds of arrivals, that is allowed at the end of a window, however fast it grew.
const backlogSeconds = 0.25

// allowedGrowth returns by what fraction of a slice's operations the backlog may grow in a typical slice.
func allowedGrowth(profile record.Profile) float64 {
	if profile == record.Standard {
		return 0.005
	}
	return 0.01
}

// backlog applies the fourth rule: no queue is building. A short window above
// capacity can meet its limits even though a queue is building.
func (c *check) backlog() {
	counts := c.records.Backlog
	if float64(counts[record.Slices]) > backlogSeconds*c.queueing()/c.window.Seconds() {
		c.growth(counts[:])
	}
}

// legBacklog applies the backlog rule to one leg of a path. A leg starts with no operations under way,
// and their number rises for as long as one operation takes, so only the leg's second half can show a queue.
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

// queueing counts the operations due in the window whose class counts as backlog while they are unfinished.
func (c *check) queueing() (due float64) {
	for _, op := range c.operations {
		if op.Class.Queues() {
			due += float64(op.Due)
		}
	}
	return due
}

// growth records a miss if the backlog grew too much in the median slice.
// counts holds the backlog at the slices' edges.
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
		"grew by %s of the arrivals, and they ended at %s.",
		percent(median*record.Slices/due), humanize.Comma(counts[len(counts)-1]))
}

// queue applies the backlog rule to work that the application queues after it has replied, which no user waits for.
func (c *check) queue(wait time.Duration) {
	if c.rules.QueueLimit == 0 || wait <= c.rules.QueueLimit {
		return
	}
	m := miss{rule: record.BacklogRule, excess: float64(wait) / float64(c.rules.QueueLimit)}
	m.narrow = m.excess <= narrowFactor
	c.miss(m, "A backlog was building in the application: "+
		"work that it had acknowledged waited %v at p95, and may wait %v.",
		wait.Round(time.Millisecond), c.rules.QueueLimit)
}
