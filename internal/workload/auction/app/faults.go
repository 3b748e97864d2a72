package app

import (
	"log/slog"
	"sync/atomic"
)

// faults reports the errors that are the site's own.
type faults struct {
	log    *slog.Logger
	notify func(error)
	count  atomic.Int64
}

// report passes on every error, but logs only the first ten, and then one each time that their number doubles.
func (f *faults) report(during string, err error) {
	if n := f.count.Add(1); f.log != nil && (n <= 10 || n&(n-1) == 0) {
		f.log.Error("auction: internal error", "during", during, "error", err, "count", n)
	}
	if f.notify != nil {
		f.notify(err)
	}
}
