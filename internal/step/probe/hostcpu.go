package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/deploy"
	"tilemark/internal/step"
)

// HostCPU measures the mean number of CPUs that the hosts of a job's nodes keep busy in its window, each host
// counted once. It gives nothing if the job has no window, or if any host could not be read.
type HostCPU struct{}

// Start implements step.Probe.
func (HostCPU) Start(ctx context.Context, w *step.Window) func() error {
	var reading sync.WaitGroup
	if w.Plan().JobInTurns() {
		var first map[string]hostReading
		w.OnMark(func(ctx context.Context, mark agent.Mark) {
			last, err := readHosts(ctx, w.Workers, time.Now())
			if err != nil {
				last = nil
			}
			if mark.Ended == agent.Own {
				w.HostCPUs = cpusBetween(first, last)
			}
			first = last
		})
	} else if timing := w.Plan().Timing; timing.Measure > 0 {
		reading.Go(func() { w.HostCPUs = hostCPUs(ctx, w.Workers, w.Opens(), w.Opens().Add(timing.Measure)) })
	}
	return waitFor(&reading)
}

func hostCPUs(ctx context.Context, members []*deploy.Member, opens, closes time.Time) *float64 {
	first, err := readHosts(ctx, members, opens)
	if err != nil {
		return nil
	}
	last, err := readHosts(ctx, members, closes)
	if err != nil {
		return nil
	}
	return cpusBetween(first, last)
}

func cpusBetween(first, last map[string]hostReading) *float64 {
	if len(first) == 0 {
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
func readHosts(ctx context.Context, members []*deploy.Member, at time.Time) (map[string]hostReading, error) {
	select {
	case <-time.After(time.Until(at)):
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(ctx, deploy.SampleTimeout)
	defer cancel()
	var mu sync.Mutex
	readings := map[string]hostReading{}
	return readings, deploy.InParallel(ctx, members, func(ctx context.Context, _ int, m *deploy.Member) error {
		host, busy, err := hostBusy(ctx, m)
		mu.Lock()
		defer mu.Unlock()
		readings[host] = hostReading{time.Now(), busy}
		return err
	})
}

// hostBusy names a host by its kernel, or for a guest as its platform does.
func hostBusy(ctx context.Context, m *deploy.Member) (host string, busy time.Duration, err error) {
	if m.IsGuest() {
		host = m.Host()
		busy, err = m.Capabilities.Guest.HostBusy(ctx, host)
		return host, busy, err
	}
	sample, err := m.Agent.Sample(ctx)
	if err != nil || sample.Busy == nil || sample.Boot == "" {
		return "", 0, errors.Join(err, errUnreadable)
	}
	return sample.Boot, *sample.Busy, nil
}
