// Package desktop is virtual desktops: each node is a Linux desktop with real applications, and has one user, who
// works through VNC.
package desktop

import (
	"fmt"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/desktop/app"
	"tilemark/internal/workload/desktop/users"
)

const (
	version           = 1
	role    node.Role = "desktop"

	usualThink, usualTimeout = 2 * time.Second, 30 * time.Second
)

// Kind returns the workload "desktop".
func Kind() workload.Kind {
	return workload.Kind{
		Name: "desktop",
		New:  func() workload.Definition { return &Settings{Think: usualThink, Timeout: usualTimeout} },
	}
}

// Settings is the study's "workload" section.
type Settings struct {
	// Passes is how many of each user's passes are measured in a step.
	// Without it, they are as many as cover the study's window.
	Passes  int           `study:"passes,min=1,max=10_000"`
	Think   time.Duration `study:"think,min=500ms,max=1min"`
	Timeout time.Duration `study:"timeout,min=7s,max=10min"`
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) { section.Decode(s) }

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	d := workload.Description{
		Version: version,
		Nodes:   []node.Spec{{Role: role, CPUs: 1, Memory: 2 * node.GiB}},
		Tiers:   map[node.Role]workload.Tier{role: {PerUser: true, CountedBy: "load.users", Programs: app.Programs}},
		Axes:    map[record.Axis]workload.Range{record.Users: {Start: 4, Lowest: 1}},
		Pass:    new(users.PassOf(s.Think, s.Timeout)),
	}
	if s.Think != usualThink || s.Timeout != usualTimeout {
		d.Settings = fmt.Sprintf("think %v, timeout %v", s.Think, s.Timeout)
	}
	d.Pass.Count = s.Passes
	d.Changed = d.Settings != "" || s.Passes > 0
	return d
}

// Rules implements workload.Workload.
func (s *Settings) Rules(load record.Load) record.Rules {
	return users.Rules(load.Users, s.Think, s.Timeout)
}

// Needs implements workload.Workload.
func (*Settings) Needs(load record.Load, _ record.Profile, _ time.Duration) workload.Needs {
	n := node.Bytes(load.Users)
	desktops := node.Needs{Descriptors: 512 * load.Users, Memory: n * 512 * node.MiB, Disk: n * 128 * node.MiB}
	return workload.Needs{
		Nodes:   map[node.Role]node.Needs{role: desktops},
		Drivers: node.Needs{Descriptors: load.Users, Memory: n * 10 * node.MiB},
		Groups:  load.Users,
		Login:   10 * time.Minute, // a user waits for a desktop to start
	}
}

// Serve implements workload.Workload.
func (*Settings) Serve(site workload.Site) (workload.Server, error) { return app.Start(site) }

// Populate implements workload.Workload.
func (s *Settings) Populate(target workload.Target) (driver.Population, error) {
	return users.New(target, s.Think), nil
}
