// Package auction is a live auction site: many auctions at once, each selling
// its items in turn to the users who attend it.
package auction

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/app"
	"tilemark/internal/workload/auction/users"
	"tilemark/internal/workload/serve"
)

const (
	version           = 1
	role    node.Role = "auction"
	// timeout is twice the longest limit.
	timeout = 10 * time.Second
)

// Kind returns the workload "auction".
func Kind() workload.Kind {
	return workload.Kind{Name: "auction", New: func() workload.Workload { return &Settings{Stack: "embedded"} }}
}

// Settings is the study's "workload" section.
type Settings struct {
	Stack string `study:"stack,oneof=embedded" json:"stack"`
}

// Configure implements workload.Workload.
func (s *Settings) Configure(section study.Section) { section.Decode(s) }

// Describe implements workload.Workload.
func (s *Settings) Describe() workload.Description {
	return workload.Description{
		Version: version, Stack: s.Stack,
		Nodes: []node.Spec{{Role: role, CPUs: 1}},
		Axes:  map[record.Axis]workload.Range{record.Users: {Start: 1000, Lowest: users.GroupSize}},
	}
}

// Rules implements workload.Workload.
func (s *Settings) Rules(load record.Load) record.Rules { return users.Rules(load.Users, timeout) }

// Needs implements workload.Workload. A user holds one connection. The
// application also opens the images that it is sending, most of all when it is behind.
func (s *Settings) Needs(load record.Load, profile record.Profile) workload.Needs {
	n := node.Bytes(load.Users)
	return workload.Needs{
		Nodes: map[node.Role]node.Needs{role: {
			Descriptors: load.Users + load.Users/10,
			Memory:      64*node.MiB + n*160*node.KiB,
			Disk:        node.Bytes(app.DiskNeeded(load.Users, profile)),
		}},
		Drivers: node.Needs{Descriptors: load.Users, Memory: n * 150 * node.KiB},
		Groups:  max(1, load.Users/users.GroupSize),
	}
}

// Populate implements workload.Workload.
func (s *Settings) Populate(target workload.Target) (driver.Population, error) {
	site := target.Endpoints[0]
	return users.NewPopulation(&web.Origin{
		Address: site.Address, Authority: string(site.Node), Dial: target.Dial, Protocol: web.HTTP2,
		TLS: &tls.Config{RootCAs: target.Trusted, ServerName: string(site.Node), NextProtos: web.HTTP2.Offers()},
	}), nil
}

// Serve implements workload.Workload.
func (s *Settings) Serve(site workload.Site) (workload.Server, error) {
	application, err := app.Open(app.Config{Dir: site.Dir, Seed: site.Seed, Profile: site.Profile, Log: site.Log, Fault: site.Fault})
	if err != nil {
		return nil, err
	}
	https, err := serve.Listen(site, application)
	if err != nil {
		return nil, errors.Join(err, application.Close())
	}
	return server{application, https}, nil
}

// server is the embedded stack: the application, serving TLS itself.
type server struct {
	*app.App
	*serve.HTTPS
}

func (s server) Prepare(ctx context.Context, load record.Load, step int) error {
	if err := s.Drain(ctx); err != nil {
		return err
	}
	return s.App.Prepare(ctx, load.Users, step)
}

func (s server) Close() error { return errors.Join(s.HTTPS.Close(), s.App.Close()) }
