package toolout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	fioMark    = regexp.MustCompile(`"fio version"\s*:|"io_bytes"\s*:|\(groupid=\d+, jobs=\d+\)|: \(g=\d+\): rw=`)
	fioSignal  = regexp.MustCompile(`fio: terminating on signal \d+`)
	fioFailure = regexp.MustCompile(`(?m)fio: (pid=\d+, err=\s*[1-9]|pid=\d+, got signal|io_u error).*$`)
	fioWarning = regexp.MustCompile(`(?m)^(<\S+> )?(fio|note): .*$`)
	// fioIncidental matches the options that do not make another test, and those that may hold secrets.
	fioIncidental = regexp.MustCompile(`^(name|description|randseed|stonewall|write_.*log|http_.*)$`)
	fioSettings   = []string{"rw", "bs", "iodepth", "numjobs", "ioengine", "direct", "rwmixread"}
)

const (
	fioTotal       = "All clients"
	fioInterimNote = "Only the last report of a run is used; the earlier ones, as from --status-interval, are left out."
)

type fioReport struct {
	Version     string     `json:"fio version"`
	Timestamp   float64    `json:"timestamp"`
	TimestampMS float64    `json:"timestamp_ms"`
	Options     fioOptions `json:"global options"`
	Jobs        []fioJob   `json:"jobs"`
	Clients     []fioJob   `json:"client_stats"`
}

type fioJob struct {
	Name        string     `json:"jobname"`
	Group       int        `json:"groupid"`
	Error       int        `json:"error"`
	TotalErrors int64      `json:"total_err"`
	ETA         float64    `json:"eta"`
	Elapsed     float64    `json:"elapsed"`
	UserCPU     float64    `json:"usr_cpu"`
	SystemCPU   float64    `json:"sys_cpu"`
	Options     fioOptions `json:"job options"`
	Host        string     `json:"hostname"`
	Port        int        `json:"port"`
	Read        fioStats   `json:"read"`
	Write       fioStats   `json:"write"`
	Trim        fioStats   `json:"trim"`
	Sync        fioStats   `json:"sync"`
	Mixed       fioStats   `json:"mixed"` // unified_rw_reporting
}

var fioOperations = [...]string{"read", "write", "trim", "mixed"}

func (j fioJob) stats() [len(fioOperations)]fioStats {
	return [...]fioStats{j.Read, j.Write, j.Trim, j.Mixed}
}

type fioOptions map[string]string

// UnmarshalJSON also takes a list of options for each client, and gives up quietly, since no figure comes from options.
func (o *fioOptions) UnmarshalJSON(data []byte) error {
	var one map[string]string
	var each []map[string]string
	if json.Unmarshal(data, &each) == nil && len(each) > 0 {
		one = each[0]
	} else {
		_ = json.Unmarshal(data, &one)
	}
	*o = one
	return nil
}

func readFio(text string) (Output, error) {
	if line := fioSignal.FindString(text); line != "" {
		return Output{}, fmt.Errorf("fio was interrupted: %s", quote(line))
	}
	if !objectStart.MatchString(text) {
		return readFioText(text)
	}
	reports, err := documents[fioReport](text)
	if err != nil {
		return Output{}, err
	}
	if err := fioError(reports, fioFailure.FindString(text)); err != nil {
		return Output{}, err
	}
	var r reading
	noteFioWarnings(&r, text)
	if reports, err = finalFioReports(&r, reports); err != nil {
		return Output{}, err
	}
	return fioOutput(&r, reports)
}

func noteFioWarnings(r *reading, text string) {
	for _, line := range fioWarning.FindAllString(text, mostNotes) {
		r.note("fio warned: %s.", quote(line))
	}
}

func fioOutput(r *reading, reports []*fioReport) (Output, error) {
	for _, report := range reports {
		if err := report.addTo(r); err != nil {
			return Output{}, err
		}
	}
	return r.output()
}

func fioError(reports []*fioReport, message string) error {
	if message != "" {
		message = ": " + quote(message)
	}
	for _, report := range reports {
		if report == nil {
			continue
		}
		for _, job := range slices.Concat(report.Jobs, report.Clients) {
			if job.Error != 0 {
				return fmt.Errorf("the fio job %s failed with error %d%s", quote(job.Name), job.Error, message)
			}
			if job.TotalErrors != 0 {
				return fmt.Errorf("the fio job %s had %d I/O errors%s", quote(job.Name), job.TotalErrors, message)
			}
		}
	}
	if message != "" {
		return errors.New("fio failed" + message)
	}
	return nil
}

// finalFioReports keeps the last report of each run. Those of --status-interval are running totals, and no repeats.
func finalFioReports(r *reading, reports []*fioReport) (final []*fioReport, err error) {
	unfinished := 0
	for i, report := range reports {
		last := i == len(reports)-1
		switch {
		case report == nil:
			unfinished++
		case !last && reports[i+1].continues(report):
			r.note(fioInterimNote)
		case !last && reports[i+1] == nil && (report.eta() != 0 || i > 0 && report.continues(reports[i-1])):
			// The broken report was probably this run's next, and is counted.
		case report.eta() > 0 && report.eta() != math.MaxInt32: // which is what a run of under three seconds gives
			unfinished++
		default:
			final = append(final, report)
		}
	}
	if len(final) == 0 {
		return nil, truncated("fio's last whole report was written while its jobs still ran")
	}
	r.noteUnfinished(unfinished)
	return final, nil
}

func (f *fioReport) eta() (seconds float64) {
	for _, job := range f.Jobs {
		seconds = max(seconds, job.ETA)
	}
	return seconds
}

// age is the least time, in milliseconds, for which the run has been going.
func (f *fioReport) age() (ms float64) {
	for _, job := range f.Jobs {
		ms = max(ms, (job.Elapsed-1)*1000) // fio rounds it up
		for _, s := range job.stats() {
			ms = max(ms, s.Runtime)
		}
	}
	return ms
}

// continues reports whether the run had already begun when the earlier report was written.
func (f *fioReport) continues(earlier *fioReport) bool {
	sameJob := func(a, b fioJob) bool { return a.Name == b.Name && maps.Equal(a.Options, b.Options) }
	if f == nil || earlier == nil || !slices.EqualFunc(f.Jobs, earlier.Jobs, sameJob) {
		return false
	}
	const second = 1000
	switch {
	case f.TimestampMS > 0:
		gap := f.TimestampMS - earlier.TimestampMS
		return gap > 0 && gap < f.age()
	case f.Timestamp > 0:
		gap := (f.Timestamp - earlier.Timestamp) * second
		return gap > 0 && gap+second <= f.age()
	default:
		return f.age()-earlier.age() > 0.9*second
	}
}

func (f *fioReport) addTo(r *reading) error {
	jobs, err := f.jobsToReport(r)
	if err != nil {
		return err
	}
	uses := map[string]int{}
	for _, copies := range jobs {
		uses[copies[0].Name]++
	}
	for _, copies := range jobs {
		t := r.start(copies[0].Name)
		r.ranWith(t, strings.TrimPrefix(f.Version, "fio-"))
		f.describe(t, copies[0])
		if uses[copies[0].Name] > 1 {
			t.details["group"] = strconv.Itoa(copies[0].Group)
		}
		for i, operation := range fioOperations {
			var stats []fioStats
			for _, job := range copies {
				stats = append(stats, job.stats()[i])
			}
			if err := addFioStats(r, t, operation, stats); err != nil {
				return err
			}
		}
		if len(t.figures) == 0 {
			r.note("The job %s did no I/O.", quote(t.name))
		}
	}
	return nil
}

func (f *fioReport) option(job fioJob, key string) string {
	return cmp.Or(job.Options[key], f.Options[key])
}

func (f *fioReport) describe(t *trial, job fioJob) {
	for _, options := range []fioOptions{f.Options, job.Options} {
		for key, value := range options {
			if slices.Contains(fioSettings, key) {
				t.settings[key] = value
			} else if !fioIncidental.MatchString(key) {
				t.details[key] = value
			}
		}
	}
}

// fioCopies groups the entries that share a name and a group, and so ran at once.
func fioCopies(jobs []fioJob) (copies [][]fioJob) {
	type key struct {
		name  string
		group int
	}
	places := map[key]int{}
	for _, job := range jobs {
		k := key{job.Name, job.Group}
		if _, seen := places[k]; !seen {
			places[k] = len(copies)
			copies = append(copies, nil)
		}
		copies[places[k]] = append(copies[places[k]], job)
	}
	return copies
}
