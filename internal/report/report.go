// Package report presents a run, from its folder alone.
//
// A report for people is made in two stages. The list in sections.go turns a run or a comparison into a document,
// which holds sentences, facts, tables and charts in no particular format (document.go). A renderer then writes that
// document, and knows nothing of runs (text.go, html.go). The formats for programs are written from the summary.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// Format is a kind of report.
type Format string

// The formats.
const (
	Text     Format = "text"
	HTML     Format = "html"
	JSON     Format = "json"
	CSV      Format = "csv"
	JUnit    Format = "junit"
	Benchfmt Format = "benchfmt"
)

// writer writes one format.
type writer struct {
	format  Format
	write   func(io.Writer, runfolder.Run) error
	compare func(io.Writer, Pair) error
}

// documentWriter returns the writer of a format that renders the sections, in their short or their full form.
func documentWriter(format Format, f form, render func(io.Writer, document) error) writer {
	return writer{
		format:  format,
		write:   func(w io.Writer, run runfolder.Run) error { return render(w, runDocument(run, f)) },
		compare: func(w io.Writer, pair Pair) error { return render(w, pairDocument(pair, f)) },
	}
}

var writers = []writer{
	documentWriter(Text, short, renderText),
	documentWriter(HTML, full, renderHTML),
	{JSON, writeJSON, compareJSON},
	{CSV, writeCSV, compareCSV},
	{JUnit, writeJUnit, compareJUnit},
	{Benchfmt, writeBenchfmt, compareBenchfmt},
}

// Formats lists the formats that Write knows, the default first.
func Formats() []Format {
	var formats []Format
	for _, writer := range writers {
		formats = append(formats, writer.format)
	}
	return formats
}

// Write writes a report of a run, finished or not. A damaged plan or record
// does not stop it: the report says what it had to leave out. No report shows
// the header values, bodies or query values of requests, whatever the folder holds.
func Write(w io.Writer, run runfolder.Run, format Format) error {
	run, err := redactRun(run)
	if err != nil {
		return err
	}
	for _, writer := range writers {
		if writer.format == format {
			return writer.write(w, run)
		}
	}
	return fmt.Errorf("unknown report format %q; the formats are %v", format, Formats())
}

// Pair is a comparison, and the two runs that it is of.
type Pair struct {
	record.Comparison
	Base, Other record.Summary
}

// WriteComparison writes a report of a comparison.
func WriteComparison(w io.Writer, pair Pair, format Format) error {
	pair, err := redactPair(pair)
	if err != nil {
		return err
	}
	for _, writer := range writers {
		if writer.format == format {
			return writer.compare(w, pair)
		}
	}
	return fmt.Errorf("unknown report format %q; the formats are %v", format, Formats())
}

// normalize readies a summary for a report. It numbers steps that were written without numbers, and shortens the
// reasons of a step that can have some for each of its many instances. In a complete run it drops each step that a
// fault aborted and that was run again, so that the report shows it as one that did not finish.
func normalize(s record.Summary) record.Summary {
	s.Steps = slices.Clone(s.Steps)
	for i, step := range s.Steps {
		s.Steps[i].Number = cmp.Or(step.Number, i+1)
		if grouped(step) {
			s.Steps[i].Reasons = firstReasons(step.Reasons)
		}
	}
	s.Steps = slices.DeleteFunc(s.Steps, func(step record.Step) bool { return !step.Stands() && s.Complete })
	if slices.ContainsFunc(s.Steps, grouped) {
		s.Reasons = firstReasons(s.Reasons)
	}
	return s
}

// firstReasons cuts a long list of reasons short, and says so.
func firstReasons(reasons []string) []string {
	const most = 6
	if len(reasons) <= most+1 {
		return reasons
	}
	return append(reasons[:most:most], "There are more reasons in summary.json.")
}

func writeJSON(w io.Writer, run runfolder.Run) error {
	data, err := runfolder.EncodeSummary(run.Summary)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func compareJSON(w io.Writer, pair Pair) error {
	data, err := runfolder.EncodeComparison(pair.Comparison)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
