package http_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
	kind "tilemark/internal/workload/http"
	"tilemark/internal/workload/workloadtest"
)

// files are written beside a study.
type files map[string]string

// configure reads a study, and returns its workload as a driver would get it.
func configure(t *testing.T, text string, beside files) (workload.Workload, *study.Document) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range beside {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	document, err := study.Read(study.Source{Name: "s.yaml", Dir: dir, Text: []byte(text)}, study.Options{})
	if err != nil {
		t.Fatal(err)
	}
	decoded, restored := kind.Kind().New(), kind.Kind().New()
	decoded.Configure(document.Study.Workload.Settings)
	sent, err := json.Marshal(decoded)
	if err != nil || json.Unmarshal(sent, restored) != nil {
		t.Fatalf("the settings do not travel: %v", err)
	}
	return restored.(workload.Workload), document
}

// run drives a study's steps, and returns the last.
func run(t *testing.T, text string, beside files, dial driver.Dial) record.Step {
	t.Helper()
	return runAgainst(t, text, beside, workload.Target{Dial: dial})
}

func runAgainst(t *testing.T, text string, beside files, target workload.Target) (last record.Step) {
	t.Helper()
	w, document := configure(t, text, beside)
	if err := document.Err(); err != nil {
		t.Fatal(err)
	}
	population, err := w.Populate(target)
	if err != nil {
		t.Fatal(err)
	}
	defer population.Close()
	for i, load := range document.Study.Load.Levels {
		plan := record.StepPlan{Number: i + 1, Purpose: record.Fixed, Load: load, Timing: document.Study.Timing.Timing, Rules: []record.Rules{w.Rules(load)}}
		settling, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		population.(driver.Settler).Settle(settling)
		cancel()
		last = workloadtest.Drive(t, population, plan).Judge(nil)
	}
	return last
}

// inMemory serves a handler for a test in simulated time.
func inMemory(t *testing.T, handler http.HandlerFunc) driver.Dial {
	network := workloadtest.NewNetwork()
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(network) }()
	t.Cleanup(func() { server.Close() })
	return network.Dial
}

// shop returns a study of a workload's further keys, with no ramp or warm-up.
func shop(keys, load, window string) string {
	return "workload:\n  kind: http\n  url: http://shop.test\n  " + keys + "\nload: " + load + "\ntiming: {ramp: 0s, warmup: 0s, measure: " + window + "}\n"
}

func expectClean(t *testing.T, step record.Step) {
	t.Helper()
	for _, op := range step.Operations {
		if op.Failed > 0 || op.OK == 0 {
			t.Errorf("%s: %d ok, and %+v", op.Name, op.OK, op.Failures)
		}
	}
}
