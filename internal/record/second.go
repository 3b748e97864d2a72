package record

import "slices"

// FailureClass is the way in which an operation failed.
type FailureClass string

// The classes of failure.
const (
	Refused    FailureClass = "refused"   // no connection could be made
	Reset      FailureClass = "reset"     // the connection broke, or the reply was not well formed
	TimedOut   FailureClass = "timeout"   // no complete reply in time
	Unstarted  FailureClass = "unstarted" // its timeout passed while it waited its turn
	BadTLS     FailureClass = "tls"
	BadStatus  FailureClass = "status"
	BadContent FailureClass = "content"
	// Shortage is the driver running out of descriptors, ports or memory. It
	// says nothing about the target, and makes the step invalid.
	Shortage FailureClass = "driver"
)

// Failure counts one class of failure and keeps one example of it.
type Failure struct {
	Class   FailureClass `json:"class"`
	Count   int64        `json:"count"`
	Example string       `json:"example"`
}

// Tally is the outcomes of one operation over some time.
type Tally struct {
	Operation string `json:"operation"`
	// Latency holds the successes.
	Latency Histogram `json:"latency,omitempty"`
	// Waited holds the time that timed-out and unstarted operations waited.
	// Other failures have no latency: a quick error must not flatter a percentile.
	Waited   Histogram `json:"waited,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// OK returns the number of successes.
func (t Tally) OK() int64 { return t.Latency.Count() }

// Failed returns the number of failures.
func (t Tally) Failed() (n int64) {
	for _, f := range t.Failures {
		n += f.Count
	}
	return n
}

// Due returns the number of operations, however they ended.
func (t Tally) Due() int64 { return t.OK() + t.Failed() }

// Distribution returns the histogram from which percentiles are read.
func (t Tally) Distribution() Histogram { return t.Latency.Merge(t.Waited) }

// Add merges another tally of the same operation into t, whose histograms it changes in place.
func (t *Tally) Add(other Tally) {
	t.Latency.add(other.Latency)
	t.Waited.add(other.Waited)
	for _, f := range other.Failures {
		if i := slices.IndexFunc(t.Failures, func(g Failure) bool { return g.Class == f.Class }); i >= 0 {
			t.Failures[i].Count += f.Count
		} else {
			t.Failures = append(t.Failures, f)
		}
	}
}

// Tallies holds at most one tally for each operation.
type Tallies []Tally

// Of returns an operation's tally, which is empty if it never ran.
func (ts Tallies) Of(operation string) Tally {
	for _, t := range ts {
		if t.Operation == operation {
			return t
		}
	}
	return Tally{Operation: operation}
}

// Add merges other tallies into ts.
func (ts *Tallies) Add(others ...Tally) {
	for _, other := range others {
		i := slices.IndexFunc(*ts, func(t Tally) bool { return t.Operation == other.Operation })
		if i < 0 {
			i = len(*ts)
			*ts = append(*ts, Tally{Operation: other.Operation})
		}
		(*ts)[i].Add(other)
	}
}

// Slices is the number of parts into which a window is cut to see a backlog grow.
const Slices = 10

// Backlog counts the operations that were due but unfinished at the start of
// the window and at the end of each of its slices.
type Backlog [Slices + 1]int64

// Second is what one driver saw finish, of one instance, in one second of a step.
type Second struct {
	Instance string `json:"instance"`
	Driver   string `json:"driver"`
	// At counts seconds from the start of the ramp, the first being 0.
	At int `json:"at"`
	// Measured holds the operations that belong to the window, and Unmeasured
	// those that were due before or after it.
	Measured   Tallies `json:"measured,omitempty"`
	Unmeasured Tallies `json:"unmeasured,omitempty"`
	// Lag is how late the driver started measured operations that it was free to start.
	Lag Histogram `json:"lag,omitempty"`
	// Stall is how late the driver woke for a steady beat, in and around the window. It
	// shows a paused or starved driver even where no operation has a schedule.
	Stall Histogram `json:"stall,omitempty"`
	// Unready, in a step's first record, counts the users who could not be readied before the clock started.
	Unready int `json:"unready,omitempty"`
	// ConnectionWaits counts the times that a rate had to wait for a free connection.
	ConnectionWaits int `json:"connection_waits,omitempty"`
	// Finished counts the users who have come to the end of their measured passes.
	Finished int    `json:"finished,omitempty"`
	Gauges   Gauges `json:"gauges,omitempty"`
	// Files are on their way to the step's folder, and are not kept in the record.
	Files map[string][]byte `json:"files,omitempty"`
	// Backlog is what these operations add to the window's backlog.
	Backlog Backlog `json:"backlog,omitzero"`
	// Legs holds the measured operations of a path again, by the leg in which they were due.
	Legs []LegRecord `json:"legs,omitempty"`
	// Halves holds the measured operations of a step in short turns again, by when they were due.
	Halves []HalfTurn `json:"halves,omitempty"`
	// Offered counts, for such a step, the operations of the mix in its window, with those of lead-ins and lead-outs.
	Offered int64 `json:"offered,omitempty"`
}

// LegRecord is the part of a Second that belongs to one leg of a path.
type LegRecord struct {
	// Leg counts from 1.
	Leg      int     `json:"leg"`
	Measured Tallies `json:"measured"`
	// Backlog has the leg's own ten slices.
	Backlog Backlog `json:"backlog,omitzero"`
}

// Window is the sum of one instance's records over a step.
type Window struct {
	Tallies                            Tallies
	Lag, Stall                         Histogram
	Backlog                            Backlog
	Unready, ConnectionWaits, Finished int
	Offered                            int64
	Gauges                             Gauges
}

// Add merges a record's measured part into the window.
func (w *Window) Add(s Second) {
	w.Tallies.Add(s.Measured...)
	w.Unready += s.Unready
	w.ConnectionWaits += s.ConnectionWaits
	w.Finished += s.Finished
	w.Offered += s.Offered
	for name, sums := range s.Gauges {
		w.Gauges.Add(name, sums)
	}
	w.Lag.add(s.Lag)
	w.Stall.add(s.Stall)
	for i, n := range s.Backlog {
		w.Backlog[i] += n
	}
}

// Write is a change that an application acknowledged to a user, and that its
// audit must therefore find. The workload gives the fields their meaning.
type Write struct {
	Kind  string `json:"kind"`
	Key   int64  `json:"key"`
	Owner int64  `json:"owner"`
	Value int64  `json:"value"`
}
