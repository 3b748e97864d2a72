package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// queues are those in which a message is still to be delivered.
var queues = []string{"incoming", "active", "deferred"}

func (e *PostfixServer) newQueue() error {
	owner, err := ownerNamed("postfix")
	if err = cmp.Or(err, os.RemoveAll(e.path("queue")), os.MkdirAll(e.path("queue/pid"), 0o755)); err != nil {
		return err
	}
	others := []string{"bounce", "corrupt", "data", "defer", "flush", "hold", "private", "public", "trace"}
	for _, name := range append(others, queues...) {
		if err := cmp.Or(e.mkdir("queue/"+name), owner.Chown(e.path("queue/"+name))); err != nil {
			return err
		}
	}
	return nil
}

// Queued counts the messages that are still to be delivered.
func (e *PostfixServer) Queued() (most int, err error) {
	// Count twice: a message that is being retried moves against this order, and could slip past one pass.
	for range 2 {
		count := 0
		countFile := func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				count++
			}
			return err
		}
		for _, queue := range queues {
			err = errors.Join(err, filepath.WalkDir(e.path("queue/"+queue), countFile))
		}
		most = max(most, count)
	}
	return most, err
}

// Waits is how long each delivery took from its message's arrival, in rising order.
type Waits []time.Duration

// At returns a percentile of the waits, or 0 if there are none.
func (w Waits) At(percent int) time.Duration {
	if len(w) == 0 {
		return 0
	}
	return w[(len(w)*percent+99)/100-1]
}

// Waits returns the waits of the deliveries since Start, or of the latest 60,000 or so.
func (e *PostfixServer) Waits() Waits { return waitsIn(e.output()) }

var delivered = regexp.MustCompile(`, delay=([0-9.]+), delays=[0-9./]+, dsn=[0-9.]+, status=sent`)

func waitsIn(log []byte) (waits Waits) {
	for _, match := range delivered.FindAllSubmatch(log, -1) {
		if wait, err := time.ParseDuration(string(match[1]) + "s"); err == nil {
			waits = append(waits, wait)
		}
	}
	slices.Sort(waits)
	return waits
}

// queueStatistics stands in for counters, of which Postfix has none.
func (e *PostfixServer) queueStatistics(context.Context) ([]byte, error) {
	queued, err := e.Queued()
	waits := e.Waits()
	return fmt.Appendf(nil, "queued\t%d\ndeliveries\t%d\nwait p50\t%v\nwait p95\t%v\nlongest wait\t%v\n",
		queued, len(waits), waits.At(50), waits.At(95), waits.At(100)), err
}
