package probe

import (
	"context"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/record"
)

// cpuUse is the CPU time that a process used within some time.
type cpuUse struct{ used, within time.Duration }

func (u cpuUse) cpus() float64 { return u.used.Seconds() / u.within.Seconds() }

// serviceOutOfTurn samples the processes of the user's own service at the edges of a step's short turns, until its
// window or ctx ends. It returns record.Account.ServiceOutOfTurn.
func serviceOutOfTurn(
	ctx context.Context, turns *record.Interleaving, timing record.Timing, start time.Time,
	cpuTimes func() map[int]time.Duration,
) *float64 {
	own, out := map[int]cpuUse{}, map[int]cpuUse{}
	var last map[int]time.Duration
	var lastAt time.Duration
	for {
		due, stretch := agent.NextSample(turns, time.Since(start))
		if due > turns.WallAtStep(timing.Total()) {
			return outOfTurnShare(own, out, turns.Of-1)
		}
		select {
		case <-time.After(time.Until(start.Add(due))):
		case <-ctx.Done():
			return outOfTurnShare(own, out, turns.Of-1)
		}
		times, at := cpuTimes(), time.Since(start)
		// A sample that is late has some of the next stretch.
		punctual := at-due < turns.LeadIn()/2
		sums := map[agent.Stretch]map[int]cpuUse{agent.Own: own, agent.OutOfTurn: out}[stretch]
		if sums != nil && punctual {
			for pid, before := range last {
				if now := times[pid]; now >= before {
					sums[pid] = cpuUse{sums[pid].used + now - before, sums[pid].within + at - lastAt}
				}
			}
		}
		last, lastAt = times, at
	}
}

// outOfTurnShare counts the processes that work mostly in the variant's own turns. The rest serve other variants too,
// or only those. It returns nil if there is none.
func outOfTurnShare(own, out map[int]cpuUse, others int) *float64 {
	const mostly = 2
	var inTurn, outOfTurn float64
	for pid, use := range own {
		if out[pid].within > 0 && use.cpus() > mostly*out[pid].cpus() {
			inTurn += use.cpus()
			outOfTurn += out[pid].cpus()
		}
	}
	if inTurn == 0 {
		return nil
	}
	return new(record.Round(float64(others) * outOfTurn / max(1, inTurn)))
}
