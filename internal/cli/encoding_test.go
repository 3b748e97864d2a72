package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// peace is "Мир" in Windows-1251.
const peace = "\xcc\xe8\xf0"

func TestFilesInAnotherEncodingAreRefusedUntilItIsNamed(t *testing.T) {
	t.Parallel()
	var requests sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests.Store(r.URL.Path+" "+string(body), true)
	}))
	defer server.Close()
	d := newDesk(t)
	d.write("rows.csv", "word\n"+peace+"\n")
	d.write("body.json", `["`+peace+`"]`)
	d.write("s.yaml", "load: {users: 1}\nname: "+peace+"\ntiming: {ramp: 0, warmup: 0, measure: 1s}\n"+
		"workload: {kind: http, url: '"+server.URL+"', cycle: 100ms, data: rows.csv,\n"+
		"  operations: [{method: POST, path: '/{{word}}', body_file: body.json}]}\n")
	for _, command := range []string{"run", "plan", "doctor", "clean"} {
		d.start(command, "s.yaml").end(2, "s.yaml: line 2 is not valid UTF-8", "set --encoding to")
	}
	d.start("plan", "s.yaml", "--encoding", "ansi").end(2, "--encoding names no known encoding")
	d.start("plan", "s.yaml", "--encoding", "cp1251").end(2,
		"rows.csv: line 2 is not valid", "set workload.encoding to", "set workload.operations[0].encoding to")
	d.start("run", "s.yaml", "--encoding", "cp1251", "--out", "out",
		"--set", "workload.encoding=cp1251", "--set", "workload.operations.0.encoding=cp1251").wait()
	_, sent := requests.Load(`/Мир ["Мир"]`)
	if !sent || !strings.Contains(d.read("out/study.yaml"), `"Мир"`) {
		t.Errorf("the request was sent: %v; the study is %s", sent, d.read("out/study.yaml"))
	}
	d.start("plan", "out/study.yaml").end(0, "Мир") // This is what resuming reads.

	d.write("job.fio", "["+peace+"]\nrw=read\n")
	storage := []string{"plan", "storage", "--set", "workload={kind: storage, workers: 1, profile_file: job.fio}"}
	d.start(storage...).end(2, "line 1 is not valid", "set workload.encoding to")
	named := d.start(append(storage, "--set", "workload.encoding=cp1251")...)
	named.wait() // Its exit code depends on whether this machine has fio.
	if !strings.Contains(named.stdout.String(), "Мир") {
		t.Errorf("the plan is %s", &named.stdout)
	}
	d.start("plan", "storage", "--set", "workload.encoding=cp1251").end(2, "workload.profile_file, which is not given")

	d.write("redis.csv", "\"test\",\"rps\"\n\"GET "+peace+"\",\"10.00\"\n")
	d.start("import", "redis.csv").end(2, "redis.csv: line 2 is not valid", "set --encoding to")
	d.start("import", "redis.csv", "--encoding", "cp1251").end(0, "GET Мир")
}
