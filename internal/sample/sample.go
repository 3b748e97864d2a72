// Package sample serves a workload's application in this process, for a person to look at.
package sample

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"tilemark/internal/agent"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/support/scratch"
	"tilemark/internal/workload"
)

// Options says what to serve, and where.
type Options struct {
	Workload workload.Workload
	Seed     uint64
	Listen   func(workload.Service) (net.Listener, error)
	Log      *slog.Logger
	// Ready is called once the application has its data.
	Ready func()
}

// sampleUsers is the most users that a sample has data for.
const sampleUsers = 100

const samplePrefix = "tilemark-sample-"

// Clean removes the data of each Serve that was killed, and returns what it removed.
func Clean(dryRun bool) (removed []platform.Resource, _ error) {
	folders, all := scratch.Abandoned(samplePrefix)
	for _, folder := range folders {
		var err error
		if !dryRun {
			err = folder.Remove()
		}
		folder.Release()
		if err == nil {
			removed = append(removed, platform.Resource{Kind: "sample data", ID: folder.Path})
		}
		all = errors.Join(all, err)
	}
	return removed, all
}

// Serve runs an application in this process until ctx ends, and then removes its data.
func Serve(ctx context.Context, s Options) (err error) {
	authority, err := agent.NewAuthority("sample")
	if err != nil {
		return err
	}
	identity, err := authority.Identity("localhost")
	if err != nil {
		return err
	}
	description := s.Workload.Describe()
	site := workload.Site{
		Starting: ctx, Sample: true, Role: description.Nodes[0].Role, Seed: s.Seed, Profile: record.Quick,
		Listen: s.Listen, Log: s.Log, Fault: func(error) {},
	}
	site.Certificate, err = tls.X509KeyPair(identity.Certificate, identity.Key)
	if err != nil {
		return err
	}
	if _, err := Clean(false); err != nil {
		s.Log.Warn("earlier sample data could not be removed", "error", err)
	}
	home, err := scratch.Make(samplePrefix)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Remove()) }()
	site.Dir = filepath.Join(home.Path, "data")
	if err := os.Mkdir(site.Dir, 0o700); err != nil {
		return err
	}
	server, err := s.Workload.Serve(site)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	load := record.Users.At(min(description.Axes[record.Users].Start, sampleUsers))
	if err := server.Prepare(ctx, load, 1); err != nil {
		return err
	}
	s.Ready()
	<-ctx.Done()
	return ctx.Err()
}
