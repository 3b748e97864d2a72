package harness

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFailoverIsStampedWhenTheNodeIsDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		victim, n := fakeMember(t, "app-2", fakeAgent{})
		c := &changer{deployment: fakeDeployment(t, victim), ramp: time.Now()}
		var destroyed time.Duration
		n.inspecting = 4 * time.Second
		n.remove = func() { destroyed = time.Since(c.ramp) }
		must(t, c.fail(t.Context(), victim))
		if len(c.events) != 1 || c.events[0].At != destroyed.Seconds() || string(c.logs["app-2"]) != "its log" {
			t.Errorf("it was destroyed at %v, with the events %+v and the logs %q", destroyed, c.events, c.logs)
		}
	})
}
