package harness

import (
	"context"
	"errors"
	"sync"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// hostCPUs returns the mean number of CPUs that the members' hosts keep busy in a window, each
// host counted once. It is nil if there is no window, or if any host could not be read.
func hostCPUs(ctx context.Context, members []*member, start time.Time, timing record.Timing) *float64 {
	if timing.Measure == 0 {
		return nil
	}
	first, err := readHosts(ctx, members, start.Add(timing.Lead()))
	if err != nil {
		return nil
	}
	last, err := readHosts(ctx, members, start.Add(timing.Total()))
	if err != nil {
		return nil
	}
	var cpus float64
	for host, from := range first {
		to := last[host]
		if !to.at.After(from.at) || to.busy <= from.busy {
			return nil
		}
		cpus += float64(to.busy-from.busy) / float64(to.at.Sub(from.at))
	}
	return &cpus
}

type hostReading struct {
	at   time.Time
	busy time.Duration
}

var errUnreadable = errors.New("the host's counters cannot be read")

// readHosts waits for a moment, and then reads each host.
func readHosts(ctx context.Context, members []*member, at time.Time) (map[string]hostReading, error) {
	select {
	case <-time.After(time.Until(at)):
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	var mu sync.Mutex
	readings := map[string]hostReading{}
	return readings, together(ctx, members, func(ctx context.Context, _ int, m *member) error {
		host, busy, err := m.hostBusy(ctx)
		mu.Lock()
		defer mu.Unlock()
		readings[host] = hostReading{time.Now(), busy}
		return err
	})
}

// hostBusy names a host by its kernel, or for a guest as its platform does.
func (m *member) hostBusy(ctx context.Context) (host string, busy time.Duration, err error) {
	if guest, ok := m.node.(platform.Guest); ok {
		host = m.node.Describe().Host
		busy, err = guest.HostBusy(ctx, host)
		return host, busy, err
	}
	sample, err := m.agent.Sample(ctx)
	if err != nil || sample.Busy == nil || sample.Boot == "" {
		return "", 0, errors.Join(err, errUnreadable)
	}
	return sample.Boot, *sample.Busy, nil
}
