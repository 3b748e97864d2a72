package probe

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// pollHost asks a platform for the one thing that it tells of a host on which we have no agent. Any of the run's guests
// will do to ask through, wherever it runs. It takes a reading whenever wait returns true, and ends when that returns
// false.
func pollHost(
	ctx context.Context, guest platform.Guest, host record.Host, ramp time.Time,
	wait func(time.Duration) bool, keep func(record.Counters),
) {
	var last hostReading
	for pause := time.Until(ramp); wait(pause); pause = time.Second - time.Since(ramp)%time.Second {
		asking, cancel := context.WithTimeout(ctx, deploy.SampleTimeout)
		busy, err := guest.HostBusy(asking, host.Name)
		cancel()
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		if err != nil {
			continue
		}
		now := hostReading{time.Now(), busy}
		if seconds := now.at.Sub(last.at).Seconds(); !last.at.IsZero() && busy >= last.busy {
			values := map[record.Counter]float64{record.BusyCPUs: record.Round((busy - last.busy).Seconds() / seconds)}
			if host.CPUs > 0 {
				values[record.AllCPUs] = float64(host.CPUs)
			}
			ended := float64(now.at.Sub(ramp).Milliseconds()) / 1000
			keep(record.Counters{
				Kind: record.OfHost, Name: host.Name, Ended: ended, Seconds: record.Round(seconds), Values: values,
			})
		}
		last = now
	}
}
