// Package social is a social events site that is bound by its web tier: HTML
// pages with thumbnails, tags and comments, and uploads that are really resized.
package social

import (
	"fmt"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/kit/stack"
	"tilemark/internal/workload/social/app"
	"tilemark/internal/workload/social/users"
	"tilemark/internal/workload/social/wire"
)

const (
	version           = 1
	role    node.Role = "social"
	// timeout is far above the limits: they let a tenth of the operations be slow, but hardly any may fail.
	timeout = 10 * time.Second
)

// Kind returns the workload "social".
func Kind() workload.Kind {
	return workload.Kind{Name: "social", New: func() workload.Definition { return &Settings{Stack: stack.Embedded} }}
}

// Settings is the study's "workload" section.
type Settings struct {
	Stack stack.Kind `study:"stack,oneof=embedded|full" json:"stack"`
	stack.SQL
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) {
	section.Decode(s)
	stack.OnlyFull(section, s.Stack, "database_url")
	s.Check(section, sqldb.PostgreSQL)
}

// tiers returns the full stack, given what the embedded one needs. Nine tenths of its disk are pictures.
func (s *Settings) tiers(needs node.Needs) stack.Stack {
	open := func(site workload.Site, server sqldb.Server) (serve.Application, error) {
		return app.OpenOn(site, server)
	}
	return stack.ThreeTiers(string(role), s.SQL, needs, needs.Disk*9/10, open)
}

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	d := workload.Description{
		Version: version, Stack: string(s.Stack),
		Nodes: []node.Spec{{Role: role, CPUs: 1}},
		Axes:  map[record.Axis]workload.Range{record.Users: {Start: 400, Lowest: wire.UsersPerTown}},
	}
	if s.Stack == stack.Full {
		d.Settings = s.SQL.Describe(sqldb.PostgreSQL)
		if s.DatabaseURL != "" {
			d.UserService, d.Exclusive = true, "its database"
		}
		return s.tiers(node.Needs{}).Describe(d)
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
			Memory:      56*node.MiB + n*160*node.KiB,
			Disk:        app.DiskNeeded(load.Users, profile, users.Uploads(load.Users, length)),
		}},
		Drivers: node.Needs{Descriptors: load.Users, Memory: 2*node.MiB + n*96*node.KiB},
		Groups:  max(1, load.Users),
	}
	if s.Stack == stack.Full {
		return s.tiers(needs.Nodes[role]).Needs(needs, load.Users)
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
		return s.tiers(node.Needs{}).Serve(site)
	}
	application, err := app.Open(site)
	if err != nil {
		return nil, err
	}
	return serve.Web(site, application)
}

// Guide implements workload.Guide.
func (s *Settings) Guide(seed uint64, addresses map[workload.Service]string) string {
	account := wire.CredentialsOf(seed, 0)
	return fmt.Sprintf("Open https://%s/ in a browser, and accept its certificate.\nLog in as %s with the password %s.",
		addresses[workload.HTTPS], account.Login, account.Password)
}
