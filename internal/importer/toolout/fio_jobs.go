package toolout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/record"
)

// FioJob is what one of fio's jobs did.
type FioJob struct {
	Name               string
	Read, Write, Flush Flow
	// Busy is the share of its time that it spent on a CPU.
	Busy float64
}

// Flow is I/O of one kind, by one job or by several that ran at once. Latency runs from submission to completion.
type Flow struct {
	PerSecond, BytesPerSecond float64
	Runtime                   time.Duration
	// Latency has fio's own buckets, each at its middle, which is within 0.8% of its samples.
	Latency record.Histogram
	// waited is the sum of all latencies.
	waited record.Millis
}

// Plus returns the sum of two flows that ran at once.
func (f Flow) Plus(other Flow) Flow {
	return Flow{
		PerSecond:      f.PerSecond + other.PerSecond,
		BytesPerSecond: f.BytesPerSecond + other.BytesPerSecond,
		Runtime:        max(f.Runtime, other.Runtime),
		Latency:        f.Latency.Merge(other.Latency),
		waited:         f.waited + other.waited,
	}
}

// Mean returns the mean latency of a flow that has any.
func (f Flow) Mean() record.Millis { return f.waited / record.Millis(f.Latency.Count()) }

// FioJobs reads one whole run that had --output-format=json+ and lat_percentiles=1. The notes are fio's warnings.
func FioJobs(text []byte) (jobs []FioJob, notes []string, _ error) {
	if _, err := ParseAs(Fio, text); err != nil {
		return nil, nil, err
	}
	reports, err := documents[fioReport](string(text))
	if err != nil || len(reports) != 1 || len(reports[0].Jobs) == 0 {
		return nil, nil, cmp.Or(err, errors.New("fio did not give exactly one report"))
	}
	for _, job := range reports[0].Jobs {
		read, badRead := job.Read.flow()
		write, badWrite := job.Write.flow()
		flush, badFlush := job.Sync.flow()
		if err := cmp.Or(badRead, badWrite, badFlush); err != nil {
			return nil, nil, fmt.Errorf("the fio job %s %w", quote(job.Name), err)
		}
		jobs = append(jobs, FioJob{job.Name, read, write, flush, (job.UserCPU + job.SystemCPU) / 100})
	}
	for _, line := range fioWarning.FindAllString(string(text), -1) {
		if len(notes) < mostNotes && !strings.Contains(line, "connected to NBD server") {
			notes = append(notes, fmt.Sprintf("fio warned: %s.", quote(line)))
		}
	}
	return jobs, notes, nil
}

func (s fioStats) flow() (Flow, error) {
	f := Flow{PerSecond: s.IOPS, BytesPerSecond: s.BytesPerSec, Runtime: time.Duration(s.Runtime) * time.Millisecond}
	var err error
	f.Latency, err = s.TotalNS.histogram()
	if err != nil {
		return f, err
	}
	if !s.idle() && len(f.Latency) == 0 {
		return f, errors.New("has no histogram of its total latency; that takes fio 3.18 or later")
	}
	f.waited = record.Millis(s.TotalNS.Mean / 1e6 * float64(f.Latency.Count()))
	return f, nil
}

// histogram is empty unless fio had --output-format=json+.
func (l fioLatency) histogram() (h record.Histogram, _ error) {
	for key, count := range l.Bins {
		nanoseconds, err := strconv.ParseUint(key, 10, 60)
		if err != nil || count < 1 {
			return nil, errors.New("has a damaged histogram")
		}
		h = append(h, record.Bucket{Top: time.Duration(nanoseconds), Count: int64(count)})
	}
	slices.SortFunc(h, func(a, b record.Bucket) int { return cmp.Compare(a.Top, b.Top) })
	return h, nil
}

// FioCompletions returns the completion latencies of each operation in a run that had --output-format=json+.
func FioCompletions(text []byte) (map[string]record.Histogram, error) {
	reports, err := documents[fioReport](string(text))
	all := map[string]record.Histogram{}
	for _, report := range reports {
		for _, job := range report.Jobs {
			for i, stats := range job.stats() {
				latencies, damaged := stats.CompletionNS.histogram()
				if damaged != nil {
					return nil, fmt.Errorf("the fio job %s %w", quote(job.Name), damaged)
				}
				all[fioOperations[i]] = all[fioOperations[i]].Merge(latencies)
			}
		}
	}
	return all, err
}
