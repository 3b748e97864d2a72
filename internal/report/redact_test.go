package report

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// The folder is one that holds literal secrets, as an earlier release wrote it.
func TestNoFormatShowsAValueOfARequest(t *testing.T) {
	const (
		name  = "POST /in;jsessionid=SEKsession"
		study = `workload:
  url: "http://SEKuser@shop/?key=SEKkey&page=SEKpage"
  headers:
    X-Plain: SEKheader
  operations:
    - body: "{\"note\": \"SEKbody\"}"
`
		example = `the reply does not contain "<SEKbody>"`
	)
	failed := func(name, example string) record.Operation {
		return record.Operation{Name: name, Due: 1, Failed: 1, Failures: []record.Failure{
			{Class: record.BadContent, Count: 1, Example: example},
		}}
	}
	reasons := []string{"Most failures were in " + name + " (content: " + example + ")."}
	run := runfolder.Run{Dir: t.TempDir(), Summary: record.Summary{
		Format: record.Format, Complete: true, Verdict: record.Fail, Reasons: reasons,
		Setup:   record.Setup{Platform: "local"},
		Metrics: []record.Metric{{Name: "p99", Of: record.Subject{Operation: name}, Value: 1}},
		Steps: []record.Step{{Number: 1, Verdict: record.Fail, Reasons: reasons, Operations: []record.Operation{
			failed(name, example), failed("home", `the reply does not contain "welcome"`),
		}}},
	}}
	if err := os.WriteFile(filepath.Join(run.Dir, runfolder.StudyFile), []byte(study), 0o600); err != nil {
		t.Fatal(err)
	}
	pair := Pair{Base: run.Summary, Other: run.Summary}
	pair.Gate.Reasons = reasons
	pair.Rows = []record.Row{{Metric: "p99", Of: record.Subject{Operation: name}}}
	for _, format := range Formats() {
		var comparison bytes.Buffer
		if err := WriteComparison(&comparison, pair, format); err != nil {
			t.Fatal(err)
		}
		wantNone(t, render(t, run, format)+comparison.String(), "SEK")
	}
	wantAll(t, render(t, run, HTML), "X-Plain", "page=${HIDDEN}", "POST /in;jsessionid=...")
	wantAll(t, render(t, run, JSON), "welcome", "a text of expect.contains")
}
