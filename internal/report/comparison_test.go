package report

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// regressedRun met its limits, and has a gate that fails on a figure that is no headline.
func regressedRun() record.Summary {
	home := record.Subject{Variant: "change", Operation: "home"}
	latency := func(variant string, samples ...float64) record.Metric {
		m := record.NewMetric("p50", home, record.Milliseconds, record.Lower, record.Mean(samples))
		m.Of.Variant, m.Samples, m.Headline = variant, samples, true
		return m
	}
	return record.Summary{
		Name: "g", Complete: true, Verdict: record.Pass, Variants: []record.Variant{{Name: "main"}, {Name: "change"}},
		Metrics: []record.Metric{latency("main", 1, 1, 64), latency("change", 5, 5, 5)},
		Gate:    &record.Gate{Verdict: record.Fail, Margin: 0.05, Reasons: []string{"Plainly worse."}},
		Comparisons: []record.Row{{
			Metric: "p50", Of: home, Unit: record.Milliseconds, Better: record.Lower, Headline: true,
			Baseline: 4, Candidate: 5, Change: new(0.25), Low: new(-0.5), High: new(2.0), Verdict: record.Inconclusive,
		}, {
			Metric: record.FailureRate, Of: home, Unit: record.Ratio, Better: record.Lower, Watched: true,
			Candidate: 0.04, Verdict: record.Worse, Regression: true,
		}},
	}
}

func reportOf(t *testing.T, s record.Summary, format Format) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, runfolder.Run{Summary: s}, format); err != nil {
		t.Fatal(err)
	}
	return &out
}

func TestNoReportOpensWithAPassAboveAGateThatFails(t *testing.T) {
	for _, c := range []struct {
		gated   bool
		servers int
		want    string
	}{{true, 0, "fail"}, {false, 0, "regression"}, {true, 1, "fail"}, {false, 1, "regression"}} {
		s := regressedRun()
		s.Gated, s.Variants[0].Servers = c.gated, c.servers
		text := reportOf(t, s, Text).String()
		if !strings.HasPrefix(text, strings.ToUpper(c.want)) || !strings.Contains(text, "margin of 5%: fails") {
			t.Errorf("%+v in text:\n%s", c, text)
		}
		if !strings.Contains(reportOf(t, s, HTML).String(), `<p class="run"><span class="verdict `+c.want+`">`) {
			t.Errorf("%+v: the page opens with another verdict", c)
		}
		var suites junitSuites
		if err := xml.NewDecoder(reportOf(t, s, JUnit)).Decode(&suites); err != nil {
			t.Fatal(err)
		}
		if whole := suites.Suites[0].Cases[0]; (whole.Failure != nil) != c.gated || (whole.Skipped != nil) == c.gated {
			t.Errorf("%+v in JUnit: %+v", c, whole)
		}
	}
}

func TestAFigureThatFailsTheGateIsShownThoughItIsNoHeadline(t *testing.T) {
	const sentence = "home: change is worse than main in failure rate: 4% against 0%."
	for _, format := range []Format{Text, HTML, JUnit} {
		if !strings.Contains(reportOf(t, regressedRun(), format).String(), sentence) {
			t.Errorf("%s does not say so", format)
		}
	}
	bars := comparisonIn(regressedRun()).bars()[1].Bars
	if bars[0].Length != 0 || bars[1].Length != 100 || bars[1].Text != "4%, worse" {
		t.Errorf("%+v", bars)
	}
}

func TestCSVGivesTheMeansThatAChangeIsOf(t *testing.T) {
	rows, err := csv.NewReader(reportOf(t, regressedRun(), CSV)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, row := range rows[1:] {
		var cells []string
		for _, name := range []string{"metric", "variant", "value", "change", "regression"} {
			cells = append(cells, row[slices.Index(rows[0], name)])
		}
		got = append(got, strings.Join(cells, ","))
	}
	want := []string{
		"p50,main,4,,", "p50,change,5,0.25,false", "failure_rate,main,0,,", "failure_rate,change,0.04,,true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}
