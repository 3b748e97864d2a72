package power

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/study"
)

// History returns the samples that a platform has of a host's power, and that ended after a moment. They are in order.
type History func(ctx context.Context, host string, after time.Time) ([]record.PowerSample, error)

// OfPlatform reports whether the meter is the platform's own record of its hosts.
func (c Config) OfPlatform() bool { return c.Kind == vsphereKind }

func decodeVSphere(at study.Section, keys *common) opener {
	keys.Every = 20 * time.Second // the performance manager's real-time interval
	at.Decode(keys)
	if keys.Covers != record.CoversServer {
		at.Key("covers").Faultf("vSphere tells the power of whole hosts, so this meter covers %q", record.CoversServer)
	}
	return func(c Config, _ func(Config) (Files, error)) (instrument, error) {
		return &historyReader{history: c.History, host: c.Host, every: c.interval()}, nil
	}
}

// historyReader reads samples after the fact. Each is stamped with its end.
type historyReader struct {
	history History
	host    string
	every   time.Duration
}

func (h *historyReader) probe(ctx context.Context) error {
	samples, err := h.history(ctx, h.host, time.Now().Add(-max(3*h.every, time.Minute)))
	if err != nil {
		return err
	}
	if len(samples) == 0 {
		return errors.New("the host has no recent sample of its power")
	}
	latest := samples[len(samples)-1]
	if latest.Length != h.every {
		return permanentf(`the host's samples are of %v, so "every" must be that`, latest.Length)
	}
	return checkPlausible(latest.Watts)
}

func (h *historyReader) record(ctx context.Context, start time.Time, stopping <-chan struct{}) []record.Reading {
	var readings []record.Reading
	const pace = time.Minute // a host keeps an hour's samples
	have := start
	fetch := func() error {
		asking, cancel := withTimeout(ctx, openTimeout)
		defer cancel()
		samples, err := h.history(asking, h.host, have)
		for _, s := range samples {
			// The clocks' offset is measured anew each time, so the last sample can come again.
			if s.End.Sub(have) > s.Length/2 {
				have = s.End
				readings = append(readings, record.Reading{At: s.End.Sub(start).Seconds(), Watts: &s.Watts})
			}
		}
		return err
	}
	for pause(ctx, pace, stopping) {
		_ = fetch() // what did not come is asked for again
	}
	// The latest sample may not be there yet.
	stopped := time.Now()
	err := fetch()
	for have.Before(stopped.Add(-h.every)) && pause(ctx, time.Second, nil) {
		if again := fetch(); ctx.Err() == nil {
			err = again
		}
	}
	if err != nil {
		readings = append(readings, record.Reading{At: stopped.Sub(start).Seconds(), Failure: err.Error()})
	}
	return readings
}

func (h *historyReader) origin() origin { return origin{source: "power.power.average", place: h.host} }

func (h *historyReader) close(context.Context) error { return nil }
