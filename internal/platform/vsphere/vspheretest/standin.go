package vspheretest

import (
	"fmt"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

var standInRef = types.ManagedObjectReference{Type: "StandIn", Value: "stand-in"}

// standIn is the hosts' power systems, which the simulator lacks, and a performance manager whose figures are known.
type standIn struct {
	*VCenter
	// values is by a counter's number.
	values map[int32]int64
}

func (*standIn) Reference() types.ManagedObjectReference { return standInRef }

func (*standIn) ConfigurePowerPolicy(ctx *simulator.Context, request *types.ConfigurePowerPolicy) soap.HasFault {
	at := types.ManagedObjectReference{Type: "HostSystem", Value: request.This.Value}
	h := ctx.Map.Get(at).(*simulator.HostSystem)
	for _, policy := range h.Config.PowerSystemCapability.AvailablePolicy {
		if policy.Key == request.Key {
			ctx.WithLock(h, func() { h.Config.PowerSystemInfo = &types.PowerSystemInfo{CurrentPolicy: policy} })
			return &methods.ConfigurePowerPolicyBody{Res: &types.ConfigurePowerPolicyResponse{}}
		}
	}
	invalid := &types.InvalidArgument{InvalidProperty: "key"}
	return &methods.ConfigurePowerPolicyBody{Fault_: simulator.Fault("", invalid)}
}

// Count replaces the simulator's random figures by a sample at every whole second. Each of the
// counters, named as GROUP.NAME.ROLLUP, always has its value, and all others are not collected.
func (v *VCenter) Count(values map[string]int64) {
	s := v.registry().Get(standInRef).(*standIn)
	v.context().WithLock(s, func() {
		s.values = map[int32]int64{}
		manager := v.registry().Get(*v.Admin.ServiceContent.PerfManager).(*simulator.PerformanceManager)
		for _, c := range manager.PerfCounter {
			group, name := c.GroupInfo.GetElementDescription().Key, c.NameInfo.GetElementDescription().Key
			if value, given := values[fmt.Sprintf("%s.%s.%s", group, name, c.RollupType)]; given {
				s.values[c.Key] = value
			}
		}
	})
	for _, method := range []string{"QueryPerf", "QueryPerfProviderSummary"} {
		v.On(method, func(m *simulator.Method) types.BaseMethodFault {
			m.This = standInRef
			return nil
		})
	}
}

func (*standIn) QueryPerfProviderSummary(request *types.QueryPerfProviderSummary) soap.HasFault {
	summary := types.PerfProviderSummary{Entity: request.Entity, CurrentSupported: true, RefreshRate: 1}
	return &methods.QueryPerfProviderSummaryBody{Res: &types.QueryPerfProviderSummaryResponse{Returnval: summary}}
}

func (s *standIn) QueryPerf(request *types.QueryPerf) soap.HasFault {
	reply := &types.QueryPerfResponse{}
	for _, query := range request.QuerySpec {
		metric := &types.PerfEntityMetric{PerfEntityMetricBase: types.PerfEntityMetricBase{Entity: query.Entity}}
		first := query.StartTime.Truncate(time.Second).Add(time.Second)
		for end := first; end.Before(time.Now()); end = end.Add(time.Second) {
			metric.SampleInfo = append(metric.SampleInfo, types.PerfSampleInfo{Timestamp: end, Interval: 1})
		}
		for _, id := range query.MetricId {
			value, collected := s.values[id.CounterId]
			if !collected {
				value = -1
			}
			series := &types.PerfMetricIntSeries{PerfMetricSeries: types.PerfMetricSeries{Id: id}}
			for range metric.SampleInfo {
				series.Value = append(series.Value, value)
			}
			metric.Value = append(metric.Value, series)
		}
		reply.Returnval = append(reply.Returnval, metric)
	}
	return &methods.QueryPerfBody{Res: reply}
}
