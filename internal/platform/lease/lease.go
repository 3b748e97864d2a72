// Package lease says which runs are live. A run's controller holds a lease and renews it, and `tilemark clean` removes
// only what belongs to runs whose leases have ended. Each platform stores the lease in its own way.
package lease

import (
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// NamePrefix starts the name of all that a run makes.
const NamePrefix = "tilemark-"

// Name returns the name of the object that stores a run's lease. The names of the run's other objects start with it.
func Name(run node.RunID) string { return NamePrefix + string(run) }

// Term is a lease as it is stored on a host. Later releases read it there, so its XML and JSON forms must not change.
type Term struct {
	// Until is when the lease ends, in Unix seconds.
	Until  int64  `xml:"until,attr,omitempty" json:"until,omitempty"`
	Holder Holder `xml:"holder" json:"holder,omitzero"`
}

// Renew returns a term that this process holds from now on.
func Renew() Term { return RenewedAt(time.Now(), ThisProcess()) }

// RenewedAt returns the term of a lease that was last renewed at some moment.
func RenewedAt(moment time.Time, holder Holder) Term {
	return Term{Until: moment.Add(platform.LeaseTerm).Unix(), Holder: holder}
}

// Live reports whether the term has yet to end, and its holder may still be running.
func (t Term) Live(now time.Time) bool { return now.Unix() < t.Until && !t.Holder.gone() }
