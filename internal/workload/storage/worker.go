package storage

import (
	"context"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/workload"
	"tilemark/internal/workload/storage/pattern"
)

const jobFile, fioOutput = "job.fio", "fio.json"

// The names of fio's jobs start with one of these.
const dataJob, logJob = "data", "log"

// access is how fio reaches a worker's data.
type access struct {
	options []string
	base    node.Bytes
	// report adds what the node knows to fio's output.
	report func(*workload.Output)
}

// Ready implements workload.Batch.
func (s *Settings) Ready(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	if env.Spec.Role == filter {
		return s.readyFilter(ctx, env)
	}
	t, err := s.test(env.Job)
	if err != nil {
		return nil, err
	}
	fio, err := workload.FindTool(ctx, env, workload.Fio)
	if err != nil {
		return nil, err
	}
	a, err := s.openAccess(ctx, env)
	if err != nil {
		return nil, err
	}
	text := []byte(s.jobText(t, a, env))
	return workload.TaskFunc(func(ctx context.Context) (workload.Output, error) {
		output, err := fio.Run(ctx, fioOutput, "--output-format=json+", jobFile)
		output.Files[jobFile] = text
		output.Settings = map[string]string{"fio file size": s.size(env.Profile).String()}
		a.report(&output)
		return output, err
	}), os.WriteFile(filepath.Join(env.Dir, jobFile), text, 0o600)
}

func (s *Settings) openAccess(ctx context.Context, env workload.JobEnv) (access, error) {
	name := string(env.Spec.Name)
	n := slices.Index(s.names(), name)
	over := func(network, address string) []string {
		uri := nbd.Address{Network: network, Address: address, Export: exportName(env, name)}
		return []string{"ioengine=nbd", "uri=" + uri.String()}
	}
	switch {
	case n < 0:
		return access{}, fmt.Errorf("%s is none of the workers", name)
	case s.shared():
		return access{options: over("tcp", env.Peer), report: func(*workload.Output) {}}, nil
	case len(s.Filters) > 0:
		v, err := workload.Keep(env.Cache, func() (*filterServer, error) {
			return s.serve(ctx, env, n, n+1, func() (net.Listener, error) { return listenIn(env.Dir) })
		})
		if err != nil {
			return access{}, err
		}
		return access{options: over("unix", socketFile), report: v.counting()}, nil
	}
	d, err := workload.Keep(env.Cache, func() (*disk, error) { return s.prepare(ctx, env, n) })
	if err != nil {
		return access{}, err
	}
	direct := "direct=0"
	if d.Direct() {
		direct = "direct=1"
	}
	options := []string{"ioengine=libaio", "filename=" + d.path, "allow_file_create=0", direct}
	return access{options, d.base, func(output *workload.Output) { reportCached(output, d.cached) }}, nil
}

// part is a stream's own stretch of a worker's data.
type part struct{ offset, size node.Bytes }

// parts divides a worker's data among a pattern's streams. A log gets a sixteenth of what each other stream has.
func parts(p pattern.Pattern, size node.Bytes) (all []part) {
	const unit = 64 * node.KiB
	weight := func(s pattern.Stream) node.Bytes {
		if s.Log {
			return 1
		}
		return 16
	}
	var sum, offset node.Bytes
	for _, stream := range p.Streams {
		sum += weight(stream)
	}
	for _, stream := range p.Streams {
		own := size * weight(stream) / sum / unit * unit
		all = append(all, part{offset, own})
		offset += own
	}
	return all
}

// jobText returns fio's job file. Every run has its own seed, or it would find the last run's blocks in some cache.
func (s *Settings) jobText(t test, a access, env workload.JobEnv) string {
	seed, timing := fnv.New32a(), env.Job.Timing
	fmt.Fprint(seed, env.Seed, env.Spec.Name, t.Name, t.point, env.Round)
	// Without "thread", fio's jobs leave the node's process group.
	// Without "randrepeat=0", some versions leave the seed out of their offsets.
	lines := slices.Concat([]string{"[global]"}, a.options, []string{
		"thread", "time_based", "norandommap", "refill_buffers", "random_generator=tausworthe64", "lat_percentiles=1",
		"randrepeat=0", fmt.Sprint("randseed=", seed.Sum32()),
		fmt.Sprintf("ramp_time=%dms", timing.Lead().Milliseconds()),
		fmt.Sprintf("runtime=%dms", timing.Measure.Milliseconds()),
	})
	for i, part := range parts(t.Pattern, s.size(env.Profile)) {
		name := dataJob
		if t.Streams[i].Log {
			name = logJob
		}
		lines = append(lines, "", fmt.Sprintf("[%s-%d]", name, i+1),
			fmt.Sprintf("offset=%d", a.base+part.offset), fmt.Sprintf("size=%d", part.size))
		if stream := t.Streams[i]; len(s.Filters) == 0 && stream.Flushes() && stream.Outstanding == 1 {
			lines = append(lines, "ioengine=psync") // see timesFlushes
		}
		for _, option := range t.Streams[i].FioOptions() {
			if len(s.Filters) > 0 {
				option = overNBD.Replace(option)
			}
			lines = append(lines, option)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// timesFlushes reports whether fio's times for a test's flushes are right.
// With libaio it counts each from the submission of an earlier I/O.
func (s *Settings) timesFlushes(t test) bool {
	queuesFlushes := func(stream pattern.Stream) bool { return stream.Flushes() && stream.Outstanding > 1 }
	return len(s.Filters) > 0 || !slices.ContainsFunc(t.Streams, queuesFlushes)
}

// overNBD asks for a flush in the one way that fio's NBD engine heeds.
var overNBD = strings.NewReplacer(
	"fdatasync=", "fsync=", "fsync=", "fsync=",
	"sync=1", "fsync=1", "sync=sync", "fsync=1", "sync=dsync", "fsync=1",
)
