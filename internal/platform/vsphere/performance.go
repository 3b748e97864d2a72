package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/record"
)

// counter is one of the performance manager's, as GROUP.NAME.ROLLUP.
type counter string

const (
	hostWatts counter = "power.power.average"
	// hostBusy is in hundredths of a percent of all logical CPUs.
	hostBusy counter = "cpu.utilization.average"
	// readyMillis is summed over the interval, and over a VM's CPUs.
	readyMillis counter = "cpu.ready.summation"
	// Requests are for a second, and latencies in whole milliseconds.
	reads, readMillis   counter = "datastore.numberReadAveraged.average", "datastore.totalReadLatency.average"
	writes, writeMillis counter = "datastore.numberWriteAveraged.average", "datastore.totalWriteLatency.average"
)

// counterIDs holds a vCenter's numbers for the counters, and the seconds between its real-time samples.
type counterIDs struct {
	of       map[counter]int32
	interval int32
}

func (c *cluster) findCounters(ctx context.Context) (ids counterIDs, err error) {
	inv, err := c.inventory.Get(ctx)
	if err != nil {
		return ids, err
	}
	manager, err := read[mo.PerformanceManager](ctx, inv.vcenter, *inv.ServiceContent.PerfManager, "perfCounter")
	if err != nil {
		return ids, while("listing the performance counters", err)
	}
	ids.of = map[counter]int32{}
	for _, info := range manager.PerfCounter {
		group, name := info.GroupInfo.GetElementDescription().Key, info.NameInfo.GetElementDescription().Key
		ids.of[counter(fmt.Sprintf("%s.%s.%s", group, name, info.RollupType))] = info.Key
	}
	query := &types.QueryPerfProviderSummary{This: manager.Self, Entity: inv.hosts[0].ref}
	summary, err := methods.QueryPerfProviderSummary(ctx, inv, query)
	if err != nil {
		return ids, while("asking for the sampling interval", err)
	}
	ids.interval = summary.Returnval.RefreshRate
	if ids.interval <= 0 {
		return ids, fmt.Errorf("the host %s keeps no real-time statistics", inv.hosts[0].Name)
	}
	return ids, nil
}

// series is a counter of one instance, such as a datastore. The instance "" is the whole.
type series struct {
	counter  counter
	instance string
}

// sample is what a host or a VM did in one interval. Its end is on our clock.
type sample struct {
	end    time.Time
	length time.Duration
	values map[series]float64
}

// clockOf returns how far ahead of ours the clock is that stamps a host's samples.
func (inv *inventory) clockOf(ctx context.Context, h *host) (time.Duration, error) {
	if h.managers.DateTimeSystem == nil || inv.simulated { // a simulator's hosts have no clocks of their own
		return inv.ahead(ctx)
	}
	return ahead(func() (*time.Time, error) {
		reply, err := methods.QueryDateTime(ctx, inv, &types.QueryDateTime{This: *h.managers.DateTimeSystem})
		if err != nil {
			return nil, err
		}
		return &reply.Returnval, nil
	})
}

// samples returns, in order, those of each entity that ended after its moment. The entities are a host or VMs on it.
func (c *cluster) samples(
	ctx context.Context, inv *inventory, on *host, after map[ref]time.Time, wanted ...series,
) (map[ref][]sample, error) {
	ids, err := c.counters.Get(ctx)
	if err != nil {
		return nil, err
	}
	offset, err := inv.clockOf(ctx, on)
	if err != nil {
		return nil, while("reading the clock of "+on.Name, err)
	}
	var metrics []types.PerfMetricId
	names := map[int32]counter{}
	for _, s := range wanted {
		if id, known := ids.of[s.counter]; known {
			metrics = append(metrics, types.PerfMetricId{CounterId: id, Instance: s.instance})
			names[id] = s.counter
		}
	}
	found := map[ref][]sample{}
	if metrics == nil { // which would ask for all
		return found, nil
	}
	const batch = 50
	for entities := range slices.Chunk(slices.Collect(maps.Keys(after)), batch) {
		query := &types.QueryPerf{This: *inv.ServiceContent.PerfManager}
		for _, entity := range entities {
			query.QuerySpec = append(query.QuerySpec, types.PerfQuerySpec{
				Entity: entity, StartTime: new(after[entity].Add(offset)), IntervalId: ids.interval,
				MetricId: metrics,
			})
		}
		reply, err := methods.QueryPerf(ctx, inv, query)
		if err != nil {
			return found, while("reading the counters of "+on.Name, err)
		}
		for _, answer := range reply.Returnval {
			if m, ok := answer.(*types.PerfEntityMetric); ok {
				old := func(s sample) bool { return !s.end.After(after[m.Entity]) }
				found[m.Entity] = slices.DeleteFunc(samplesOf(m, names, offset), old)
			}
		}
	}
	return found, nil
}

func samplesOf(m *types.PerfEntityMetric, names map[int32]counter, offset time.Duration) (all []sample) {
	for i, info := range m.SampleInfo {
		s := sample{
			end:    info.Timestamp.Add(-offset),
			length: time.Duration(info.Interval) * time.Second,
			values: map[series]float64{},
		}
		for _, values := range m.Value {
			// A value that was not collected is -1.
			v, ok := values.(*types.PerfMetricIntSeries)
			if ok && len(v.Value) == len(m.SampleInfo) && v.Value[i] >= 0 {
				s.values[series{names[v.Id.CounterId], v.Id.Instance}] = float64(v.Value[i])
			}
		}
		if s.length > 0 {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b sample) int { return a.end.Compare(b.end) })
	return all
}

// HostPower implements platform.Metered.
func (c *cluster) HostPower(ctx context.Context, name string, after time.Time) (power []record.PowerSample, err error) {
	inv, err := c.inventory.Get(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.Index(inv.hostNames(), name)
	if i < 0 {
		return nil, fmt.Errorf("the cluster has no host %q in service", name)
	}
	if err := inv.checkOutOfService(ctx); err != nil {
		return nil, err
	}
	h, watts := inv.hosts[i], series{counter: hostWatts}
	samples, err := c.samples(ctx, inv, h, map[ref]time.Time{h.ref: after}, watts)
	for _, s := range samples[h.ref] {
		if value, known := s.values[watts]; known {
			power = append(power, record.PowerSample{End: s.end, Length: s.length, Watts: record.Watts(value)})
		}
	}
	return power, err
}
