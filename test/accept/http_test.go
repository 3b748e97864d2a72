//go:build accept && linux

package accept

import (
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tilemark/internal/record"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// studyOf writes a study of a URL, and returns its path. Without a window it has the profile's timing.
func studyOf(t *testing.T, url, keys, load, window string) string {
	text := fmt.Sprintf("workload: {kind: http, url: '%s', %s}\nload: %s\n", url, keys, load)
	if window != "" {
		text += "timing: {ramp: 0s, warmup: 0s, measure: " + window + "}\n"
	}
	path := filepath.Join(t.TempDir(), "study.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func hold(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

const limited = "operations: [{name: get, limit: {p99: 500ms}}]"

func TestHTTPKnownTruths(t *testing.T) {
	binary := build(t)
	for _, load := range []string{"{rate: 1000}", "{users: 100}"} {
		thaw := sync.OnceValue(func() time.Time { return time.Now().Add(10 * time.Second) })
		frozen := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if left := time.Until(thaw()); left > 0 && left < 2*time.Second {
				hold(r, left)
			}
		})
		r, _ := run(t, binary, 1, studyOf(t, frozen, "cycle: 100ms, "+limited, load, "20s"))
		p99 := *r.Summary.Steps[0].Operations[0].P99
		if t.Logf("RESULT %s, frozen for 2 s of 20: p99 %v", load, p99); math.Abs(float64(p99)/1800-1) > 0.1 {
			t.Error("that is not 1.8 s")
		}

		var requests, refused atomic.Int64
		tenth := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1)%10 == 0 {
				refused.Add(1)
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		r, _ = run(t, binary, 1, studyOf(t, tenth, "cycle: 1s, "+limited, load, "10s"))
		// Load goes on while the window's last reply is awaited. The server counts that too, and the records keep it apart.
		var after record.Tallies
		for second, err := range r.Seconds(1) {
			if err != nil {
				t.Fatal(err)
			}
			after.Add(second.Unmeasured...)
		}
		op := r.Summary.Steps[0].Operations[0]
		late := after.Of(op.Name)
		t.Logf("RESULT %s, every tenth refused: ok %d and failed %d, with %d and %d after the window; the server counted %d and %d",
			load, op.OK, op.Failed, late.OK(), late.Failed(), requests.Load()-refused.Load(), refused.Load())
		if op.Failed+late.Failed() != refused.Load() || op.Due+late.Due() != requests.Load() {
			t.Error("they differ")
		}
	}
	var requests atomic.Int64
	holding := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%50 == 0 {
			hold(r, time.Minute)
		}
	})
	r, _ := run(t, binary, 1, studyOf(t, holding, "timeout: 2s, "+limited, "{rate: 500}", "10s"))
	op := r.Summary.Steps[0].Operations[0]
	if t.Logf("RESULT 2%% held: %d of %d failed, p99 %v, %s", op.Failed, op.Due, *op.P99, op.Verdict); op.Verdict != record.Fail || *op.P99 < 2000 {
		t.Error("the limit was not missed")
	}
}

func TestHTTPSearch(t *testing.T) {
	const capacity = 700
	binary := build(t)
	for _, axis := range []string{"rate", "users"} {
		var mu sync.Mutex
		var free time.Time
		url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			if now := time.Now(); free.Before(now) {
				free = now
			}
			free = free.Add(time.Second / capacity)
			wait := time.Until(free)
			mu.Unlock()
			hold(r, wait)
		})
		r, took := run(t, binary, 0, studyOf(t, url, "cycle: 1s, "+limited, "{find: "+axis+"}", ""))
		found := r.Summary.Metrics[0]
		if t.Logf("RESULT %s %v on a capacity of %d, in %v", found.Name, found.Value, capacity, took); found.AtLeast || found.Value < 0.9*capacity || found.Value > 1.05*capacity {
			t.Error("that is off")
		}
	}
}

func TestHTTPHostileServers(t *testing.T) {
	binary := build(t)
	forever := func(conn net.Conn, first, again string, pause time.Duration) {
		_, err := io.WriteString(conn, first)
		for piece := []byte(again); err == nil; time.Sleep(pause) {
			_, err = conn.Write(piece)
		}
	}
	const head = "HTTP/1.1 200 OK\r\n"
	for name, behave := range map[string]func(net.Conn){
		"never answers":  func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
		"resets":         func(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) },
		"drips a header": func(conn net.Conn) { forever(conn, head+"X: ", "x", 100*time.Millisecond) },
		"drips a body":   func(conn net.Conn) { forever(conn, head+"Content-Length: 9999\r\n\r\n", "x", 100*time.Millisecond) },
		"endless header": func(conn net.Conn) { forever(conn, head, strings.Repeat("X: y\r\n", 1000), 0) },
		"endless body":   func(conn net.Conn) { forever(conn, head+"\r\n", strings.Repeat("x", 1<<16), 0) },
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			defer conn.Close()
			behave(conn)
		})
		for _, load := range []string{"{users: 50}", "{rate: 50}"} {
			const keys = "timeout: 2s, operations: [{limit: {p99: 500ms}, capture: {id: {json: id}}}]"
			r, took := run(t, binary, 1, studyOf(t, url, keys, load, "5s"))
			step := r.Summary.Steps[0]
			memory := usage(t, step, true).Memory >> 20
			t.Logf("RESULT %s at %s: %s in %v, the driver at %d MiB: %+v", name, load, step.Verdict, took, memory, step.Operations[0].Failures)
			if took > 10*time.Second || memory > 150 || step.Operations[0].OK > 0 {
				t.Error("that is late, large or flattering")
			}
		}
	}
}

func TestHTTPTroubledDriver(t *testing.T) {
	binary := build(t)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	for name, trouble := range map[string]func(pid int) error{
		"paused": func(pid int) error {
			time.AfterFunc(2*time.Second, func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
			return syscall.Kill(pid, syscall.SIGSTOP)
		},
		"starved":              func(pid int) error { return starve(t, pid) },
		"short of descriptors": func(pid int) error { return unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 4, Max: 4}, nil) },
	} {
		for _, load := range []string{"{rate: 500}", "{users: 2}"} {
			r := start(t, []string{"taskset", "-c", "0", binary}, studyOf(t, url, "think: 1ms, "+limited, load, "8s"))
			r.awaitSeconds(1)
			if err := trouble(r.agent("driver-1")); err != nil {
				t.Fatal(err)
			}
			result, _ := r.end(3)
			reason := result.Summary.Reasons[0]
			t.Logf("RESULT %s at %s: exit 3: %s", name, load, reason)
			if culprit := map[bool]string{true: "Other programs", false: "The driver"}[name == "starved"]; !strings.HasPrefix(reason, culprit) {
				t.Errorf("the reason does not start with %q", culprit)
			}
		}
	}
}

// starve gives a process the lowest priority, and its CPU two other things to do for a while.
func starve(t *testing.T, pid int) error {
	for range 2 {
		spin := exec.Command("timeout", "8", "taskset", "-c", "0", "sh", "-c", "while :; do :; done")
		if err := spin.Start(); err != nil {
			return err
		}
		t.Cleanup(func() { _ = spin.Wait() })
	}
	return syscall.Setpriority(syscall.PRIO_PGRP, pid, 19)
}
