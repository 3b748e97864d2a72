package store_test

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/store"
	"tilemark/internal/workload/store/app"
	"tilemark/internal/workload/workloadtest"
)

// defect sees a call that the real database has answered, and can alter, delay or refuse the reply.
type defect func(ctx context.Context, call app.Call, reply []byte) ([]byte, error)

// defective is a database that can be given a defect, whichever way it is reached.
type defective struct {
	app.Database
	defect atomic.Pointer[defect]
}

func (d *defective) Call(ctx context.Context, call app.Call) ([]byte, error) {
	reply, err := d.Database.Call(ctx, call)
	if broken := *d.defect.Load(); err == nil && broken != nil {
		return broken(ctx, call, reply)
	}
	return reply, err
}

// rig is the real application, which can be given a defect, and its users.
type rig struct {
	store.Settings
	*workloadtest.Rig
	database defective
}

// newRig keeps the least data, whatever the users.
func newRig(t *testing.T, direct bool, think time.Duration) *rig {
	r := &rig{Settings: store.Settings{Direct: direct, Think: think, Size: 1}}
	r.Rig = workloadtest.Deploy(t, r)
	return r
}

func (r *rig) Serve(site workload.Site) (_ workload.Server, err error) {
	if r.database.Database, err = app.Open(site, app.Sizing{Fixed: r.Size}); err != nil {
		return nil, err
	}
	if r.Direct {
		return app.Direct(site, &r.database)
	}
	return serve.Web(site, app.FrontEnds(site, &r.database))
}

func (r *rig) drive(users int, window time.Duration, d defect) *workloadtest.Step {
	r.database.defect.Store(&d)
	return r.Drive(users, window)
}

func (r *rig) step(users int, window time.Duration, d defect) record.Step {
	return r.Judge(r.drive(users, window, d))
}

func (r *rig) file() string { return filepath.Join(r.Dir, app.DatabaseFile) }

func overBothTransports(t *testing.T, test func(t *testing.T, direct bool)) {
	for name, direct := range map[string]bool{"web": false, "direct": true} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, direct) }) })
	}
}

func expectFlawless(t *testing.T, step record.Step) {
	t.Helper()
	if orders := step.Operations[0]; step.Verdict != record.Pass || orders.OK == 0 || orders.Failed > 0 {
		t.Fatalf("%s %q, with %d orders and the failures %+v", step.Verdict, step.Reasons, orders.OK, orders.Failures)
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("loading and ordering take long under the race detector")
	}
}
