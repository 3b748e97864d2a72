package report

import (
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func render(tb testing.TB, run runfolder.Run, format Format) string {
	tb.Helper()
	var out strings.Builder
	must(tb, Write(&out, run, format))
	return out.String()
}

func wantAll(t *testing.T, report string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(report, part) {
			t.Errorf("the report lacks %q", part)
		}
	}
}

func wantNone(t *testing.T, report string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(report, part) {
			t.Errorf("the report has %q", part)
		}
	}
}

// TestScenarios leaves each HTML report behind when it is run with -artifacts, to be looked at.
func TestScenarios(t *testing.T) {
	charts := map[string]int{
		"search": 3, "at-least": 3, "interrupted": 3, "long-list": 3, "one-step": 1, "no-samples": 1,
		"tiles": 3, "tile-levels": 3, "many-tiles": 3, "lone-store": 1, "scale-cpus": 3, "scale-instances": 3,
	}
	all := maps.Clone(scenarios)
	maps.Copy(all, deploymentScenarios)
	for name, build := range all {
		t.Run(name, func(t *testing.T) {
			s := newSynthetic(t)
			build(s)
			run := s.read()

			text, golden := render(t, run, Text), filepath.Join("testdata", name+".txt")
			if *update {
				must(t, os.WriteFile(golden, []byte(text), 0o666))
			}
			want, err := os.ReadFile(golden)
			must(t, err)
			if text != string(want) {
				t.Errorf("the text differs from %s; if that is meant, run with -update. Got:\n%s", golden, text)
			}
			for line := range strings.Lines(text) {
				if ansi.StringWidth(line) > textWidth {
					t.Errorf("too wide: %s", line)
				}
			}

			stored, err := os.ReadFile(filepath.Join(run.Dir, runfolder.SummaryFile))
			must(t, err)
			if render(t, run, JSON) != string(stored) {
				t.Error("the JSON report differs from summary.json")
			}

			html := render(t, run, HTML)
			must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name+".html"), []byte(html), 0o666))
			checkHTML(t, html)
			if got := strings.Count(html, `class="chart"`); got != charts[name] {
				t.Errorf("%d charts, want %d", got, charts[name])
			}
		})
	}
}

// checkHTML holds a report to what every one promises.
func checkHTML(t *testing.T, html string) {
	t.Helper()
	wantNone(t, html, "<script", "src=", "url(", "@import", `href="http`, "NaN", "+Inf", "-Inf", "ZgotmplZ")
	for _, svg := range regexp.MustCompile(`(?s)<svg.*?</svg>`).FindAllString(html, -1) {
		for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
			_, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
		}
	}
	for _, link := range regexp.MustCompile(`href="#([^"]*)"`).FindAllStringSubmatch(html, -1) {
		wantAll(t, html, `id="`+link[1]+`"`)
	}
}

func TestNamesStayText(t *testing.T) {
	const nasty = "<script>\x1b[31mx\x07\u202e\r"
	s := newSynthetic(t)
	for _, users := range []int{100, 200} {
		step := s.step(record.Fixed, users, 10)
		step.Variant, step.Reasons, step.Usage[0].Node = nasty, []string{nasty + "\n" + nasty}, nasty
		step.Operations = step.Operations[3:5]
		step.Operations[0].Name, step.Operations[0].Instance = nasty, nasty
		step.Operations[0].Failures = []record.Failure{{Class: nasty, Count: 1, Example: nasty}}
	}
	s.summary.Name, s.summary.Verdict, s.summary.Notes, s.summary.Labels = nasty, nasty, []string{nasty}, []record.Label{nasty}
	s.summary.Setup.Platform, s.summary.Setup.Hosts[0].CPUModel = nasty, nasty
	run := s.read()

	text, html := render(t, run, Text), render(t, run, HTML)
	wantNone(t, text+html, "\x1b", "[31m", "\x07", "\u202e", "\r")
	wantAll(t, text, "<script>x/<script>x")
	wantAll(t, html, "&lt;script&gt;x/&lt;script&gt;x p99")
	checkHTML(t, html)
}

func TestDamageIsNamedAndTheRestIsShown(t *testing.T) {
	s := newSynthetic(t)
	scenarios["interrupted"](s)
	run := s.read()

	must(t, os.WriteFile(filepath.Join(run.Dir, "steps", "001", "seconds.jsonl"), []byte("oops\n"), 0o666))
	wantAll(t, render(t, run, HTML), "seconds.jsonl: line 1 is damaged", "<h2>Timeline", "unfinished")

	must(t, os.WriteFile(filepath.Join(run.Dir, "steps", "001", "plan.json"), []byte("oops\n"), 0o666))
	wantAll(t, render(t, run, Text), "plan.json:", "1,000 users")
	wantAll(t, render(t, run, HTML), "plan.json: is damaged", "1,000 users")
}

func TestSummaryAlone(t *testing.T) {
	s := newSynthetic(t)
	scenarios["at-least"](s)
	html := render(t, runfolder.Run{Summary: s.summary}, HTML)
	wantAll(t, html, "maximum at least 1,000 users", "Latency against load")
	wantNone(t, html, "<h2>Timeline", "could not be read")
}

// The contract's example summary has no step numbers, so nothing may depend on them.
func TestStepsWithoutNumbers(t *testing.T) {
	run := runfolder.Run{Summary: record.Summary{Verdict: record.Pass, Steps: []record.Step{
		{Load: record.Load{Users: 11}, Verdict: record.Pass}, {Load: record.Load{Users: 22}, Verdict: record.Pass},
	}}}
	html := render(t, run, HTML)
	wantAll(t, html, "11 users (step 1)", "22 users (step 2)")
	checkHTML(t, html)
}

func TestARunThatPassedShowsNoFailureThatDidNotCount(t *testing.T) {
	at := func(users int, verdict record.Verdict, aborted bool) record.Step {
		return record.Step{Purpose: record.Fixed, Load: record.Load{Users: users}, Verdict: verdict, Aborted: aborted}
	}
	resumed := runfolder.Run{Summary: record.Summary{Complete: true, Verdict: record.Pass, Steps: []record.Step{at(11, record.Fail, true), at(11, record.Pass, false)}}}
	wantNone(t, render(t, resumed, Text), "1 of 2", "did not pass")
	wantAll(t, render(t, resumed, JUnit), `tests="2" failures="0" errors="0" skipped="0"`)

	edge := runfolder.Run{Summary: record.Summary{Complete: true, Verdict: record.Pass, Steps: []record.Step{at(22, record.Fail, false), at(11, record.Pass, false)}}}
	wantAll(t, render(t, edge, JUnit), `tests="3" failures="0" errors="0" skipped="1"`)
}

func TestTheGapAboveAMaximumOfTilesIsStatedAsItWas(t *testing.T) {
	for gap, want := range map[float64]string{0: "0.2 tile", 50.0/49 - 1: "1 tile"} {
		s := record.Summary{Search: &record.Search{Axis: record.Tiles, Resolution: gap}, Metrics: []record.Metric{{Name: "max_tiles", Value: 49}}}
		if html := render(t, runfolder.Run{Summary: s}, HTML); !regexp.MustCompile(`search resolution(<[^>]*>|\s)*` + want).MatchString(html) {
			t.Errorf("the resolution is not %s", want)
		}
	}
}

func TestWithoutLimitsLatencyIsShownAsItIs(t *testing.T) {
	s := newSynthetic(t)
	for _, users := range []int{100, 200} {
		step := s.step(record.Fixed, users, 10)
		for i := range step.Operations {
			step.Operations[i].Limits = nil
		}
	}
	f := latencyFigure(s.summary)
	if panel := f.Chart.Panels[0]; panel.Limit != nil || len(panel.Lines) != len(model)-2 {
		t.Errorf("limit %v and %d lines; want no limit, and no line for the poll or the delivery", panel.Limit, len(panel.Lines))
	}
}

func TestManyInstancesKeepTheOneThatFailed(t *testing.T) {
	s := newSynthetic(t)
	for _, users := range []int{100, 200} {
		step := s.step(record.Fixed, users, 10)
		operations := step.Operations
		step.Operations = nil
		for tile := range 200 {
			for _, op := range operations {
				op.Instance = fmt.Sprintf("tile-%d", tile)
				step.Operations = append(step.Operations, op)
			}
		}
		step.Operations[len(step.Operations)-2].Verdict = record.Fail
	}
	run := s.read()
	text, html := render(t, run, Text), render(t, run, HTML)
	wantAll(t, text, "tile-199/GetNextBid", "of 3400 operations")
	wantAll(t, html, "tile-199/GetNextBid", "of 3400 operations")
	if lines := strings.Count(text, "\n"); lines > 150 || len(html) > 250_000 {
		t.Errorf("%d lines of text and %d bytes of HTML", lines, len(html))
	}
}

func TestUnknownFormat(t *testing.T) {
	err := Write(io.Discard, runfolder.Run{}, "pdf")
	if err == nil || !strings.Contains(err.Error(), "text html json") {
		t.Errorf("got %v, want the list of formats", err)
	}
}

func BenchmarkHTMLOfAnHour(b *testing.B) {
	s := newSynthetic(b)
	s.step(record.Fixed, 6000, 3600)
	run := s.read()
	var html string
	for b.Loop() {
		html = render(b, run, HTML)
	}
	b.ReportMetric(float64(len(html)), "B/report")
	records, err := os.Stat(filepath.Join(run.Dir, "steps", "001", "seconds.jsonl"))
	must(b, err)
	b.ReportMetric(float64(records.Size()), "B/records")
	must(b, os.WriteFile(filepath.Join(b.ArtifactDir(), "hour.html"), []byte(html), 0o666))
}
