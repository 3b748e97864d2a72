// Package storage measures a datastore with fio, on many worker nodes at once.
package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/workload"
	"tilemark/internal/workload/storage/pattern"
)

const (
	version = 1
	// The filter node exists only for a chain that is about several disks. It then holds all workers' data.
	worker node.Role = "worker"
	filter node.Role = "filter"
)

// Kind returns the workload "storage".
func Kind() workload.Kind {
	return workload.Kind{Name: "storage", New: func() workload.Definition { return &Settings{Workers: []int{1}} }}
}

func (s *Settings) shared() bool { return iofilter.Find[*iofilter.Shares](s.Filters) != nil }

// names returns the names of all workers, which are also the names of their disks.
func (s *Settings) names() (names []string) {
	for n := range slices.Max(s.Workers) {
		names = append(names, fmt.Sprintf("%s-%d", worker, n+1))
	}
	return names
}

// size returns the size of each worker's data.
func (s *Settings) size(profile record.Profile) node.Bytes {
	usual := 512 * node.MiB
	if profile == record.Standard {
		usual = 16 * node.GiB
	}
	return cmp.Or(s.FileSize, usual) / node.MiB * node.MiB
}

// Describe implements workload.Batch.
func (s *Settings) Describe() workload.Description {
	workers := slices.Max(s.Workers)
	d := workload.Description{
		Version: version, Notes: s.Notes, Simulated: s.Filters.Simulated(),
		Nodes: []node.Spec{{Role: worker, CPUs: 1, Memory: 512*node.MiB + s.buffers()}},
		Tiers: map[node.Role]workload.Tier{worker: {
			Count: workers, Most: workers, CountedBy: "workload.workers", Programs: []node.Program{workload.Fio},
		}},
	}
	cache, mirror := iofilter.Find[*iofilter.Cache](s.Filters), iofilter.Find[*iofilter.Mirror](s.Filters)
	if len(s.Target) > 0 || cache != nil && cache.On != "" || mirror != nil && mirror.To != "" {
		d.Exclusive = "the disks that it names"
	}
	if s.shared() {
		d.Nodes = append(d.Nodes, node.Spec{Role: filter, CPUs: 1, Memory: node.GiB})
	}
	var parts []string
	for _, p := range s.Patterns {
		parts = append(parts, p.String())
	}
	if len(s.Outstanding) > 1 || len(s.BlockSize) > 1 {
		parts = append(parts, "changed as each job's name says")
	}
	if s.FileSize > 0 {
		parts = append(parts, fmt.Sprint("file_size ", s.FileSize))
	}
	if len(s.Filters) > 0 {
		parts = append(parts, fmt.Sprint("through ", s.Filters))
	}
	d.Settings = strings.Join(parts, "; ")
	return d
}

// buffers returns the most data that a worker has under way, in fio and again in a filter.
// It rounds down to a multiple of 128 MiB.
func (s *Settings) buffers() (most node.Bytes) {
	for _, t := range s.tests() {
		var all node.Bytes
		for _, stream := range t.Streams {
			all += 2 * stream.Largest() * node.Bytes(stream.Outstanding)
		}
		most = max(most, all)
	}
	return most / (128 * node.MiB) * (128 * node.MiB)
}

// Needs implements workload.Batch.
func (s *Settings) Needs(_ record.Load, profile record.Profile, _ time.Duration) workload.Needs {
	workers, size := slices.Max(s.Workers), s.size(profile)
	var disk node.Bytes
	if len(s.Target) == 0 {
		disk = size
	}
	if cache := iofilter.Find[*iofilter.Cache](s.Filters); cache != nil && cache.On == "" {
		disk += cache.SizeFor(size)
	}
	if mirror := iofilter.Find[*iofilter.Mirror](s.Filters); mirror != nil && mirror.To == "" {
		disk += size
	}
	all := node.Needs{
		Descriptors: workers * 2 * pattern.MostStreams,
		Memory:      node.Bytes(workers) * (128*node.MiB + s.buffers()),
	}
	data := node.Needs{Disk: node.Bytes(workers) * disk}
	if s.shared() {
		server := data.Plus(node.Needs{Descriptors: 16 * workers, Memory: 128 * node.MiB})
		return workload.Needs{Nodes: map[node.Role]node.Needs{worker: all, filter: server}}
	}
	return workload.Needs{Nodes: map[node.Role]node.Needs{worker: all.Plus(data)}}
}

// test is a pattern at one point of the sweep.
type test struct {
	pattern.Pattern
	point record.Point
}

// tests returns every point of the sweep, with the number of outstanding I/Os changing fastest.
func (s *Settings) tests() (tests []test) {
	for _, p := range s.Patterns {
		for _, size := range orZero(s.BlockSize) {
			for _, workers := range s.Workers {
				for _, outstanding := range orZero(s.Outstanding) {
					p := atPoint(p, size, outstanding)
					point := record.Point{
						Workers: workers, Outstanding: p.Outstanding(), BlockSize: int64(p.BlockSize()),
					}
					tests = append(tests, test{p, point})
				}
			}
		}
	}
	return tests
}

// orZero returns the values to sweep or, if there are none, one zero, which stands for the pattern's own value.
func orZero[T any](values []T) []T {
	if len(values) == 0 {
		return make([]T, 1)
	}
	return values
}

// atPoint gives a pattern a block size and outstanding I/Os, unless they are 0.
func atPoint(p pattern.Pattern, size node.Bytes, outstanding int) pattern.Pattern {
	return p.Changed(func(stream *pattern.Stream) {
		stream.Outstanding = cmp.Or(outstanding, stream.Outstanding)
		if size > 0 {
			stream.Reads.Sizes = []pattern.Size{{Bytes: size, Share: 100}}
			stream.Writes.Sizes = []pattern.Size{{Bytes: size, Share: 100}}
		}
	})
}

func (s *Settings) test(job workload.Job) (test, error) {
	for _, t := range s.tests() {
		if t.Name == job.Name && t.point == job.Point {
			return t, nil
		}
	}
	return test{}, fmt.Errorf("there is no job %q", job.Name)
}

// Jobs implements workload.Batch.
func (s *Settings) Jobs(timing record.Timing, profile record.Profile) (jobs []workload.Job) {
	const slowest = 5 * node.MiB // a second, for all workers together
	warmup := record.Warmup{Round: max(time.Second, timing.Measure/6).Round(time.Second), Needed: 3, Most: 10}
	if profile == record.Standard {
		warmup.Needed, warmup.Most = 5, 30
	}
	if s.MaxWarmup != nil {
		warmup.Most = int(*s.MaxWarmup / warmup.Round)
	}
	warmupTime := time.Duration(min(warmup.Needed+1, warmup.Most)) * (warmup.Round + time.Second/2)
	fillTime := time.Duration(slices.Max(s.Workers)) * time.Duration(s.size(profile)/slowest) * time.Second
	for _, t := range s.tests() {
		job := workload.Job{
			Name: t.Name, Point: t.point, Worker: worker, Timing: timing, Warmup: &warmup, Limits: s.Limit,
			LeastTurn: workload.FioTurn,
			Takes:     timing.Total() + time.Second + warmupTime,
			Deadline:  cmp.Or(s.Deadline, 3*timing.Total()+time.Minute+fillTime),
		}
		if s.shared() {
			job.Server = filter
		}
		jobs = append(jobs, job)
	}
	return jobs
}
