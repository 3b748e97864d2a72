package harness

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"

	"tilemark/internal/agent"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Sample is an application for a person to look at.
type Sample struct {
	Workload workload.Workload
	Seed     uint64
	Listen   func(workload.Service) (net.Listener, error)
	Log      *slog.Logger
	// Ready is called once the application has its data.
	Ready func()
}

// sampleUsers is the most users that a sample has data for.
const sampleUsers = 100

// Serve runs an application in this process until ctx ends, and then removes its data.
func Serve(ctx context.Context, s Sample) (err error) {
	authority, err := agent.NewAuthority("sample")
	if err != nil {
		return err
	}
	identity, err := authority.Identity("localhost")
	if err != nil {
		return err
	}
	description := s.Workload.Describe()
	site := workload.Site{Starting: ctx, Sample: true, Role: description.Nodes[0].Role, Seed: s.Seed, Profile: record.Quick, Listen: s.Listen, Log: s.Log, Fault: func(error) {}}
	if site.Certificate, err = tls.X509KeyPair(identity.Certificate, identity.Key); err != nil {
		return err
	}
	if site.Dir, err = os.MkdirTemp("", "tilemark-sample-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(site.Dir)) }()
	server, err := s.Workload.Serve(site)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if err := server.Prepare(ctx, record.Users.At(min(description.Axes[record.Users].Start, sampleUsers)), 1); err != nil {
		return err
	}
	s.Ready()
	<-ctx.Done()
	return ctx.Err()
}
