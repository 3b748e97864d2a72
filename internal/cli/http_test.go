package cli_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
)

// service writes s.yaml, a study of a server that answers with a handler.
func (d *desk) service(handler http.HandlerFunc, keys, rest string) *httptest.Server {
	server := httptest.NewServer(handler)
	d.t.Cleanup(server.Close)
	d.write("s.yaml", fmt.Sprintf("workload: {kind: http, url: '%s', %s}\n%s\n", server.URL, keys, rest))
	return server
}

func answer(http.ResponseWriter, *http.Request) {}

var runService = []string{"run", "s.yaml", "--out", "out"}

func TestLiveFiguresAreServedToPrometheus(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.service(answer, "operations: [{name: home, limit: {p99.9: 5s}}]", "load: {path: [{rate: 20, for: 1s}, {rate: 40, for: 1h}]}\ntiming: {ramp: 0s, warmup: 0s}")
	d.start(append(runService, "--metrics-listen", "nonsense")...).end(2, "--metrics-listen")
	p := d.start(append(runService, "--metrics-listen", "127.0.0.1:0")...)
	p.await("Live figures: ")
	url := strings.TrimPrefix(p.lines.Text(), "Live figures: ")
	d.eventually("the figures are there", func() bool {
		reply, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		for _, want := range []string{
			`tilemark_operations_total{operation="home",outcome="ok",workload_instance="http"} `, `tilemark_load{unit="ops/s"} 40`,
			`tilemark_latency_seconds_bucket{operation="home",workload_instance="http",le="0.25"} `, `tilemark_phase{phase="measuring"} 1`,
			`tilemark_limit_seconds{operation="home",percentile="p99.9",workload_instance="http"} 5`,
		} {
			if !bytes.Contains(text, []byte(want)) {
				return false
			}
		}
		return true
	})
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.end(130)
	// The resolved study must be one that can be run again.
	d.start("plan", "out/study.yaml").end(0, "20 ops/s for 1s; 40 ops/s for 1h")
}

func TestATargetThatCannotBeReachedIsExit4(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.service(answer, "timeout: 5s", "load: {rate: 100}").Close()
	d.start(runService...).end(4, "cannot reach the target", "connection refused")
	d.start("doctor", "s.yaml").end(4, "cannot reach the target")

	untrusted := httptest.NewTLSServer(http.HandlerFunc(answer))
	defer untrusted.Close()
	d.start("run", "s.yaml", "--set", "workload.url="+untrusted.URL).end(4, "certificate signed by unknown authority", "workload.tls.ca_file")
	d.expectNothingLeft()
}

// doubted reports whether a step is invalid for a late driver, as any can be on a busy machine.
func doubted(step record.Step) bool {
	return step.Verdict == record.Invalid && strings.HasPrefix(step.Reasons[0], "The driver ran")
}

func TestSecretsReachTheServiceAndNothingElse(t *testing.T) {
	t.Parallel()
	const token, password = "tok-3f9a1c77", "hunter2hunter2"
	d := newDesk(t)
	var authorised atomic.Int64
	server := d.service(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given == password && r.Header.Get("X-Api-Key") == token && r.URL.Path == "/"+token {
			authorised.Add(1)
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprintf(conn, "%s %s\r\n\r\n", r.Header.Get("Authorization"), token) // no HTTP, and tempting to quote
		conn.Close()
	}, "headers: {X-Api-Key: '${TOKEN}'}, operations: [{path: '/${TOKEN}'}]", "load: {rate: 10}\ntiming: {ramp: 0s, warmup: 0s, measure: 1s}")
	d.env = []string{"TOKEN=" + token}
	p := d.start(append(runService, "--set", "workload.url=http://ann:"+password+"@"+server.Listener.Addr().(*net.TCPAddr).String())...)
	p.wait()
	if step := d.summary().Steps[0]; step.Operations[0].Failed != 10 || authorised.Load() < 10 || step.Verdict != record.Fail && !doubted(step) {
		t.Errorf("%d authorised requests: %+v", authorised.Load(), step)
	}
	written := p.stderr.String() + p.stdout.String()
	_ = filepath.WalkDir(filepath.Join(d.dir, "out"), func(name string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(name)
		written += string(text)
		return err
	})
	for _, secret := range []string{token, password, base64.StdEncoding.EncodeToString([]byte("ann:" + password))} {
		if strings.Contains(written, secret) || !strings.Contains(written, "GET /${TOKEN}") {
			t.Errorf("%s is in the output, or the operation is not", secret)
		}
	}
}

func TestAResumedRunSendsItsSecretsOrIsRefused(t *testing.T) {
	t.Parallel()
	const body = `{"note": "PRIVATE", "password": "SECRET-a"}`
	d := newDesk(t)
	var requests atomic.Int64
	d.service(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if got, _ := io.ReadAll(r.Body); string(got) != body || r.RequestURI != "/in;sid=SECRET-b?token=SECRET-c&q=PRIVATE" {
			t.Errorf("%s came with %s", r.RequestURI, got)
		}
	}, "operations: [{method: POST, path: '/in;sid=SECRET-b?token=SECRET-c&q=PRIVATE', body: '"+body+"'}]",
		"load: {rate: [10, 20]}\ntiming: {ramp: 0s, warmup: 0s, measure: 2s}")
	p := d.start(runService...)
	d.awaitRecords("002", 1)
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.end(130)
	d.start("run", "--resume", "out").end(2, "TILEMARK_SECRET_1 is not set")
	before := requests.Load()
	d.env = []string{"TILEMARK_SECRET_1=SECRET-b", "TILEMARK_SECRET_2=SECRET-c", "TILEMARK_SECRET_3=SECRET-a"}
	if resumed := d.start("run", "--resume", "out"); resumed.wait() == 2 || requests.Load() == before {
		t.Fatalf("the run did not go on:\n%s", &resumed.stderr)
	}
	err := filepath.WalkDir(filepath.Join(d.dir, "out"), func(name string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(name)
		if bytes.Contains(text, []byte("SECRET-")) || bytes.Contains(text, []byte("PRIVATE")) != (filepath.Base(name) == "study.yaml") {
			t.Errorf("%s has a value that it should not, or lacks one", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPausedDriverNamesItself(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"cycle: 100ms, operations: [{limit: {p99: 250ms}}]", "think: 5ms"} {
		d := newDesk(t)
		d.service(answer, keys, "load: {users: 4}\ntiming: {ramp: 0s, warmup: 0s, measure: 5s}")
		p := d.start(runService...)
		d.awaitRecords("001", 1)
		d.signal("driver-1", syscall.SIGSTOP)
		resume := time.AfterFunc(time.Second, func() { _ = syscall.Kill(d.agents()["driver-1"], syscall.SIGCONT) })
		p.end(3, "The driver ran", "late (p99)")
		resume.Stop()
		if s := d.summary(); len(s.Metrics) > 0 {
			t.Errorf("the figures of a paused driver are given as the target's: %+v", s.Metrics)
		}
	}
}
