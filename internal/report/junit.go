package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
	"tilemark/internal/runfolder"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// caseOf returns a test case: a failure for a missed limit, and an error for a result that cannot be trusted.
func caseOf(name string, verdict record.Verdict, reasons []string) junitCase {
	c := junitCase{Name: phrase.Line(name)}
	lines := phrase.Lines(strings.Join(reasons, "\n"))
	message := &junitMessage{lines[0], strings.Join(lines, "\n")}
	switch verdict {
	case record.Fail:
		c.Failure = message
	case record.Invalid:
		c.Error = message
	case record.NotJudged:
		c.Skipped = message
	default:
		c.Output = message.Text
	}
	return c
}

func (all *junitSuites) add(name string, cases ...junitCase) {
	if len(cases) == 0 {
		return
	}
	suite := junitSuite{junitCounts: junitCounts{Name: name}}
	for _, c := range cases {
		c.Class = all.Name + "." + name
		suite.Cases = append(suite.Cases, c)
		for _, counts := range []*junitCounts{&suite.junitCounts, &all.junitCounts} {
			counts.Tests++
			switch {
			case c.Failure != nil:
				counts.Failures++
			case c.Error != nil:
				counts.Errors++
			case c.Skipped != nil:
				counts.Skipped++
			}
		}
	}
	all.Suites = append(all.Suites, suite)
}

func (all *junitSuites) write(w io.Writer) error {
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

// writeJUnit has no case for a search's steps, some of which are meant to fail.
func writeJUnit(w io.Writer, run runfolder.Run) error {
	s := normalize(run.Summary)
	o := outcomeOf(s)
	all := &junitSuites{junitCounts: junitCounts{Name: o.Name}}
	whole := resultCase(s, o.Headline)
	var figures textPage
	figures.section(newSection("Metrics", wide, metricsTable(s, full.limits().metrics)))
	whole.Output += figures.String()
	all.add("run", whole)
	var steps, variants []junitCase
	for _, step := range s.Steps {
		if s.Search == nil && step.Purpose != record.Probe && step.Purpose != record.Confirm {
			// A run passes in spite of the steps that only show where its limit lies.
			if step.Verdict == record.Fail && s.Verdict == record.Pass {
				step.Verdict = record.NotJudged
			}
			c := caseOf(strings.TrimPrefix(turnOf(s, step)+", "+levelOf(step), ", "), step.Verdict, step.Reasons)
			c.Seconds = step.Seconds
			c.Output = phrase.Headlines(step.Metrics)
			for _, why := range missingPowerReasons(step.Power) {
				c.Output += "\n" + phrase.Line(why)
			}
			steps = append(steps, c)
		}
	}
	all.add("steps", steps...)
	for _, v := range s.Variants {
		if v.LeftOut != "" {
			variants = append(variants, caseOf(v.Name, record.NotJudged, []string{v.LeftOut}))
		}
	}
	all.add("left out", variants...)
	if c := comparisonIn(s); c != nil {
		all.add("comparison", c.cases()...)
	}
	return all.write(w)
}

// resultCase is the run as a whole. It does not pass if a gate fails, nor if one that decides the run cannot tell.
func resultCase(s record.Summary, headline string) junitCase {
	switch verdict := verdictOf(s); {
	case verdict == regressed:
		reasons := slices.Concat([]string{regressedReason}, s.Gate.Reasons, []string{headline})
		return caseOf("result", record.NotJudged, reasons)
	case verdict != s.Verdict && verdict != record.Pass:
		return caseOf("result", verdict, slices.Concat(s.Gate.Reasons, s.Reasons, []string{headline}))
	}
	return caseOf("result", s.Verdict, append(slices.Clone(s.Reasons), headline))
}

func compareJUnit(w io.Writer, pair Pair) error {
	all := &junitSuites{junitCounts: junitCounts{Name: "compare"}}
	all.add("comparison", pair.comparison().cases()...)
	return all.write(w)
}

// cases has the gate, each headline figure, and any other that stops the gate. One that is not settled is skipped.
func (c *comparison) cases() []junitCase {
	cases := []junitCase{caseOf("gate", c.gate.Verdict, c.gate.Reasons)}
	for _, r := range c.topRows(len(c.rows), true) {
		verdict := record.Pass
		if r.Regression {
			verdict = record.Fail
		} else if r.Verdict == record.Inconclusive || r.Unsettled {
			verdict = record.NotJudged
		}
		name := slices.DeleteFunc([]string{r.Of.Variant, phrase.Of(r.Of), r.Metric}, func(part string) bool {
			return part == ""
		})
		cases = append(cases, caseOf(strings.Join(name, ", "), verdict, []string{c.sentence(r)}))
	}
	return cases
}
