package storage

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/workload"
)

// The operations. A flush is no I/O, and is left out of the totals.
const read, write, logWrite, flush = "read", "write", "log", "flush"

// busyShare is the time on a CPU beyond which fio itself may be the limit.
const busyShare = 0.85

// flows holds the I/O of one or more workers by operation. All of it together is under "".
type flows map[string]toolout.Flow

func (f flows) add(operation string, flow toolout.Flow) {
	f[operation] = f[operation].Plus(flow)
	if operation != flush {
		f[""] = f[""].Plus(flow)
	}
}

// Conclude implements workload.Batch.
func (s *Settings) Conclude(e workload.Evidence) (f workload.Figures, _ error) {
	t, err := s.test(e.Job)
	if err != nil {
		return f, err
	}
	total := flows{}
	var each []record.Metric
	for n, output := range e.Workers {
		name := s.names()[n]
		own, err := s.addWorker(&f, total, e, t, output)
		if err != nil {
			return f, fmt.Errorf("in %s, %w", name, err)
		}
		if len(e.Workers) > 1 {
			each = append(each, own.metrics(name, 99)...)
			own.addLatencies(&f, name)
		}
	}
	percentiles := []record.Percentile{50, 99, 99.9}
	for _, limit := range s.Limit {
		percentiles = append(percentiles, limit.Percentile)
	}
	f.Metrics = total.metrics("", sortedUnique(percentiles)...)
	total.addLatencies(&f, "")
	if e.HostCPUs != nil {
		perOperation := 1000 * *e.HostCPUs / total[""].PerSecond
		f.Metrics = append(f.Metrics, record.NewMetric(
			record.HostCPUPerOperation, record.Subject{}, record.Milliseconds, record.Lower, perOperation))
	}
	headlines := []string{record.Throughput, record.MeanLatency, "p99", record.HostCPUPerOperation}
	for i, m := range f.Metrics {
		f.Metrics[i].Headline = m.Of.Operation == "" && slices.Contains(headlines, m.Name)
	}
	outputs := slices.Concat(e.Workers, e.Servers)
	for _, output := range outputs {
		f.Labels = append(f.Labels, output.Labels...)
	}
	f.Labels = sortedUnique(f.Labels)
	err = addTally(&f, outputs)
	f.Metrics = append(f.Metrics, each...)
	f.Notes = append(f.Notes, s.cacheNotes(e)...)
	for i := range f.Metrics {
		f.Metrics[i].Of.Job = e.Job.Name
	}
	return f, err
}

// addWorker reads one worker's output, and returns its flows. It adds them to the total, and its notes to the figures.
func (s *Settings) addWorker(
	f *workload.Figures, total flows, e workload.Evidence, t test, output workload.Output,
) (flows, error) {
	own := flows{}
	jobs, notes, err := toolout.FioJobs(output.Files[fioOutput])
	if err != nil {
		return nil, err
	}
	// That option is ours, and our sizes are whole sectors.
	notes = slices.DeleteFunc(notes, func(note string) bool { return strings.Contains(note, "bs_unaligned") })
	var busy float64
	for _, job := range jobs {
		if ran := max(job.Read.Runtime, job.Write.Runtime); ran < e.Job.Timing.Measure*9/10 {
			return nil, fmt.Errorf("fio did I/O for only %v of %v", ran, e.Job.Timing.Measure)
		}
		busy += job.Busy
		if job.Busy > busyShare || e.WorkerCPUs > 0 && busy > busyShare*float64(e.WorkerCPUs) {
			notes = append(notes, "At some points fio had little CPU to spare, "+
				"so the storage may be faster than the figures say. Add workers.")
			f.Labels = append(f.Labels, record.WorkerBusy)
		}
		if len(job.Flush.Latency) > 0 && !s.timesFlushes(t) {
			job.Flush = toolout.Flow{}
			notes = append(notes, "Flushes have no latency at the points "+
				"where a job that flushes has more than 1 outstanding I/O, "+
				"since fio does not time them rightly there.")
		}
		writes := write
		if strings.HasPrefix(job.Name, logJob) {
			writes = logWrite
		}
		for _, sum := range []flows{own, total} {
			sum.add(read, job.Read)
			sum.add(writes, job.Write)
			sum.add(flush, job.Flush)
		}
	}
	f.Notes = append(f.Notes, notes...)
	return own, nil
}

func (f flows) addLatencies(to *workload.Figures, instance string) {
	for operation, flow := range f {
		to.AddLatencies(workload.Source{Instance: instance, Operation: operation}, flow.Latency)
	}
}

// metrics returns the metrics of each operation that occurred.
func (f flows) metrics(instance string, percentiles ...record.Percentile) (metrics []record.Metric) {
	for _, operation := range []string{"", read, write, logWrite, flush} {
		flow, of := f[operation], record.Subject{Instance: instance, Operation: operation}
		if len(flow.Latency) == 0 {
			continue
		}
		add := func(name string, unit record.Unit, better record.Direction, value float64) {
			metrics = append(metrics, record.NewMetric(name, of, unit, better, value))
		}
		if operation != flush {
			add(record.Throughput, record.OpsPerSecond, record.Higher, flow.PerSecond)
		}
		if operation == "" {
			add(record.Bandwidth, record.BytesPerSecond, record.Higher, flow.BytesPerSecond)
		}
		add(record.MeanLatency, record.Milliseconds, record.Lower, float64(flow.Mean()))
		for _, p := range percentiles {
			latency, _ := flow.Latency.At(p)
			add(p.String(), record.Milliseconds, record.Lower, float64(latency)/float64(time.Millisecond))
		}
	}
	return metrics
}

func addTally(f *workload.Figures, outputs []workload.Output) error {
	var sum iofilter.Tally
	for _, output := range outputs {
		var own iofilter.Tally
		if text, filtered := output.Files[tallyFile]; !filtered {
			continue
		} else if err := json.Unmarshal(text, &own); err != nil {
			return err
		}
		sum = sum.Plus(own)
	}
	if share, known := sum.HitRate(); known {
		f.Metrics = append(f.Metrics,
			record.NewMetric(record.CacheHitRate, record.Subject{}, record.Ratio, record.Higher, share))
	}
	if share, known := sum.HeldShare(); known {
		f.Metrics = append(f.Metrics,
			record.NewMetric(record.HeldBack, record.Subject{}, record.Ratio, record.Lower, share))
	}
	if sum.Outages > 0 || sum.Behind > 0 {
		return fmt.Errorf("the mirror lost its replica, so not all writes were mirrored (%v behind)", sum.Behind)
	}
	return nil
}

// cacheNotes warns of the caches that are known, and could hold all the data.
func (s *Settings) cacheNotes(e workload.Evidence) (notes []string) {
	size := s.size(e.Profile)
	if cache := iofilter.Find[*iofilter.Cache](s.Filters); cache != nil && cache.SizeFor(size) >= size {
		notes = append(notes, fmt.Sprintf("Each worker's %v of data fits in the filter's cache, "+
			"so once that is warm the disk below it is not read.", size))
	}
	if all := size * node.Bytes(slices.Min(s.Workers)); all < e.HostMemory && !s.Filters.Simulated() {
		notes = append(notes, fmt.Sprintf("The data, %v a worker, "+
			"would fit in a cache the size of the host's memory (%v), "+
			"so the figures may be those of a hypervisor's "+
			"or an array's cache. Raise workload.file_size to several times the largest cache.", size, e.HostMemory))
	}
	return notes
}
