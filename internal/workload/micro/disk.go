package micro

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

const fioOutput, dataFile = "fio.json", "fio.data"

func diskJobs() (jobs []job) {
	for _, pattern := range []struct {
		name string
		args []string
	}{
		{"disk-read", []string{"--rw=randread", "--iodepth=16"}},
		{"disk-write", []string{"--rw=randwrite", "--iodepth=16"}},
		{"disk-mixed", []string{"--rw=randrw", "--rwmixread=70", "--iodepth=32"}},
	} {
		jobs = append(jobs, job{
			name: pattern.name, tests: []Test{Disk}, conclude: concludeDisk, leastTurn: workload.FioTurn,
			workerPrograms: []node.Program{workload.Fio},
			work: func(s *Settings, ctx context.Context, env workload.JobEnv) (workload.Task, error) {
				return s.readyDisk(ctx, env, pattern.args)
			},
		})
	}
	return jobs
}

func (s *Settings) fileSize(profile record.Profile) node.Bytes {
	if profile == record.Standard {
		return cmp.Or(s.FileSize, 16*node.GiB)
	}
	return cmp.Or(s.FileSize, 512*node.MiB)
}

func (s *Settings) readyDisk(ctx context.Context, env workload.JobEnv, pattern []string) (workload.Task, error) {
	t, err := workload.FindTool(ctx, env, workload.Fio)
	if err != nil {
		return nil, err
	}
	size := s.fileSize(env.Profile) / node.MiB * node.MiB
	// Each job and turn has its own seed, so that it does not touch the blocks that the last left in a cache.
	seed := fnv.New32a()
	fmt.Fprint(seed, env.Seed, env.Job.Name, env.Round)
	// Without --thread, fio's jobs leave the node's process group.
	// Without --randrepeat=0, some versions leave the seed out of their offsets.
	common := []string{
		"--output-format=json+", "--thread", "--direct=1", "--ioengine=libaio", "--refill_buffers",
		fmt.Sprint("--size=", int64(size)),
		"--randrepeat=0", fmt.Sprint("--randseed=", seed.Sum32()),
	}
	if err := fill(ctx, t, common); err != nil {
		return nil, err
	}
	timing := env.Job.Timing
	return workload.TaskFunc(func(ctx context.Context) (workload.Output, error) {
		target := []string{"--name=" + env.Job.Name, "--filename=" + dataFile}
		load := []string{
			"--bs=4k", "--numjobs=8", "--group_reporting", "--norandommap", "--time_based",
			fmt.Sprintf("--ramp_time=%dms", timing.Warmup.Milliseconds()),
			fmt.Sprintf("--runtime=%dms", timing.Measure.Milliseconds()),
		}
		output, err := t.Run(ctx, fioOutput, slices.Concat(target, common, pattern, load)...)
		output.Settings = map[string]string{"fio file size": size.String()}
		return output, err
	}), nil
}

// fill writes the whole file with random data, since reading a hole would never reach the disk.
// The file gets its final name only once it is complete.
func fill(ctx context.Context, t workload.Tool, common []string) error {
	const partial = dataFile + ".partial"
	if _, err := os.Stat(filepath.Join(t.Dir, dataFile)); err == nil {
		return nil
	}
	target := []string{"--name=fill", "--filename=" + partial}
	load := []string{"--rw=write", "--bs=1m", "--iodepth=4", "--end_fsync=1"}
	output, err := t.Run(ctx, fioOutput, slices.Concat(target, common, load)...)
	if err == nil {
		_, err = toolout.ParseAs(toolout.Fio, output.Files[fioOutput])
	}
	if err != nil {
		return fmt.Errorf("writing the file to test on: %w", err)
	}
	return os.Rename(filepath.Join(t.Dir, partial), filepath.Join(t.Dir, dataFile))
}

func concludeDisk(s *Settings, e workload.Evidence) (workload.Figures, error) {
	f, err := sumToolOutput(e, toolout.Fio, fioOutput, record.Throughput)
	if size := s.fileSize(e.Profile); size < e.HostMemory {
		f.Notes = append(f.Notes, fmt.Sprintf("The disk test's %v would fit in the host's memory, "+
			"so its figures may be a cache's. Raise workload.file_size.", size))
	}
	// At one block size, bandwidth says nothing more.
	f.Metrics = slices.DeleteFunc(f.Metrics, func(m record.Metric) bool { return m.Name == record.Bandwidth })
	for i, m := range f.Metrics {
		if m.Of.Instance == e.Job.Name {
			f.Metrics[i].Of.Instance = ""
		}
	}
	for n, worker := range e.Workers {
		completions, unread := toolout.FioCompletions(worker.Files[fioOutput])
		err = cmp.Or(err, unread)
		for operation, latencies := range completions {
			f.AddLatencies(workload.Source{Instance: instanceName(n, len(e.Workers)), Operation: operation}, latencies)
		}
	}
	return f, err
}
