package mail_test

import (
	"context"
	"database/sql"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/mail"
	"tilemark/internal/workload/mail/app"
	"tilemark/internal/workload/mail/wire"
	"tilemark/internal/workload/workloadtest"
)

// rig is the real application, which can be given a defect, and its users.
type rig struct {
	mail.Settings
	*workloadtest.Rig
	t *testing.T
	// slowness holds up every SMTP connection's greeting.
	slowness atomic.Int64
	// sabotage, if set, follows Prepare.
	sabotage func()
	// sessions counts the IMAP connections that have come.
	sessions atomic.Int64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.Rig = workloadtest.Deploy(t, r)
	return r
}

func (r *rig) Serve(site workload.Site) (workload.Server, error) {
	listen := site.Listen
	site.Listen = func(service workload.Service) (net.Listener, error) {
		listener, err := listen(service)
		return watched{listener, r, service}, err
	}
	server, err := r.Settings.Serve(site)
	return sabotaged{server, r}, err
}

type watched struct {
	net.Listener
	rig     *rig
	service workload.Service
}

func (w watched) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err == nil && w.service == wire.IMAP {
		w.rig.sessions.Add(1)
	} else if err == nil {
		conn = slow{conn, time.Now().Add(time.Duration(w.rig.slowness.Load()))}
	}
	return conn, err
}

type slow struct {
	net.Conn
	until time.Time
}

func (s slow) Write(p []byte) (int, error) {
	time.Sleep(time.Until(s.until))
	return s.Conn.Write(p)
}

type sabotaged struct {
	workload.Server
	rig *rig
}

func (s sabotaged) Prepare(ctx context.Context, load record.Load, step int) error {
	err := s.Server.Prepare(ctx, load, step)
	if s.rig.sabotage != nil {
		s.rig.sabotage()
	}
	return err
}

func (r *rig) prepare(users int) {
	r.t.Helper()
	if err := r.Server.Prepare(r.t.Context(), record.Load{Users: users}, 1); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) database() string { return filepath.Join(r.Dir, app.DatabaseFile) }

// query returns the one value that a statement selects from the application's database.
func query[T int64 | float64 | string](r *rig, statement string) (value T) {
	r.t.Helper()
	db, err := sql.Open("sqlite", r.database())
	if err == nil {
		defer db.Close()
		err = db.QueryRow(statement).Scan(&value)
	}
	if err != nil {
		r.t.Fatalf("%s: %v", statement, err)
	}
	return value
}

// healthy fails the test unless a step passed without any failure.
func (r *rig) healthy(step record.Step) {
	r.t.Helper()
	if step.Verdict != record.Pass {
		r.t.Errorf("step %d: %s %q", step.Number, step.Verdict, step.Reasons)
	}
	for _, op := range step.Operations {
		if op.Failed > 0 {
			r.t.Errorf("step %d: %s failed: %+v", step.Number, op.Name, op.Failures)
		}
	}
}
