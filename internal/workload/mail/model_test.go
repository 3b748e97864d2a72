package mail_test

import (
	"context"
	"math"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/mail"
	"tilemark/internal/workload/mail/wire"
)

const ramp = 2 * time.Second

// rehearsal is what 1,000 users set out to do. No server answers them, which must not change it.
type rehearsal struct {
	mu      sync.Mutex
	sends   []time.Duration
	tallies record.Tallies
}

func (r *rehearsal) Second(s record.Second)    { r.tallies.Add(s.Measured...) }
func (r *rehearsal) Acknowledged(record.Write) {}

func rehearse(t *testing.T, step, drivers int, window time.Duration) *rehearsal {
	r := &rehearsal{}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		target := workload.Target{
			Endpoints: []workload.Endpoint{{Service: wire.SMTP, Address: "smtp"}, {Service: wire.IMAP, Address: "imap"}},
			Dial: func(_ context.Context, address string) (net.Conn, error) {
				r.mu.Lock()
				defer r.mu.Unlock()
				if address == "smtp" {
					r.sends = append(r.sends, time.Since(start))
				}
				return nil, &net.OpError{Op: "dial", Err: net.ErrClosed}
			},
		}
		settings, load := &mail.Settings{}, record.Load{Users: 1000}
		timing := record.Timing{Ramp: ramp, Measure: window}
		w := driver.NewSimulatedWindow(timing, nil)
		for n := range drivers {
			population, err := settings.Populate(target)
			if err != nil {
				t.Fatal(err)
			}
			w.Add(driver.Plan{
				Step: step, Seed: 1, Load: load, Timing: timing, Rules: settings.Rules(load), Share: driver.Share{Index: n, Of: drivers},
			}, population, r)
		}
		w.Run(t.Context(), start)
	})
	r.sends = slices.DeleteFunc(r.sends, func(at time.Duration) bool { return at < ramp || at >= ramp+window })
	return r
}

func TestAThousandUsersMakeThePublishedLoad(t *testing.T) {
	const window = 7 * time.Minute
	r := rehearse(t, 1, 3, window)
	const interval = time.Minute / 325
	for i, at := range r.sends[1:] {
		if gap := at - r.sends[i]; (gap - interval).Abs() > time.Microsecond {
			t.Fatalf("the send at %v came %v after the one before; want %v", at, gap, interval)
		}
	}
	// The weights are written out here, so that the rules cannot drift with the model.
	published := map[string]float64{"Send": 14.18, "CheckInbox": 12, "Read": 81.3, "Move": 16.3, "Delete": 32.5}
	for _, rule := range (&mail.Settings{}).Rules(record.Load{Users: 1000}).Operations {
		want, got := 325*window.Minutes()*published[rule.Name]/14.18, float64(r.tallies.Of(rule.Name).Due())
		allowed, limits := 3*math.Sqrt(want), []record.Limit(nil)
		if rule.Name == "Send" {
			allowed, limits = 1, []record.Limit{{Percentile: 95, Within: 500 * time.Millisecond}}
		}
		if math.Abs(got-want) > allowed {
			t.Errorf("%s was due %v times; want %.0f", rule.Name, got, want)
		}
		if math.Abs(rule.Expected*window.Seconds()-want) > 0.01 || math.Abs(rule.Share-published[rule.Name]/156.28) > 1e-9 ||
			!slices.Equal(rule.Limits, limits) {
			t.Errorf("the rule is %+v", rule)
		}
	}
}

func TestChoicesDependOnTheStepButNotOnTheDrivers(t *testing.T) {
	const window = 20 * time.Second
	alone, shared, later := rehearse(t, 1, 1, window), rehearse(t, 1, 7, window), rehearse(t, 2, 1, window)
	if !slices.Equal(alone.sends, shared.sends) || slices.Equal(alone.sends, later.sends) {
		t.Errorf("one driver sends at %v, seven at %v, and one in the next step at %v", alone.sends[:3], shared.sends[:3], later.sends[:3])
	}
	for _, tally := range alone.tallies {
		if other := shared.tallies.Of(tally.Operation); other.Due() != tally.Due() {
			t.Errorf("%s: %d by one driver, and %d by seven", tally.Operation, tally.Due(), other.Due())
		}
	}
}
