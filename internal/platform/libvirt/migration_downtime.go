package libvirt

import (
	"encoding/xml"
	"time"
)

// downtimeOf reads how long a guest was paused from the cookie with which the target ends a migration.
// It returns nil if that cannot be known.
//
// libvirt's downtime is the target's time of day at the resume, less the source's at the pause. Its delta is the same
// for the message between them, so their difference is free of both clocks. The job statistics offer that as
// downtime_net, but only where the target's clock is not behind, and never after post-copy.
func downtimeOf(cookie []byte) *time.Duration {
	var parsed struct {
		// Stopped is 0 if the target took the pause to lie in the future, and then left Downtime as the source gave it.
		Stopped  uint64 `xml:"statistics>stopped"`
		Delta    *int64 `xml:"statistics>delta"`
		Downtime *int64 `xml:"statistics>downtime"`
	}
	err := xml.Unmarshal(cookie, &parsed)
	if err != nil || parsed.Stopped == 0 || parsed.Delta == nil || parsed.Downtime == nil {
		return nil
	}
	if *parsed.Downtime <= *parsed.Delta {
		return nil // a clock was set meanwhile
	}
	return new(time.Duration(*parsed.Downtime-*parsed.Delta) * time.Millisecond)
}
