package agent

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// collectEarly has a driver's garbage collected as often as usual, but long
// before the runtime thinks it urgent. Left alone, the runtime starts so late
// that every allocation must help, and users run hundreds of milliseconds late.
// It never returns.
func collectEarly() {
	const (
		runtimesOwn = 1000 // per cent of growth at which the runtime would collect
		least       = 8 << 20
	)
	debug.SetGCPercent(runtimesOwn)
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(50 * time.Millisecond) {
		metrics.Read(heap)
		if live, allocated := heap[0].Value.Uint64(), heap[1].Value.Uint64(); allocated > 2*live+least {
			runtime.GC()
		}
	}
}
