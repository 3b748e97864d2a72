package auction_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction"
	"tilemark/internal/workload/auction/app"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/workloadtest"
)

// defect stands between the users and the real application.
type defect func(w http.ResponseWriter, r *http.Request, sound http.Handler)

// rig is the real application and its users, in simulated time.
type rig struct {
	t          *testing.T
	dir        string
	app        *app.App
	https      *serve.HTTPS
	population driver.Population
	defect     atomic.Pointer[defect]
	requests   atomic.Int64
	steps      int
}

func newRig(t *testing.T) *rig {
	site, trusted := workloadtest.Site(t)
	r := &rig{t: t, dir: site.Dir}
	var err error
	if r.app, err = app.Open(app.Config{Dir: site.Dir, Seed: site.Seed, Profile: site.Profile, Log: site.Log, Fault: site.Fault}); err != nil {
		t.Fatal(err)
	}
	network := workloadtest.NewNetwork()
	r.https = serve.On(network, site, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if d := r.defect.Load(); d != nil && *d != nil {
			(*d)(w, request, r.app)
		} else {
			r.app.ServeHTTP(w, request)
		}
	}))
	r.population, err = auction.Kind().New().Populate(workload.Target{
		Endpoints: []workload.Endpoint{{Node: workloadtest.Host}}, Trusted: trusted, Dial: network.Dial,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.population.Close()
		r.https.Close()
		if err := r.https.Drain(context.WithoutCancel(t.Context())); err != nil {
			t.Error(err)
		}
		r.app.Close()
	})
	return r
}

// step runs one step as the harness would.
func (r *rig) step(users int, window time.Duration, d defect) record.Step {
	r.steps++
	ctx, load := r.t.Context(), record.Load{Users: users}
	if err := r.app.Prepare(ctx, users, r.steps); err != nil {
		r.t.Fatal(err)
	}
	r.defect.Store(&d)
	driven := workloadtest.Drive(r.t, r.population, record.StepPlan{
		Number: r.steps, Purpose: record.Fixed, Profile: record.Quick, Load: load,
		Timing: record.Timing{Ramp: 2 * time.Second, Warmup: 3 * time.Second, Measure: window},
		Rules:  []record.Rules{auction.Kind().New().Rules(load)},
	})
	if err := r.https.Drain(ctx); err != nil {
		r.t.Fatal(err)
	}
	findings, err := r.app.Audit(ctx, driven.Writes())
	if err != nil {
		r.t.Fatal(err)
	}
	return driven.Judge(findings)
}
