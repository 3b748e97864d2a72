package record

import "time"

// InfraKind is a kind of infrastructure operation.
type InfraKind string

// The kinds.
const (
	LiveMigration          InfraKind = "live-migration"
	StorageMigration       InfraKind = "storage-migration"
	SharedNothingMigration InfraKind = "shared-nothing-migration"
	// Clone is to clone a node, boot it, serve from it and destroy it.
	Clone InfraKind = "clone"
)

// InfraKinds lists the four that a full score needs.
var InfraKinds = []InfraKind{LiveMigration, StorageMigration, SharedNothingMigration, Clone}

// InfraPlan is the infrastructure operations that run beside a step's tiles.
type InfraPlan struct {
	Kinds []InfraKind `json:"kinds"`
	// Lanes is the number for each kind. Each does its operation, pauses, and does it again.
	Lanes int           `json:"lanes"`
	Pause time.Duration `json:"pause_ns"`
	// Deadline is how long an operation may take.
	Deadline time.Duration `json:"deadline_ns"`
}

// Location is where a node is.
type Location struct {
	Host      string `json:"host"`
	Datastore string `json:"datastore,omitempty"`
	Disk      string `json:"disk,omitempty"`
}

// InfraOperation is one attempt at an infrastructure operation.
type InfraOperation struct {
	Kind InfraKind `json:"kind"`
	// Lane counts from 1 within the kind.
	Lane int      `json:"lane"`
	Node string   `json:"node"`
	From Location `json:"from,omitzero"`
	To   Location `json:"to,omitzero"`
	// At is the seconds from the start of the ramp to the operation's, and Seconds its duration.
	At       float64 `json:"at"`
	Seconds  float64 `json:"seconds"`
	Downtime *Millis `json:"downtime_ms,omitempty"`
	// Failure says why the operation had no verified effect.
	Failure string `json:"failure,omitempty"`
	// Late is true if it ended after the window. Part of it then met no load, so it may have been too quick.
	Late bool `json:"late,omitempty"`
}

// InfraTimes sums up the operations of one kind that count.
type InfraTimes struct {
	// Done is their number, and Lanes that of the lanes with one that ended in the window.
	Done, Lanes int
	Mean        time.Duration
	// Downtime is the longest, where the platform gave any.
	Downtime *Millis
}

// TimesOf returns the zero InfraTimes for a kind without operations that ended in the window. One that ended
// after it counts only if it was slower than their mean, since the slowest are the likeliest to be late.
func TimesOf(kind InfraKind, operations []InfraOperation) InfraTimes {
	timely := timesOf(kind, operations, func(op InfraOperation) bool { return !op.Late })
	if timely.Done == 0 {
		return timely
	}
	all := timesOf(kind, operations, func(op InfraOperation) bool {
		return !op.Late || op.Seconds > timely.Mean.Seconds()
	})
	all.Lanes = timely.Lanes
	return all
}

func timesOf(kind InfraKind, operations []InfraOperation, counts func(InfraOperation) bool) (t InfraTimes) {
	var seconds float64
	lanes := map[int]bool{}
	for _, op := range operations {
		if op.Kind != kind || op.Failure != "" || !counts(op) {
			continue
		}
		lanes[op.Lane] = true
		seconds += op.Seconds
		t.Done++
		t.Lanes = len(lanes)
		t.Mean = time.Duration(seconds / float64(t.Done) * float64(time.Second))
		if op.Downtime != nil && (t.Downtime == nil || *op.Downtime > *t.Downtime) {
			t.Downtime = op.Downtime
		}
	}
	return t
}

// Move is a migration that the platform made of its own accord.
type Move struct {
	Node string   `json:"node"`
	From Location `json:"from"`
	To   Location `json:"to"`
	// Ended is in seconds from the start of the ramp.
	Ended float64 `json:"ended"`
}
