// Package standby is an idle node, as every data centre has, that must answer a heartbeat.
package standby

import (
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/kit/serve"
)

const (
	version           = 1
	role    node.Role = "standby"

	interval = 5 * time.Second
	limit    = time.Second
	// heartbeatPath takes a number n, and answers with the same.
	heartbeatPath = "/heartbeat"
)

// Kind returns the workload "standby", which runs only in a tile.
func Kind() workload.Kind {
	return workload.Kind{Name: "standby", New: func() workload.Definition { return &Settings{} }}
}

// Settings has nothing to set.
type Settings struct{}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) { section.Decode(s) }

// Describe implements workload.Workload.
func (*Settings) Describe() workload.Description {
	idle := node.Spec{Role: role, CPUs: 1, Stateless: true}
	return workload.Description{Version: version, Stack: "embedded", Nodes: []node.Spec{idle}}
}

// Rules implements workload.Workload.
func (*Settings) Rules(record.Load) record.Rules {
	return record.Rules{Timeout: interval, Operations: []record.OperationRule{{
		Name:     "Heartbeat",
		Class:    record.Foreground,
		Limits:   []record.Limit{{Percentile: 100, Within: limit}},
		Expected: 1 / interval.Seconds(),
	}}}
}

// Needs implements workload.Workload.
func (*Settings) Needs(record.Load, record.Profile, time.Duration) workload.Needs {
	return workload.Needs{Drivers: node.Needs{Descriptors: 1}, Groups: 1}
}

// Serve implements workload.Workload.
func (*Settings) Serve(site workload.Site) (workload.Server, error) {
	return serve.Web(site, newApp(site))
}

// Populate implements workload.Workload.
func (*Settings) Populate(target workload.Target) (driver.Population, error) {
	origin, err := browse.Origin(target)
	return newMonitor(origin), err
}
