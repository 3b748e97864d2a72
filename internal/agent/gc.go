package agent

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"tilemark/internal/node"
)

// collector decides when a driver collects its garbage.
//
// During a collection, every goroutine that allocates must first do some of the
// work. With thousands of users on one CPU, that makes them hundreds of milliseconds
// late. So a driver collects just before each step, then only when it has used
// the memory that was planned for its users, and with a thread to spare.
type collector struct{ planned atomic.Int64 }

// beforeStep collects, and returns to the system what a heavier step had taken.
func (c *collector) beforeStep(planned node.Bytes) {
	c.planned.Store(int64(planned))
	debug.FreeOSMemory()
}

// worthCollecting leaves a fifth of the planned memory for what the runtime needs beside objects and stacks.
// A driver that has outgrown its plan lets its heap double.
func worthCollecting(live, objects, stacks, planned node.Bytes) bool {
	return objects > 2*live+8*node.MiB && objects+stacks > planned*4/5
}

// watch collects whenever that is worth it. It never returns.
func (c *collector) watch() {
	const runtimesOwn = 2000 // per cent of growth at which the runtime would collect
	debug.SetGCPercent(runtimesOwn)
	heap := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}
	size := func(i int) node.Bytes { return node.Bytes(heap[i].Value.Uint64()) }
	for range time.Tick(100 * time.Millisecond) {
		metrics.Read(heap)
		if worthCollecting(size(0), size(1), size(2), node.Bytes(c.planned.Load())) {
			runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
			runtime.GC()
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}
