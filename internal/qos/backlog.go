package qos

import (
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
	var due float64
	for _, op := range c.operations {
		if op.Class.Queues() {
			due += float64(op.Due)
		}
	}
	counts := c.records.Backlog
	growth := make([]int64, record.Slices)
	for i := range growth {
		growth[i] = counts[i+1] - counts[i]
	}
	slices.Sort(growth)
	median := float64(growth[record.Slices/2-1]+growth[record.Slices/2]) / 2
	allowed := allowedGrowth(c.plan.Profile) * due / record.Slices
	last := counts[record.Slices]
	if due == 0 || median <= allowed || float64(last) <= backlogSeconds*due/c.window.Seconds() {
		return
	}
	m := miss{rule: record.BacklogRule, excess: median / allowed}
	m.narrow = m.excess <= 3
	if nearest, _, ok := record.Nearest(c.operations); ok {
		m.operation = nearest.Name
	}
	c.miss(m, "A backlog was building: in a typical tenth of the window the operations due but unfinished grew by %s of the arrivals, and they ended at %s.",
		percent(median*record.Slices/due), humanize.Comma(last))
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
