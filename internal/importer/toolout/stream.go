package toolout

import (
	"fmt"
	"regexp"
	"strings"

	"tilemark/internal/record"
)

var (
	streamHeader  = regexp.MustCompile(`Function +(?:Best )?Rate \(?([MG])B/s`)
	streamMark    = regexp.MustCompile(`STREAM [vV]ersion \$|` + streamHeader.String())
	streamVersion = regexp.MustCompile(`Revision: (\d[\d.]*)`)
	streamRow     = regexp.MustCompile(`(?m)^ *(Copy|Scale|Add|Triad): *(.*)$`)
	streamFailure = regexp.MustCompile(`(?m)Failed Validation.*$`)
	streamSize    = regexp.MustCompile(`Array size *= *(\d+)`)
	streamThreads = regexp.MustCompile(`Number of Threads (?:counted|requested) *= *(\d+)`)
	streamTicks   = regexp.MustCompile(`\(= *(1?\d) +clock ticks\)`)
	streamKernels = []string{"Copy", "Scale", "Add", "Triad"}
)

func streamRate(kernel string) kind {
	return rate("stream_"+strings.ToLower(kernel), record.BytesPerSecond)
}

func readSTREAM(text string) (Output, error) {
	if line := streamFailure.FindString(text); line != "" {
		return Output{}, fmt.Errorf("STREAM failed its validation: %s", quote(line))
	}
	banner := "STREAM version"
	if !strings.Contains(text, banner) {
		banner = "This system uses"
	}
	return readRuns(text, banner, "Solution Validates", addSTREAMRun)
}

func addSTREAMRun(r *reading, run string) error {
	scale := map[string]float64{"M": 1e6, "G": 1e9}[capture(streamHeader, run)]
	rows := streamRow.FindAllStringSubmatch(run, -1)
	if scale == 0 || len(rows) != len(streamKernels) {
		return truncated("STREAM's table should have a header and the rows %s", strings.Join(streamKernels, ", "))
	}
	t := r.start("")
	r.ranWith(t, capture(streamVersion, run))
	t.settings["array_size"] = capture(streamSize, run)
	for _, threads := range streamThreads.FindAllStringSubmatch(run, -1) { // the count follows the request
		t.settings["threads"] = threads[1]
	}
	for i, row := range rows {
		values, ok := numbers(strings.Fields(row[2]), 4)
		if !ok || row[1] != streamKernels[i] {
			return truncated("STREAM's %s row should have a rate and three times, and is %s",
				streamKernels[i], quote(row[0]))
		}
		t.add(streamRate(row[1]), "", values[0]*scale)
	}
	noteCoarseClock(r, run)
	return nil
}

func noteCoarseClock(r *reading, run string) {
	if ticks := capture(streamTicks, run); ticks != "" {
		r.note("STREAM's kernels took about %s clock ticks where it asks for 20, "+
			"so its rates are rough; use larger arrays.", ticks)
	}
}
