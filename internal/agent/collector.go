package agent

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// While garbage is being collected, every goroutine that allocates must first do
// some of the work. With thousands of users on one CPU, that makes them hundreds
// of milliseconds late. So a driver collects just before each step, then seldom,
// and with a thread to spare.

// collectNow collects, and returns to the system what a heavier step had taken.
func collectNow() { debug.FreeOSMemory() }

// collectSeldom collects whenever the heap has tripled. It never returns.
func collectSeldom() {
	const (
		runtimesOwn = 1000 // per cent of growth at which the runtime would collect
		least       = 8 << 20
	)
	debug.SetGCPercent(runtimesOwn)
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(50 * time.Millisecond) {
		metrics.Read(heap)
		if live, allocated := heap[0].Value.Uint64(), heap[1].Value.Uint64(); allocated > 3*live+least {
			runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
			runtime.GC()
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}
