package iofilter

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"tilemark/internal/node"
)

const (
	defaultLatency  = 5 * time.Millisecond
	defaultParallel = 8
)

// Delay is a model of one slow device, under all disks of its chain. It has Parallel servers, which take requests
// in order of arrival. A request, or a flush, occupies one for Latency plus its size over Bandwidth.
type Delay struct {
	Latency  time.Duration `study:"latency,min=100us,max=10s"`
	Parallel int           `study:"parallel,min=1,max=1024"`
	// Bandwidth is each server's bytes a second. Without it, size costs nothing.
	Bandwidth node.Bytes `study:"bandwidth,min=1MB"`

	mu sync.Mutex
	// free holds when each server will have done its work, earliest first.
	free []time.Time
}

func (d *Delay) String() string {
	model := fmt.Sprintf("%v a request, %d at once", d.Latency, d.Parallel)
	if d.Bandwidth > 0 {
		model += fmt.Sprintf(", each at %v/s", d.Bandwidth)
	}
	return model
}

// Attach implements Settings.
func (d *Delay) Attach(_ Disk, next Filter) (Filter, error) { return delayed{next, d}, nil }

// reserve returns when the model finishes a request. A timer that fires late delays only its own request.
func (d *Delay) reserve(size int) time.Time {
	service := d.Latency
	if d.Bandwidth > 0 {
		service += time.Duration(size) * time.Second / time.Duration(d.Bandwidth)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	start := time.Now()
	if len(d.free) == d.Parallel {
		if d.free[0].After(start) {
			start = d.free[0]
		}
		d.free = slices.Delete(d.free, 0, 1)
	}
	done := start.Add(service)
	at, _ := slices.BinarySearchFunc(d.free, done, time.Time.Compare)
	d.free = slices.Insert(d.free, at, done)
	return done
}

// delayed makes each request take the model's time, or the real work's time if that is longer.
type delayed struct {
	Filter
	model *Delay
}

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }

func (d delayed) Read(p []byte, offset int64) error {
	defer sleepUntil(d.model.reserve(len(p)))
	return d.Filter.Read(p, offset)
}

func (d delayed) Write(p []byte, offset int64) error {
	defer sleepUntil(d.model.reserve(len(p)))
	return d.Filter.Write(p, offset)
}

func (d delayed) Flush() error {
	defer sleepUntil(d.model.reserve(0))
	return d.Filter.Flush()
}
