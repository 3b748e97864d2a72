package toolout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// jobsToReport returns each job with its copies. Of a client/server run, it counts no I/O twice.
func (f *fioReport) jobsToReport(r *reading) ([][]fioJob, error) {
	if len(f.Clients) == 0 {
		return fioCopies(f.Jobs), nil
	}
	var totals, parts []fioJob
	for _, job := range f.Clients {
		if job.Name == fioTotal {
			totals = append(totals, job)
		} else {
			parts = append(parts, job)
		}
	}
	jobs := fioCopies(parts)
	for _, copies := range jobs {
		if err := f.checkCopies(copies); err != nil {
			return nil, err
		}
	}
	switch {
	case len(totals) == 0:
		return jobs, nil
	case len(totals) > 1 || slices.ContainsFunc(parts, func(j fioJob) bool { return j.Group != parts[0].Group }):
		r.note("%q is left out, since it mixes groups that may have run one after another; "+
			"each job is summed over the clients.", fioTotal)
		return jobs, nil
	}
	r.note("The figures are those of %q; each client's own are left out.", fioTotal)
	total := totals[0]
	if len(jobs) == 1 {
		total.Options = parts[0].Options
	}
	for i, stats := range []*fioStats{&total.Read, &total.Write, &total.Trim, &total.Mixed} {
		for _, part := range parts {
			stats.parts = append(stats.parts, part.stats()[i])
		}
	}
	return [][]fioJob{{total}}, nil
}

// checkCopies refuses more entries of one host than it had processes, as running totals would give.
func (f *fioReport) checkCopies(copies []fioJob) error {
	type server struct {
		host string
		port int
	}
	counts := map[server]int{}
	for _, job := range copies {
		counts[server{job.Host, job.Port}]++
	}
	for _, job := range copies {
		processes, err := strconv.Atoi(cmp.Or(f.option(job, "numjobs"), "1"))
		known := err == nil && (job.Options != nil || f.Options != nil)
		if n := counts[server{job.Host, job.Port}]; known && n > 1 && n != processes {
			return fmt.Errorf("the host %s reports the job %s %d times, with numjobs=%d, so its total is unknown; "+
				"give each job its own name, and leave out --status-interval",
				quote(job.Host), quote(job.Name), n, processes)
		}
	}
	return nil
}
