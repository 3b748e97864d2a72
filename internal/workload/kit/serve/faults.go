package serve

import (
	"sync/atomic"

	"tilemark/internal/workload"
)

// Faults reports the errors that are an application's own.
type Faults struct {
	site  workload.Site
	count atomic.Int64
}

// NewFaults returns the reporter of a site's faults.
func NewFaults(site workload.Site) *Faults { return &Faults{site: site} }

// Report passes on every error, but logs only the first ten, and then one each time that their number doubles.
func (f *Faults) Report(during string, err error) {
	if n := f.count.Add(1); f.site.Log != nil && (n <= 10 || n&(n-1) == 0) {
		f.site.Log.Error("internal error", "during", during, "error", err, "count", n)
	}
	if f.site.Fault != nil {
		f.site.Fault(err)
	}
}
