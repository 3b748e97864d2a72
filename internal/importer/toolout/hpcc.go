package toolout

import (
	"fmt"
	"regexp"
	"strings"

	"tilemark/internal/record"
)

var (
	hpccMark = regexp.MustCompile(`HPC Challenge Benchmark version|` +
		`(Begin|End) of (Summary|HPL|PTRANS|(MPI|Star|Single)\w+) section\.`)
	hpccFailure = regexp.MustCompile(
		`(?m)^.*(locations \(failed\)|Node\(s\) with error [1-9]|Failed Validation|\bFAILED\b).*$`)
)

// hpccErrorShare is the share of wrong table entries that RandomAccess's rules allow.
const hpccErrorShare = 0.01

type hpccFigure struct {
	key       string
	kind      kind
	operation string
	scale     float64
}

var hpccFigures = func() []hpccFigure {
	dgemm, fft := rate("dgemm", record.FlopsPerSecond), rate("fft", record.FlopsPerSecond)
	randomAccess := rate("random_access", record.OpsPerSecond)
	figures := []hpccFigure{
		{"HPL_Tflops", hplRate, "", 1e12},
		{"StarDGEMM_Gflops", dgemm, "star", 1e9},
		{"SingleDGEMM_Gflops", dgemm, "single", 1e9},
	}
	for _, kernel := range streamKernels {
		figures = append(figures,
			hpccFigure{"StarSTREAM_" + kernel, streamRate(kernel), "star", 1e9},
			hpccFigure{"SingleSTREAM_" + kernel, streamRate(kernel), "single", 1e9})
	}
	return append(figures, []hpccFigure{
		{"MPIRandomAccess_GUPs", randomAccess, "mpi", 1e9},
		{"StarRandomAccess_GUPs", randomAccess, "star", 1e9},
		{"SingleRandomAccess_GUPs", randomAccess, "single", 1e9},
		{"MPIFFT_Gflops", fft.secondary(), "mpi", 1e9},
		{"StarFFT_Gflops", fft.secondary(), "star", 1e9},
		{"SingleFFT_Gflops", fft.secondary(), "single", 1e9},
		{"PTRANS_GBs", rate("ptrans", record.BytesPerSecond).secondary(), "", 1e9},
	}...)
}()

var hpccSettings = map[string]string{
	"N": "HPL_N", "NB": "HPL_NB", "P": "HPL_nprow", "Q": "HPL_npcol",
	"processes": "CommWorldProcs", "threads": "STREAM_Threads",
}

// hpccDetails are the keys of the summary that tell tests apart, and are not reported as settings.
var hpccDetails = []string{"HPL_depth", "HPL_nbdiv", "HPL_nbmin", "HPL_cpfact", "HPL_crfact", "HPL_ctop", "HPL_order"}

func readHPCC(text string) (Output, error) {
	return readRuns(text, "HPC Challenge Benchmark version", "End of Summary section.", addHPCCRun)
}

func addHPCCRun(r *reading, run string) error {
	_, section, found := strings.Cut(run, "Begin of Summary section.")
	if !found {
		return truncated("the start of hpcc's summary is missing")
	}
	summary := map[string]string{}
	for line := range strings.Lines(section) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			summary[key] = value
		}
	}
	if err := hpccError(run, summary); err != nil {
		return err
	}
	t := r.start("")
	if summary["VersionMajor"] != "" {
		r.ranWith(t, summary["VersionMajor"]+"."+summary["VersionMinor"]+"."+summary["VersionMicro"])
	}
	for name, key := range hpccSettings {
		if summary[key] != "-1" {
			t.settings[name] = summary[key]
		}
	}
	for _, key := range hpccDetails {
		t.details[key] = summary[key]
	}
	for _, f := range hpccFigures {
		text, given := summary[f.key]
		if value, ok := number(text); given && !ok {
			return fmt.Errorf("hpcc's summary gives %s for %s, which is not a number", quote(text), f.key)
		} else if value != -1 {
			t.add(f.kind, f.operation, value*f.scale)
		}
	}
	if summary["CommWorldProcs"] != "1" && len(t.figures) > 0 {
		r.note("The star figures are for each process, with all of them at work.")
	}
	noteCoarseClock(r, run)
	return nil
}

func hpccError(run string, summary map[string]string) error {
	for _, key := range []string{"MPIRandomAccess_ErrorsFraction", "MPIRandomAccess_LCG_ErrorsFraction"} {
		if share, _ := number(summary[key]); share > hpccErrorShare {
			return fmt.Errorf("hpcc's RandomAccess had errors in %.3g%% of its table, and %g%% is allowed",
				100*share, 100*hpccErrorShare)
		}
	}
	if line := hpccFailure.FindString(run); line != "" {
		return fmt.Errorf("hpcc failed one of its own checks: %s", quote(line))
	}
	if success, given := summary["Success"]; !given {
		return truncated("hpcc's summary has no Success line")
	} else if success != "1" {
		return fmt.Errorf("hpcc failed one of its own checks: %s", quote("Success="+success))
	}
	return nil
}
