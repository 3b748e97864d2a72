// Package auction is a live auction site: many auctions at once, each selling
// its items in turn to the users who attend it.
package auction

import (
	"fmt"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/app"
	"tilemark/internal/workload/auction/users"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/stack"
)

const (
	version           = 1
	role    node.Role = "auction"
	// timeout is twice the longest limit.
	timeout = 10 * time.Second
)

// Kind returns the workload "auction".
func Kind() workload.Kind {
	return workload.Kind{Name: "auction", New: func() workload.Definition { return &Settings{Stack: stack.Embedded} }}
}

// Settings is the study's "workload" section.
type Settings struct {
	Stack stack.Kind `study:"stack,oneof=embedded|full" json:"stack"`
	Full
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) {
	section.Decode(s)
	stack.OnlyFull(section, s.Stack, "database", "database_url", "web", "history", "shared_dir")
	s.check(section)
}

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	d := workload.Description{
		Version: version, Stack: string(s.Stack),
		Nodes: []node.Spec{{Role: role, CPUs: 1}},
		Axes:  map[record.Axis]workload.Range{record.Users: {Start: 1000, Lowest: users.GroupSize}},
		Paths: true,
	}
	if s.Stack == stack.Full {
		d.Settings = s.describe()
		if s.DatabaseURL != "" {
			d.UserService, d.Exclusive = true, "its database"
		}
		return s.tiers(0, 0).Describe(d)
	}
	return d
}

// Rules implements workload.Workload.
func (s *Settings) Rules(load record.Load) record.Rules { return users.Rules(load.Users, timeout) }

// Needs implements workload.Workload. A user holds one connection. The
// application also opens the images that it is sending, most of all when it is behind.
func (s *Settings) Needs(load record.Load, profile record.Profile, length time.Duration) workload.Needs {
	n := node.Bytes(load.Users)
	needs := workload.Needs{
		Nodes: map[node.Role]node.Needs{role: {
			Descriptors: load.Users + load.Users/10,
			Memory:      64*node.MiB + n*160*node.KiB,
			Disk:        node.Bytes(app.DiskNeeded(load.Users, profile, length)),
		}},
		Drivers: node.Needs{Descriptors: load.Users, Memory: n * 60 * node.KiB},
		Groups:  max(1, load.Users/users.GroupSize),
	}
	if s.Stack == stack.Full {
		return s.tiers(needs.Nodes[role].Disk, load.Users).Needs(needs, load.Users)
	}
	return needs
}

// Populate implements workload.Workload.
func (s *Settings) Populate(target workload.Target) (driver.Population, error) {
	origin, err := browse.Origin(target)
	return users.NewPopulation(origin), err
}

// Serve implements workload.Workload.
func (s *Settings) Serve(site workload.Site) (workload.Server, error) {
	if s.Stack == stack.Full {
		return s.tiers(0, 0).Serve(site)
	}
	application, err := app.Open(site)
	if err != nil {
		return nil, err
	}
	return serve.Web(site, application)
}

// Guide implements workload.Guide.
func (s *Settings) Guide(seed uint64, addresses map[workload.Service]string) string {
	one, other := wire.CredentialsOf(seed, 0), wire.CredentialsOf(seed, 1)
	return fmt.Sprintf("Open https://%s/ in a browser, and accept its certificate.\n"+
		"Log in as %s with the password %s, and in another window as %s with %s.\n"+
		"Its API is described at https://%[1]s/openapi.json.",
		addresses[workload.HTTPS], one.Login, one.Password, other.Login, other.Password)
}
