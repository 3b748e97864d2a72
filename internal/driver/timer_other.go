//go:build !linux

package driver

// newPreciseTimer returns nil. On macOS, Go's poller takes its timeout in nanoseconds, so Go's own timers serve.
func newPreciseTimer() preciseTimer { return nil }
