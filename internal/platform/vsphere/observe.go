package vsphere

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// observation follows a run through one step.
type observation struct {
	cluster   *cluster
	inventory *inventory
	lease     *heldLease
	ramp      time.Time
	// have holds, for each host and VM, a moment between its last sample and its next.
	have map[ref]time.Time
	// nodes holds all that have been seen, even if they have been removed since.
	nodes map[ref]node.Name
}

// Observe implements platform.Observer.
func (c *cluster) Observe(run node.RunID, ramp time.Time) platform.Observation {
	inv, _ := c.inventory.Known() // the run has its lease
	o := &observation{
		cluster: c, inventory: inv, lease: c.State(run), ramp: ramp, have: map[ref]time.Time{},
		nodes: map[ref]node.Name{},
	}
	o.guests()
	return o
}

func (o *observation) guests() map[ref]*guest {
	o.lease.mu.Lock()
	defer o.lease.mu.Unlock()
	for at, g := range o.lease.guests {
		o.nodes[at] = g.Spec.Name
	}
	return maps.Clone(o.lease.guests)
}

func (o *observation) seconds(moment time.Time) float64 {
	return float64(moment.Sub(o.ramp).Milliseconds()) / 1000
}

// Counters returns the samples since its last call. It also notes which host each VM is on by now.
func (o *observation) Counters(ctx context.Context) (counters []record.Counters, err error) {
	guests := o.guests()
	on := map[*host][]ref{}
	vms, err := readAll[mo.VirtualMachine](ctx, o.inventory.vcenter, slices.Collect(maps.Keys(guests)), "runtime.host")
	for _, vm := range vms {
		g := guests[vm.Self]
		err = cmp.Or(err, g.seenOn(vm.Runtime.Host))
		on[g.host.Load()] = append(on[g.host.Load()], vm.Self)
	}
	for _, h := range o.inventory.hosts {
		own, hostErr := o.ofHost(ctx, h)
		theirs, vmErr := o.ofVMs(ctx, h, on[h])
		counters = slices.Concat(counters, own, theirs)
		err = cmp.Or(err, hostErr, vmErr)
	}
	return counters, err
}

// fresh returns the samples that it has not returned before.
func (o *observation) fresh(ctx context.Context, h *host, entities []ref, wanted ...series) (map[ref][]sample, error) {
	after := map[ref]time.Time{}
	for _, entity := range entities {
		after[entity] = cmp.Or(o.have[entity], o.ramp)
	}
	found, err := o.cluster.samples(ctx, o.inventory, h, after, wanted...)
	for entity, samples := range found {
		for _, s := range samples {
			o.have[entity] = s.end.Add(s.length / 2) // the clocks' offset is measured anew each time
		}
	}
	return found, err
}

func (o *observation) counters(
	kind record.Counted, name string, s sample, values map[record.Counter]float64,
) record.Counters {
	return record.Counters{
		Kind: kind, Name: name, Ended: o.seconds(s.end), Seconds: s.length.Seconds(), Values: values, Coarse: true,
	}
}

func (o *observation) ofHost(ctx context.Context, h *host) (counters []record.Counters, err error) {
	wanted := []series{{counter: hostBusy}}
	for _, d := range o.inventory.datastores {
		for _, c := range []counter{reads, readMillis, writes, writeMillis} {
			wanted = append(wanted, series{c, d.instance()})
		}
	}
	found, err := o.fresh(ctx, h, []ref{h.ref}, wanted...)
	for _, s := range found[h.ref] {
		if busy, known := s.values[series{counter: hostBusy}]; known {
			all := float64(h.CPUs)
			values := map[record.Counter]float64{
				record.BusyCPUs: record.Round(busy / 10_000 * all), record.AllCPUs: all,
			}
			counters = append(counters, o.counters(record.OfHost, h.Name, s, values))
		}
		for _, d := range o.inventory.datastores {
			if values := s.ofDatastore(d.instance()); len(values) > 0 {
				counters = append(counters, o.counters(record.OfDatastore, d.summary.Name+" on "+h.Name, s, values))
			}
		}
	}
	return counters, err
}

// ofDatastore leaves out the latency of no requests, which vSphere gives as 0.
func (s sample) ofDatastore(instance string) map[record.Counter]float64 {
	values := map[record.Counter]float64{}
	add := func(requests, latency counter, ourRequests, ourLatency record.Counter) {
		count, counted := s.values[series{requests, instance}]
		if counted {
			values[ourRequests] = count
		}
		if millis, timed := s.values[series{latency, instance}]; timed && count > 0 {
			values[ourLatency] = millis
		}
	}
	add(reads, readMillis, record.DiskReads, record.ReadMillis)
	add(writes, writeMillis, record.DiskWrites, record.WriteMillis)
	return values
}

func (o *observation) ofVMs(ctx context.Context, h *host, vms []ref) (counters []record.Counters, err error) {
	if len(vms) == 0 {
		return nil, nil
	}
	ready := series{counter: readyMillis}
	found, err := o.fresh(ctx, h, vms, ready)
	for _, vm := range vms {
		for _, s := range found[vm] {
			if millis, known := s.values[ready]; known {
				cpus := record.Round(millis / 1000 / s.length.Seconds())
				values := map[record.Counter]float64{record.ReadyCPUs: cpus}
				counters = append(counters, o.counters(record.OfVM, string(o.nodes[vm]), s, values))
			}
		}
	}
	return counters, err
}

// Moves returns the migrations that DRS made, from vCenter's events.
func (o *observation) Moves(ctx context.Context) (moves []record.Move, err error) {
	const doing, most = "reading DRS's moves", 1000
	inv := o.inventory
	offset, err := inv.ahead(ctx)
	if err != nil {
		return nil, while(doing, err)
	}
	filter := types.EventFilterSpec{
		EventTypeId: []string{"DrsVmMigratedEvent"},
		Time:        &types.EventFilterSpecByTime{BeginTime: new(o.ramp.Add(offset))}, MaxCount: most,
	}
	query := &types.QueryEvents{This: *inv.ServiceContent.EventManager, Filter: filter}
	events, err := methods.QueryEvents(ctx, inv, query)
	if err != nil {
		return nil, while(doing, err)
	}
	o.guests()
	for _, event := range events.Returnval {
		if e, ok := event.(*types.DrsVmMigratedEvent); ok && e.Vm != nil && e.Host != nil && o.nodes[e.Vm.Vm] != "" {
			moves = append(moves, record.Move{
				Node:  string(o.nodes[e.Vm.Vm]),
				From:  record.Location{Host: e.SourceHost.Name},
				To:    record.Location{Host: e.Host.Name},
				Ended: o.seconds(e.CreatedTime.Add(-offset)),
			})
		}
	}
	slices.SortStableFunc(moves, func(a, b record.Move) int { return cmp.Compare(a.Ended, b.Ended) })
	if len(events.Returnval) >= most {
		err = errors.New("DRS made more moves than vCenter tells at once")
	}
	return moves, err
}
