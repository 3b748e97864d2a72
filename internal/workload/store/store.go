// Package store is an online shop that is bound by its database. Its users
// log in, search, read reviews and buy, and all of that is one order.
package store

import (
	"fmt"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/kit/stack"
	"tilemark/internal/workload/store/app"
	"tilemark/internal/workload/store/users"
	"tilemark/internal/workload/store/wire"
)

const (
	version           = 1
	role    node.Role = "store"

	usualThink = 500 * time.Millisecond
)

// Kind returns the workload "store".
func Kind() workload.Kind {
	return workload.Kind{Name: "store", New: func() workload.Definition {
		return &Settings{Stack: stack.Embedded, Think: usualThink}
	}}
}

// Settings is the study's "workload" section.
type Settings struct {
	Stack stack.Kind `study:"stack,oneof=embedded|full" json:"stack"`
	stack.SQL
	// Direct leaves out the web tier, and with it the front ends and their bursts.
	Direct bool `study:"direct" json:"direct"`
	// Think is the mean pause after an order.
	Think time.Duration `study:"think,max=10min" json:"think_ns"`
	// Size, unless it is zero, is the amount of data whatever the users.
	Size node.Bytes `study:"size,min=10MB,max=1TB" json:"size"`
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) {
	section.Decode(s)
	stack.OnlyFull(section, s.Stack, "database_url")
	s.Check(section, sqldb.PostgreSQL)
}

// tiers returns the full stack, given what the embedded one needs.
// Without a web tier, users connect to the application.
func (s *Settings) tiers(needs node.Needs) stack.Stack {
	open := func(site workload.Site, server sqldb.Server) (serve.Application, error) {
		database, err := app.OpenOn(site, s.sizing(), server)
		if err != nil {
			return nil, err
		}
		return app.FrontEnds(site, database), nil
	}
	tiers := stack.ThreeTiers(string(role), s.SQL, needs, 0, open)
	if s.Direct {
		tiers.Tiers = tiers.Tiers[:len(tiers.Tiers)-1]
		tiers.Tiers[len(tiers.Tiers)-1].Serve = s.serveDirect
	}
	return tiers
}

func (s *Settings) serveDirect(site workload.Site) (workload.Server, error) {
	server, err := s.Server(site, sqldb.PostgreSQL)
	if err != nil {
		return nil, err
	}
	database, err := app.OpenOn(site, s.sizing(), server)
	if err != nil {
		return nil, err
	}
	return app.Direct(site, database)
}

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	settings := fmt.Sprint("think ", s.Think)
	if s.Direct {
		settings += ", direct"
	}
	if s.Size > 0 {
		settings += fmt.Sprintf(", size %d B", s.Size)
	}
	d := workload.Description{
		Version:  version,
		Stack:    string(s.Stack),
		Counts:   "orders",
		Settings: settings,
		Changed:  s.Think != usualThink || s.Direct || s.Size > 0,
		Nodes:    []node.Spec{{Role: role, CPUs: 1}},
		Axes:     map[record.Axis]workload.Range{record.Users: {Start: 30, Lowest: 3}},
	}
	if s.Stack == stack.Full {
		d.Settings += ", " + s.SQL.Describe(sqldb.PostgreSQL)
		if s.DatabaseURL != "" {
			d.UserService, d.Exclusive = true, "its database"
		}
		return s.tiers(node.Needs{}).Describe(d)
	}
	return d
}

// Rules implements workload.Workload.
func (s *Settings) Rules(load record.Load) record.Rules {
	return users.Rules(load.Users, s.Think, !s.Direct)
}

func (s *Settings) sizing() app.Sizing { return app.Sizing{Fixed: s.Size} }

// Needs implements workload.Workload. A user holds one connection.
func (s *Settings) Needs(load record.Load, profile record.Profile, length time.Duration) workload.Needs {
	n := node.Bytes(load.Users)
	needs := workload.Needs{
		Nodes: map[node.Role]node.Needs{role: {
			Descriptors: load.Users,
			Memory:      96*node.MiB + n*100*node.KiB,
			Disk:        s.sizing().DiskNeeded(load.Users, profile, s.mostOrders(load, length)),
		}},
		Drivers: node.Needs{Descriptors: load.Users, Memory: n * 100 * node.KiB},
		Groups:  max(1, load.Users),
	}
	if s.Stack == stack.Full {
		return s.tiers(needs.Nodes[role]).Needs(needs, load.Users)
	}
	return needs
}

// mostOrders returns how many orders a fast node takes in a step of the given length.
func (s *Settings) mostOrders(load record.Load, length time.Duration) int {
	const quickest, mostPerSecond = 2 * time.Millisecond, 10_000
	return int(min(float64(load.Users)/(s.Think+quickest).Seconds(), mostPerSecond) * length.Seconds())
}

// Populate implements workload.Workload.
func (s *Settings) Populate(target workload.Target) (driver.Population, error) {
	reach := users.Web
	if s.Direct {
		reach = users.Direct
	}
	transport, err := reach(target)
	if err != nil {
		return nil, err
	}
	return &users.Population{Transport: transport, Think: s.Think, Blocks: s.sizing().Blocks}, nil
}

// Serve implements workload.Workload.
func (s *Settings) Serve(site workload.Site) (workload.Server, error) {
	if s.Stack == stack.Full {
		return s.tiers(node.Needs{}).Serve(site)
	}
	database, err := app.Open(site, s.sizing())
	if err != nil {
		return nil, err
	}
	if s.Direct {
		return app.Direct(site, database)
	}
	return serve.Web(site, app.FrontEnds(site, database))
}

// Guide implements workload.Guide.
func (s *Settings) Guide(seed uint64, addresses map[workload.Service]string) string {
	if s.Direct {
		return fmt.Sprintf("Its database takes frames over TLS at %s. To try it with curl, leave out \"direct\".",
			addresses[wire.Direct])
	}
	site := "https://" + addresses[workload.HTTPS]
	catalog := wire.Catalog{Seed: seed}
	customer := catalog.Credentials(0)
	return fmt.Sprintf("To log in, and to search:\n"+
		"  curl -k %s -d '{\"login\": %q, \"password\": %q}'\n"+
		"  curl -k %s -d '[{\"by\": \"title\", \"for\": %q, \"rows\": 3}]'",
		site+wire.Steady.Path(wire.LogIn), customer.Login, customer.Password,
		site+wire.Steady.Path(wire.SearchProducts), catalog.Word(0, 0))
}
