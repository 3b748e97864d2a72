package pattern

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/node"
)

// A job file is never given to fio. Only the options below are taken from it, and each is checked.

// passThroughOptions gives the form of each option that goes to fio as it is.
var passThroughOptions = map[string]*regexp.Regexp{
	"random_distribution": regexp.MustCompile(`^(random|(zipf|pareto|normal)(:\d+(\.\d+)?){1,2}|zoned(:\d+/\d+)+)$`),
	"rate_iops":           regexp.MustCompile(`^\d*(,\d*){0,2}$`),
	"rate_process":        regexp.MustCompile(`^(linear|poisson)$`),
	"thinktime":           regexp.MustCompile(`^\d+(us|ms|s)?$`),
	"thinktime_blocks":    regexp.MustCompile(`^\d+$`),
	"fsync":               regexp.MustCompile(`^\d+$`),
	"fdatasync":           regexp.MustCompile(`^\d+$`),
	"sync":                regexp.MustCompile(`^(0|1|none|sync|dsync)$`),
}

var (
	// harmlessOptions ask for what is done anyway, or change no I/O.
	harmlessOptions = strings.Fields("name description group_reporting new_group thread time_based norandommap " +
		"refill_buffers randrepeat invalidate kb_base stonewall")
	synchronous = strings.Fields("sync psync vsync pvsync pvsync2 mmap splice")
	diskEngines = slices.Concat(synchronous,
		strings.Fields("libaio io_uring posixaio windowsaio solarisaio sg nbd rbd"))
	// modes gives the shares of reads and of random I/O.
	modes = map[string][2]int{
		"read": {100, 0}, "write": {0, 0}, "rw": {50, 0}, "readwrite": {50, 0},
		"randread": {100, 100}, "randwrite": {0, 100}, "randrw": {50, 100},
	}
)

// readFio makes a test of the jobs from each stonewall to the next.
func (f *File) readFio(text string) error {
	jobs, err := parseFio(text)
	if err != nil {
		return err
	}
	var size node.Bytes
	walled := true
	for _, job := range jobs {
		if wall, has := job.last("stonewall"); has && wall.value != "0" {
			walled = true
		}
		read, err := f.readJob(job)
		if err != nil {
			return err
		} else if read == nil {
			continue
		}
		if walled {
			f.Patterns = append(f.Patterns, Pattern{Name: job.name})
			size, walled = 0, false
		}
		p := &f.Patterns[len(f.Patterns)-1]
		p.Streams = append(p.Streams, slices.Repeat([]Stream{read.Stream}, read.copies)...)
		size += read.size * node.Bytes(read.copies)
		sizeIfEqual := read.size * node.Bytes(len(p.Streams))
		if read.size > 0 && sizeIfEqual != size || f.Size > 0 && len(f.Patterns) > 1 && sizeIfEqual != f.Size {
			f.unhonoured("its jobs' sizes are not kept apart: each test's jobs share a worker's data equally")
		}
		f.Size = max(f.Size, size)
	}
	return nil
}

// jobReading is a job, as far as its options have been read.
type jobReading struct {
	Stream
	fioJob
	copies int
	size   node.Bytes
	// mix is the share of reads, and random those of random I/O, if the job's mode has a use for them.
	mix    int
	random [2]int
}

// readJob interprets a job's options. It returns nil for a job that is left out.
func (f *File) readJob(job fioJob) (*jobReading, error) {
	engine, _ := job.last("ioengine")
	rw, _ := job.last("rw")
	name, skips, _ := strings.Cut(strings.ToLower(cmp.Or(rw.value, "read")), ":")
	mode, known := modes[name]
	engine.value = strings.ToLower(cmp.Or(engine.value, "psync"))
	switch {
	case !slices.Contains(diskEngines, engine.value):
		f.unhonoured("the job %q is left out, since its ioengine is %s", job.name, engine.value)
		return nil, nil
	case strings.Contains(name, "trim"):
		f.unhonoured("the job %q is left out, since it trims", job.name)
		return nil, nil
	case !known:
		return nil, rw.bad("read, write, rw, randread, randwrite or randrw")
	case skips != "":
		f.unhonoured("rw=%s is run as %s", rw.value, name)
	}
	r := &jobReading{Stream: plain(4*node.KiB, 0, 0, 1), fioJob: job, copies: 1, mix: 50, random: [2]int{100, 100}}
	for _, o := range job.options {
		if err := f.readOption(r, o); err != nil {
			return nil, err
		}
	}
	r.Read = mode[0]
	if r.Read == 50 {
		r.Read = r.mix
	}
	if mode[1] > 0 {
		r.Reads.Random, r.Writes.Random = r.random[0], r.random[1]
	}
	direct, _ := job.last("direct")
	if buffered, _ := job.last("buffered"); direct.value != "1" && buffered.value != "0" {
		f.unhonoured("I/O is direct, and not through the page cache")
	}
	if slices.Contains(synchronous, engine.value) && r.Outstanding > 1 {
		r.Outstanding = 1
		f.unhonoured("the job %q has 1 outstanding I/O, as it would with its ioengine %s", job.name, engine.value)
	} else if _, named := job.last("ioengine"); named && engine.value != "libaio" {
		f.unhonoured("ioengine=%s is replaced by tilemark's own choice", engine.value)
	}
	return r, nil
}

func (f *File) readOption(r *jobReading, o fioOption) (err error) {
	switch o.key {
	case "ioengine", "rw", "direct", "buffered":
	case "iodepth":
		r.Outstanding, err = o.number(o.value, 1, MostOutstanding)
	case "numjobs":
		r.copies, err = o.number(o.value, 1, MostStreams)
	case "rwmixread":
		r.mix, err = o.number(o.value, 0, 100)
	case "rwmixwrite":
		r.mix, err = o.number(o.value, 0, 100)
		r.mix = 100 - r.mix
	case "percentage_random":
		for i, text := range bySide(o.value) {
			if text != "" && err == nil {
				r.random[i], err = o.number(text, 0, 100)
			}
		}
	case "bs", "bssplit":
		for i, side := range []*Side{&r.Reads, &r.Writes} {
			if text := bySide(o.value)[i]; text != "" && err == nil {
				side.Sizes, err = r.readSizes(o, text)
			}
		}
	case "bsrange":
		return fmt.Errorf("line %d: a range of block sizes cannot be honoured; list them with bssplit", o.line)
	case "size", "blockalign", "rate":
		f.readAmount(r, o)
	default:
		f.passOn(r, o)
	}
	return err
}

func (f *File) readAmount(r *jobReading, o fioOption) {
	switch amount, ok := r.fioJob.size(o.value); {
	case !ok:
		f.unhonoured("%s=%s is not used", o.key, o.value)
	case o.key == "size":
		r.size = amount
	default:
		r.Options = append(r.Options, fmt.Sprintf("%s=%d", o.key, amount))
	}
}

func (f *File) passOn(r *jobReading, o fioOption) {
	switch form := passThroughOptions[o.key]; {
	case form != nil && form.MatchString(o.value):
		r.Options = append(r.Options, o.key+"="+o.value)
	case slices.Contains(harmlessOptions, o.key):
	case o.key == "filename" || o.key == "directory" || o.key == "opendir" || o.key == "uri":
		f.unhonoured("the target %q is not touched", o.value)
	case strings.HasPrefix(o.key, "exec_"):
		f.unhonoured("the command under %s is not run", o.key)
	case o.key == "runtime" || o.key == "ramp_time":
		f.unhonoured("the study's timing replaces %s=%s", o.key, o.value)
	default:
		f.unhonoured("%s is not used", o.key) // its value may be a secret
	}
}

// readSizes reads "4k" or "4k/50:8k/:64k/", in which the blank shares divide what is left.
func (r *jobReading) readSizes(o fioOption, text string) ([]Size, error) {
	var sizes []node.Bytes
	var weights []float64
	left, blank := 100, 0
	for part := range strings.SplitSeq(text, ":") {
		sizeText, shareText, _ := strings.Cut(part, "/")
		size, ok := r.fioJob.size(sizeText)
		if !ok {
			return nil, o.bad("made of sizes such as 4k")
		} else if err := CheckBlock(size); err != nil {
			return nil, fmt.Errorf("line %d: %w (to fio, 4k is 4,096 bytes and 4KiB is 4,000)", o.line, err)
		}
		share, err := -1, error(nil)
		if shareText == "" {
			blank++
		} else if share, err = o.number(shareText, 0, 100); err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
		weights = append(weights, float64(share))
		left -= max(0, share)
	}
	if left < 0 || left > 0 && blank == 0 {
		return nil, o.bad("sizes whose shares add up to 100")
	}
	for i := range weights {
		if weights[i] < 0 {
			weights[i] = float64(left) / float64(blank)
		}
	}
	shares, _ := wholeShares(sizes, weights) // fio rounds the blank ones too
	return shares, nil
}
