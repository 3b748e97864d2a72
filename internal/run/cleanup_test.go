package run_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"tilemark/internal/host/machine"
	"tilemark/internal/platform/fake"
)

// A BMC can take seconds to answer, and a second interrupt quits at once.
func TestPowerSettingsAreRestoredBeforeTheMetersAreLoggedOutOf(t *testing.T) {
	var restored, loggedOutAfterwards atomic.Bool
	bmc := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPost:
			w.Header().Set("X-Auth-Token", "token")
			w.Header().Set("Location", "/session")
		case http.MethodDelete:
			loggedOutAfterwards.Store(restored.Load())
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer bmc.Close()
	b := newBench(t, &fake.Platform{Tunable: true}, "store", "load={users: 1}", "platform.tuning={governor: powersave}",
		fmt.Sprintf("power={meters: [{kind: redfish, host: host-a, url: %q, user: someone, password: anything}]}", bmc.URL))
	b.platform.Before = func(call string) error {
		if call == fmt.Sprint("tune host-a: ", machine.Restore) {
			restored.Store(true)
		} else if strings.HasPrefix(call, "lease") {
			return errInjected
		}
		return nil
	}
	if _, err := b.run(t.Context()); !errors.Is(err, errInjected) || !loggedOutAfterwards.Load() {
		t.Errorf("it ended with %v, after\n%s", err, describeCalls(b.platform.Log()))
	}
}
