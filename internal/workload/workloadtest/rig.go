package workloadtest

import (
	"context"
	"io/fs"
	"net"
	"path/filepath"
	"testing"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Rig is a workload's real application and users, joined by networks in memory. It closes with its test.
type Rig struct {
	// Dir holds the application's data.
	Dir    string
	Server workload.Server
	// Target reaches the application, for a test's own clients.
	Target workload.Target

	t          *testing.T
	workload   workload.Workload
	population driver.Population
	steps      int
}

// Deploy serves a workload and makes its users. A test puts a defect in by overriding Serve.
func Deploy(t *testing.T, w workload.Workload) *Rig {
	t.Helper()
	site, trusted := Site(t)
	networks := map[string]*Network{}
	r := &Rig{t: t, workload: w, Dir: site.Dir, Target: workload.Target{
		Trusted: trusted,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return networks[address].Dial(ctx, address)
		},
	}}
	site.Listen = func(service workload.Service) (net.Listener, error) {
		address := net.JoinHostPort(Host, string(service))
		networks[address] = NewNetwork()
		endpoint := workload.Endpoint{Node: Host, Service: service, Address: address}
		r.Target.Endpoints = append(r.Target.Endpoints, endpoint)
		return networks[address], nil
	}
	var err error
	r.Server, err = w.Serve(site)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Server.Close(); err != nil {
			t.Error(err)
		}
	})
	r.population, err = w.Populate(r.Target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.population.Close)
	return r
}

// Drive prepares the data, and runs the next step's load as the controller would.
func (r *Rig) Drive(users int, window time.Duration) *Step {
	r.t.Helper()
	r.steps++
	load := record.Load{Users: users}
	if err := r.Server.Prepare(r.t.Context(), load, r.steps); err != nil {
		r.t.Fatal(err)
	}
	rules := r.workload.Rules(load)
	rules.Load = load
	return Drive(r.t, r.population, record.StepPlan{
		Number: r.steps, Purpose: record.Fixed, Profile: record.Quick, Load: load, Rules: []record.Rules{rules},
		Timing: record.Timing{Ramp: 2 * time.Second, Warmup: 3 * time.Second, Measure: window},
	})
}

// Judge audits the step that was last driven, and gives it its verdict.
func (r *Rig) Judge(s *Step) record.Step {
	r.t.Helper()
	findings, err := r.Server.Audit(r.t.Context(), s.Writes())
	if err != nil {
		r.t.Fatal(err)
	}
	return s.Judge(findings)
}

// Stored returns the size of the application's files whose names fit a pattern.
func (r *Rig) Stored(pattern string) (total int64) {
	r.t.Helper()
	err := filepath.Walk(r.Dir, func(_ string, file fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		fits, err := filepath.Match(pattern, file.Name())
		if fits && !file.IsDir() {
			total += file.Size()
		}
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return total
}
