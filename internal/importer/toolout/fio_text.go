package toolout

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// These match lines of fio's normal output, without the space around them.
var (
	fioTextOptions = regexp.MustCompile(`^(.+): \(g=\d+\): rw=(\w+), bs\S*?=(.+?),+ +ioengine=(\S+), iodepth=(\d+)`)
	fioTextVersion = regexp.MustCompile(`^fio[- ](\d\S*)$`)
	fioTextJob     = regexp.MustCompile(`(.+): \(groupid=(\d+), jobs=(\d+)\): err= *(\d+).*?: pid=(\d+)`)
	fioTextErrors  = regexp.MustCompile(`^errors +: total=(\d+)`)
	fioTextClients = regexp.MustCompile(`(?m)^(hostname=\S+, be=|All clients: \(groupid=)`)

	fioTextDirection = regexp.MustCompile(`^(read|write|trim|mixed) *: (?:IOPS|io)=`)
	fioTextIOPS      = regexp.MustCompile(`(?i)\biops= *([\d.]+) ?([kmg]?) ?,`)
	fioTextRate      = regexp.MustCompile(`\b(BW|bw)= *([\d.]+) ?([kKMGT]?)(i?)(B|bit)/s`)
	fioTextRuntime   = regexp.MustCompile(`(\d+)msec`)

	fioTextMean        = regexp.MustCompile(`^(c?lat) \(([num]sec)\): min=.*avg= *([\d.]+),`)
	fioTextPercentiles = regexp.MustCompile(`^(c?lat) percentiles \(([num]sec)\):`)
	fioTextPercentile  = regexp.MustCompile(`([\d.]+)th=\[ *(\d+)\]`)

	fioNanoseconds = map[string]float64{"nsec": 1, "usec": 1e3, "msec": 1e6}
)

// fioTextReader turns fio's normal output into the reports that its JSON would have given.
type fioTextReader struct {
	reading
	reports    []*fioReport
	unfinished int

	// release and options are what the banner of the run said, and ran is set once a report has followed that.
	release string
	options map[string]fioOptions
	ran     bool
	// jobs is the report being read. firstPID is that of the run's first job, once it has reported.
	jobs     []fioJob
	firstPID string
	// stats is the direction being read, and percentiles the list being read, whose unit is in nanoseconds.
	stats       *fioStats
	percentiles map[string]float64
	unit        float64
}

func readFioText(text string) (Output, error) {
	if fioTextClients.MatchString(text) {
		return Output{}, errors.New("the text of fio's client/server mode is not read; " +
			"run fio with --output-format=json")
	}
	r := fioTextReader{options: map[string]fioOptions{}}
	r.note("fio's text rounds its figures; --output-format=json gives them in full.")
	for line := range strings.Lines(text) {
		if err := r.readLine(strings.TrimSpace(line)); err != nil {
			return Output{}, err
		}
	}
	r.abandonReport()
	if len(r.reports) == 0 && !fioFailure.MatchString(text) {
		if line := fioComplaint.FindString(text); line != "" {
			return Output{}, fmt.Errorf("fio gave no report, after saying %s", quote(line))
		}
		return Output{}, truncated(`no report of fio's reaches the line "Run status group"`)
	}
	if err := fioError(r.reports, fioFailure.FindString(text)); err != nil {
		return Output{}, err
	}
	noteFioWarnings(&r.reading, text)
	r.noteUnfinished(r.unfinished)
	return fioOutput(&r.reading, r.reports)
}

func (r *fioTextReader) abandonReport() {
	if r.jobs != nil {
		r.jobs, r.stats = nil, nil
		r.unfinished++
	}
}

// inBanner starts a new run, unless the last line of a banner has already done so.
func (r *fioTextReader) inBanner() {
	r.abandonReport()
	if r.ran {
		r.options = map[string]fioOptions{}
		r.ran = false
		r.firstPID = ""
	}
}

func (r *fioTextReader) readLine(line string) error {
	if match := fioTextOptions.FindStringSubmatch(line); match != nil {
		r.inBanner()
		r.options[match[1]] = fioOptions{
			"rw": match[2], "bs": fioBlockSizes(match[3]), "ioengine": match[4], "iodepth": match[5],
		}
	} else if release := capture(fioTextVersion, line); release != "" {
		r.inBanner()
		r.release = release
	} else if match := fioTextJob.FindStringSubmatch(line); match != nil {
		r.startJob(match)
	} else if strings.HasPrefix(line, "Run status group") && r.jobs != nil {
		r.reports = append(r.reports, &fioReport{Version: r.release, Jobs: r.jobs})
		r.jobs, r.stats = nil, nil
	} else if r.jobs != nil {
		return r.readJobLine(&r.jobs[len(r.jobs)-1], line)
	}
	return nil
}

var fioBlockRange = regexp.MustCompile(`([\d.]+\w*)-([\d.]+\w*)`)

// fioBlockSizes shortens "(R) 4096B-4096B, (W) 4096B-4096B" to "4096B", if all the sizes are one.
func fioBlockSizes(printed string) string {
	ranges := fioBlockRange.FindAllStringSubmatch(printed, -1)
	for _, sizes := range ranges {
		if sizes[1] != ranges[0][1] || sizes[2] != ranges[0][1] {
			return printed
		}
	}
	if ranges == nil {
		return printed
	}
	return ranges[0][1]
}

// startJob takes a match of fioTextJob.
func (r *fioTextReader) startJob(header []string) {
	name, processes, pid := header[1], header[3], header[5]
	if r.jobs == nil {
		// With --status-interval, the same processes report again, with running totals.
		if pid == r.firstPID {
			r.reports = r.reports[:len(r.reports)-1]
			r.note(fioInterimNote)
		}
		r.firstPID = pid
	}
	job := fioJob{Name: name, Options: fioOptions{}}
	maps.Copy(job.Options, r.options[name])
	if processes != "1" {
		job.Options["numjobs"] = processes
	}
	// The pattern allows only digits here, and a number that is too large becomes the largest.
	job.Group, _ = strconv.Atoi(header[2])
	job.Error, _ = strconv.Atoi(header[4])
	r.jobs = append(r.jobs, job)
	r.stats = nil
	r.ran = true
}

func (r *fioTextReader) readJobLine(job *fioJob, line string) error {
	if strings.HasPrefix(line, "|") && r.percentiles != nil {
		for _, match := range fioTextPercentile.FindAllStringSubmatch(line, -1) {
			value, _ := number(match[2])
			r.percentiles[match[1]] = value * r.unit
		}
		return nil
	}
	r.percentiles = nil
	if direction := capture(fioTextDirection, line); direction != "" {
		directions := map[string]*fioStats{
			"read": &job.Read, "write": &job.Write, "trim": &job.Trim, "mixed": &job.Mixed,
		}
		r.stats = directions[direction]
		if !r.stats.idle() {
			return fmt.Errorf("the fio job %s has two lines of %s figures; use the text as fio wrote it",
				quote(job.Name), direction)
		}
		r.stats.readRates(line)
	} else if count := capture(fioTextErrors, line); count != "" {
		job.TotalErrors, _ = strconv.ParseInt(count, 10, 64)
	} else if match := fioTextMean.FindStringSubmatch(line); match != nil && r.stats != nil {
		mean, _ := number(match[3])
		r.stats.named(match[1]).Mean = mean * fioNanoseconds[match[2]]
	} else if match := fioTextPercentiles.FindStringSubmatch(line); match != nil && r.stats != nil {
		r.percentiles, r.unit = map[string]float64{}, fioNanoseconds[match[2]]
		r.stats.named(match[1]).Percentiles = r.percentiles
	}
	return nil
}

// named returns the latency that the text calls "clat" or "lat".
func (s *fioStats) named(name string) *fioLatency {
	if name == "clat" {
		return &s.CompletionNS
	}
	return &s.TotalNS
}

// readRates reads the line that starts a direction.
func (s *fioStats) readRates(line string) {
	scaled := func(digits, prefix string, base float64) float64 {
		value, _ := number(digits)
		return value * math.Pow(base, prefixPowers[strings.ToUpper(prefix)])
	}
	if match := fioTextIOPS.FindStringSubmatch(line); match != nil {
		s.IOPS = scaled(match[1], match[2], 1000)
	}
	if match := fioTextRate.FindStringSubmatch(line); match != nil {
		base := 1000.0
		if match[4] == "i" || match[1] == "bw" { // The older form, with "bw", writes KB for 1,024 bytes.
			base = 1024
		}
		s.BytesPerSec = scaled(match[2], match[3], base)
		if match[5] == "bit" {
			s.BytesPerSec /= 8
		}
	}
	s.Runtime, _ = number(capture(fioTextRuntime, line))
}
