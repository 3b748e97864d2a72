package power

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
)

// onVSphere opens a meter of a host that has a sample every 20 s, 3 s late. The samples are 900 W until 40 s from now, and then 300 W.
func onVSphere(t *testing.T, keys string, fails func(since time.Duration) bool) (bench, error) {
	settings, err := decode("power: {meters: [{kind: vsphere, host: a" + keys + "}]}")
	if err != nil {
		t.Fatal(err)
	}
	began, drift := time.Now(), time.Duration(0)
	settings.Meters[0].History = func(_ context.Context, _ string, after time.Time) (samples []record.PowerSample, _ error) {
		if fails(time.Since(began)) {
			return nil, errors.New("vCenter is away")
		}
		drift += time.Millisecond // of the clocks' offset
		for at := -time.Minute; time.Since(began) >= at+3*time.Second; at += 20 * time.Second {
			sample := record.PowerSample{End: began.Add(at + drift), Length: 20 * time.Second, Watts: 300}
			if at <= 40*time.Second {
				sample.Watts = 900
			}
			if sample.End.After(after) {
				samples = append(samples, sample)
			}
		}
		return samples, nil
	}
	bank, _, err := Open(t.Context(), settings.Meters, nil)
	return bench{Bank: bank, t: t}, err
}

func TestVSphere(t *testing.T) {
	never := func(time.Duration) bool { return false }
	for name, c := range map[string]struct {
		window time.Duration
		fails  func(time.Duration) bool
		absent string
	}{
		"a sample that began before the window does not count": {window: time.Minute, fails: never},
		"an outage loses nothing":                              {window: 5 * time.Minute, fails: func(at time.Duration) bool { return at > time.Second && at < 200*time.Second }},
		"an outage at the end":                                 {5 * time.Minute, func(at time.Duration) bool { return at > 200*time.Second }, "vCenter is away"},
		"a short window":                                       {20 * time.Second, never, "too few readings"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, err := onVSphere(t, "", c.fails)
				if err != nil {
					t.Fatal(err)
				}
				if draw := b.step(25*time.Second, c.window); c.absent == "" {
					wantWatts(t, draw, 300)
				} else {
					wantAbsent(t, draw, c.absent)
				}
			})
		})
	}
	if _, err := onVSphere(t, ", every: 5s", never); err == nil || !strings.Contains(err.Error(), "samples are of 20s") {
		t.Errorf("a wrong interval gave %v", err)
	}
}
