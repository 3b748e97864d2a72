package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"time"

	"tilemark/internal/storage/iofilter"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/workload"
)

// socketFile is in the worker's folder. tallyFile holds what the filters counted in a job.
const socketFile, tallyFile = "filter.sock", "filters.json"

// filterServer serves a node's disks through the filter chain.
// They last as long as the node, so a cache stays warm from job to job.
type filterServer struct {
	server nbd.Server
	counts iofilter.Counts
	// cached is true if any of the disks is served from memory.
	cached bool
}

// exportName names a worker's disk so that only the run can reach it.
func exportName(env workload.JobEnv, name string) string { return name + "-" + env.Secret }

// serve prepares the disks of the workers from first up to end, and exports them over NBD.
func (s *Settings) serve(
	ctx context.Context, env workload.JobEnv, first, end int, listen func() (net.Listener, error),
) (*filterServer, error) {
	v := &filterServer{server: nbd.Server{Private: true}}
	for n, name := range s.names()[first:end] {
		d, err := s.prepare(ctx, env, first+n)
		if err != nil {
			return nil, err
		}
		filtered, err := s.Filters.Attach(iofilter.Disk{
			Name: name, Size: int64(d.size), Folder: env.Dir, Temporary: true, Direct: true, Counts: &v.counts,
		}, d.File)
		if err != nil {
			return nil, err
		}
		v.server.Add(exportName(env, name), int64(d.size), filtered)
		v.cached = v.cached || d.cached
	}
	// A mirror's first copy is no part of what is measured.
	for v.counts.Tally().Behind > 0 {
		if ctx.Err() != nil || v.counts.Tally().Outages > 0 {
			return nil, fmt.Errorf("the mirror's replica is still %v behind; the node's log may say why",
				v.counts.Tally().Behind)
		}
		time.Sleep(50 * time.Millisecond)
	}
	listener, err := listen()
	if err == nil {
		v.server.Listen(listener)
	}
	return v, err
}

// listenIn opens a Unix socket in a folder. It names the folder by a descriptor, since its path can be too long
// for a socket's.
func listenIn(dir string) (net.Listener, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketFile))
}

// counting returns a function that adds, to an output, what has been counted from now on.
func (v *filterServer) counting() func(*workload.Output) {
	before := v.counts.Tally()
	return func(output *workload.Output) {
		output.Files[tallyFile], _ = json.Marshal(v.counts.Tally().Since(before)) // it has only numbers
		reportCached(output, v.cached)
	}
}

func (s *Settings) readyFilter(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	v, err := workload.Keep(env.Cache, func() (*filterServer, error) {
		return s.serve(ctx, env, 0, len(s.names()), env.Listen)
	})
	if err != nil {
		return nil, err
	}
	report := v.counting()
	return workload.TaskFunc(func(context.Context) (workload.Output, error) {
		output := workload.Output{Files: map[string][]byte{}}
		report(&output)
		return output, nil
	}), nil
}
