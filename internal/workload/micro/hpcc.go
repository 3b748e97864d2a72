package micro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/support/child"
	"tilemark/internal/workload"
)

var (
	hpcc   = node.Program{Name: "hpcc", Packages: "hpcc libopenblas0-pthread"}
	mpirun = node.Program{Name: "mpirun", Packages: "openmpi-bin"}
)

const (
	hpccInput, hpccOutput = "hpccinf.txt", "hpccoutf.txt"
	smallPagesJob         = "hpcc"
	largePagesJob         = "hpcc-large-pages"
	blockSize             = 192
	// The matrix has leastPerCPU in the quick profile, and never more than the usable share of the node's memory.
	leastPerCPU, standardPerCPU = 192 * node.MiB, 1536 * node.MiB
	usableMemory                = 0.6
	// pastCache is how many times the largest cache STREAM's arrays should be.
	pastCache = 4
)

func hpccJobs() []job {
	small := job{
		name: smallPagesJob, tests: []Test{CPU, Memory}, untimed: true,
		work: (*Settings).readyHPCC, workerPrograms: []node.Program{hpcc}, conclude: (*Settings).concludeHPCC,
	}
	large := small
	large.name, large.tests = largePagesJob, []Test{Memory}
	return []job{small, large}
}

func matrixBytes(order int) node.Bytes { return 8 * node.Bytes(order) * node.Bytes(order) }

func perCPU(profile record.Profile) node.Bytes {
	if profile == record.Standard {
		return standardPerCPU
	}
	return leastPerCPU
}

// hpccDuration estimates a run's length from RandomAccess, which takes most of the time, and HPL at 20 Gflop/s.
func (s *Settings) hpccDuration(profile record.Profile) time.Duration {
	size := float64(cmp.Or(matrixBytes(s.ProblemSize), perCPU(profile)))
	return time.Duration(size/8e6+math.Pow(size/8, 1.5)/3e10+1) * time.Second
}

// orderFor returns the order of the matrix for a node. Its memory and cache are 0 where they are unknown.
func orderFor(profile record.Profile, ranks int, memory, cache node.Bytes) int {
	size := max(perCPU(profile)*node.Bytes(ranks), pastCache*cache)
	if memory > 0 {
		size = min(size, node.Bytes(usableMemory*float64(memory)))
	}
	return max(1, int(math.Sqrt(float64(size/8)))/blockSize) * blockSize
}

// hpccRun is hpcc in one node, with a process for each CPU.
type hpccRun struct {
	command      child.Command
	order, ranks int
	large        bool
	notes        []string
}

func (s *Settings) readyHPCC(_ context.Context, env workload.JobEnv) (workload.Task, error) {
	path, err := child.Find(hpcc)
	if err != nil {
		return nil, err
	}
	h := &hpccRun{
		ranks: cmp.Or(int(math.Ceil(float64(env.Spec.CPUs))), runtime.NumCPU()),
		large: env.Job.Name == largePagesJob,
	}
	cache := largestCache()
	h.order = cmp.Or(s.ProblemSize, orderFor(env.Profile, h.ranks, env.Spec.Memory, cache))
	if size := matrixBytes(h.order); s.has(Memory) && size < (pastCache-1)*cache {
		h.notes = append(h.notes, fmt.Sprintf("STREAM's arrays are %v, and the processor's cache is %v, "+
			"so the memory figures are partly the cache's. "+
			"Raise nodes.server.memory or workload.problem_size.", size, cache))
	}
	// MPI is to use shared memory alone, and keep its files in the node's folder.
	h.command = child.Command{Words: []string{path}, Dir: env.Dir, Env: []string{
		"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1",
		"OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
		"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_plm=isolated",
		"TMPDIR=" + env.Dir, "HOME=" + env.Dir,
	}}
	if h.large {
		h.command.Env = append(h.command.Env, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1")
	}
	if h.ranks > 1 {
		launcher, err := child.Find(mpirun)
		if err != nil {
			return nil, err
		}
		h.command.Words = []string{
			launcher, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", strconv.Itoa(h.ranks), path,
		}
	}
	if err := os.Remove(filepath.Join(env.Dir, hpccOutput)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err // hpcc would append to it
	}
	return h, os.WriteFile(filepath.Join(env.Dir, hpccInput), h.input(), 0o600)
}

// input is in HPL's format, in which each line's place gives its meaning.
func (h *hpccRun) input() []byte {
	rows := int(math.Sqrt(float64(h.ranks)))
	for h.ranks%rows != 0 {
		rows--
	}
	return fmt.Appendf(nil, "hpcc's input\nwritten by tilemark\nunused\n8 to a file\n"+
		"1 order\n%d\n1 block size\n%d\n0 processes by rows\n1 grid\n%d\n%d\n16.0 residual threshold\n"+
		"1 panel factorisation\n2\n1 recursion limit\n4\n1 division\n2\n1 recursive factorisation\n1\n"+
		"1 broadcast\n1\n1 lookahead\n1\n"+
		"2 mixed swapping\n64 swapping threshold\n0 L transposed\n0 U transposed\n1 equilibration\n8 alignment\n"+
		"PTRANS follows\n0 more orders\n1\n0 more block sizes\n1\n", h.order, blockSize, rows, h.ranks/rows)
}

// Do implements workload.Task.
func (h *hpccRun) Do(ctx context.Context) (workload.Output, error) {
	process, err := startWithPages(h.command, h.large)
	if err != nil {
		return workload.Output{}, err
	}
	watched := make(chan memoryUse, 1)
	go func() { watched <- watchMemory(ctx, process) }()
	err = process.Wait(ctx)
	printed, use := process.Close(), <-watched
	result, _ := os.ReadFile(filepath.Join(h.command.Dir, hpccOutput)) // without it, what hpcc printed says why
	output := workload.Output{
		Files: map[string][]byte{hpccInput: h.input(), hpccOutput: append(result, printed...)},
		Notes: h.notes,
		Tools: map[string]string{},
		Settings: map[string]string{
			"hpcc problem size": strconv.Itoa(h.order),
			"hpcc processes":    strconv.Itoa(h.ranks),
		},
	}
	if parsed, unread := toolout.ParseAs(toolout.HPCC, result); unread == nil {
		output.Tools["hpcc"] = parsed.Version
	}
	if use.blas != "" {
		output.Tools["BLAS"] = use.blas
	}
	if use.blas != "" && !use.fastBLAS {
		output.Notes = append(output.Notes, "hpcc ran on the reference BLAS, "+
			"which is many times slower than the processor. Install libopenblas0-pthread.")
	}
	if h.large && use.huge < matrixBytes(h.order)/2 {
		output.Files[withoutLargePages] = fmt.Appendf(nil, "at most %v in huge pages\n", use.huge)
	}
	return output, err
}

// withoutLargePages is a file that marks a run which did not get the pages that it was to measure.
const withoutLargePages = "without-large-pages.txt"

func (s *Settings) concludeHPCC(e workload.Evidence) (workload.Figures, error) {
	all, err := sumToolOutput(e, toolout.HPCC, hpccOutput, "hpl", "stream_triad", "random_access")
	if err != nil {
		return workload.Figures{}, err
	}
	if slices.ContainsFunc(e.Workers, func(o workload.Output) bool { return o.Files[withoutLargePages] != nil }) {
		note := "There are no figures with large pages, since hpcc did not get any. " +
			"That takes glibc 2.35 or later, free memory, " +
			"and \"madvise\" or \"always\" in the node's /sys/kernel/mm/transparent_hugepage/enabled."
		return workload.Figures{Notes: []string{note}}, nil
	}
	ranks, err := strconv.Atoi(e.Workers[0].Settings["hpcc processes"])
	f, pages := workload.Figures{Notes: all.Notes}, "memory-small-pages"
	if e.Job.Name == largePagesJob {
		pages = "memory-large-pages"
	}
	for _, m := range all.Metrics {
		switch memory := m.Name == "random_access" || strings.HasPrefix(m.Name, "stream_"); {
		case m.Name == "hpl" && s.has(CPU) && e.Job.Name == smallPagesJob:
			m.Of.Job, m.Headline = string(CPU), true
		case memory && m.Of.Operation == "star" && s.has(Memory):
			// All processes ran at once, and hpcc gives their mean.
			m = record.NewMetric(m.Name, record.Subject{Job: pages}, m.Unit, m.Better, m.Value*float64(ranks))
			m.Headline = m.Name == "random_access" || m.Name == "stream_triad"
		default:
			continue
		}
		f.Metrics = append(f.Metrics, m)
	}
	return f, err
}
