package toolout

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/record"
)

var (
	hplMark    = regexp.MustCompile(`HPLinpack \d|T/V +N +NB +P +Q +Time +Gflops`)
	hplVersion = regexp.MustCompile(`^HPLinpack (\d\S*)`)
	hplRow     = regexp.MustCompile(`(?m)^ *(W[RC]\w+) +(\d+) +(\d+) +(\d+) +(\d+) +[\d.]+ +(\S+)`)
	hplFailure = regexp.MustCompile(`(?m)^.*(\.\.\. FAILED|\b[1-9]\d* tests completed and failed residual checks).*$`)
	hplCounted = regexp.MustCompile(`(\d+) tests completed (and passed|without checking)`)
	hplSkipped = regexp.MustCompile(`\b([1-9]\d*) tests skipped`)
	// hplOptions are the parameters that a row's variant code does not hold.
	hplOptions = regexp.MustCompile(`(?m)^(SWAP|L1|U|EQUIL|ALIGN) *: (.*)$`)
	hplRate    = rate("hpl", record.FlopsPerSecond)
)

func readHPL(text string) (Output, error) {
	if line := hplFailure.FindString(text); line != "" {
		return Output{}, fmt.Errorf("HPL failed its residual check: %s", quote(line))
	}
	out, err := readRuns(text, "HPLinpack ", "End of Tests.", addHPLRun)
	if err != nil {
		return Output{}, err
	}
	return headlineBestHPL(out), nil
}

func addHPLRun(r *reading, run string) error {
	rows, footer := hplRow.FindAllStringSubmatch(run, -1), hplCounted.FindStringSubmatch(run)
	if footer == nil {
		return truncated("HPL's count of finished tests is missing")
	}
	switch counted, _ := strconv.Atoi(footer[1]); {
	case len(rows) < counted:
		return truncated("HPL counts %d tests, and only %d result rows can be read", counted, len(rows))
	case len(rows) > counted:
		r.note("The file has %d result rows where HPL counts %d, so it may have been edited.", len(rows), counted)
	}
	if footer[2] == "without checking" {
		r.note("HPL did not check its residuals, so its solutions may be wrong.")
	}
	if skipped := capture(hplSkipped, run); skipped != "" {
		r.note("HPL skipped %s of its tests because of illegal input values.", skipped)
	}
	version, options := capture(hplVersion, run), hplOptions.FindAllStringSubmatch(run, -1)
	for _, row := range rows {
		gflops, ok := number(row[6])
		if !ok {
			return fmt.Errorf("the HPL row %s has no number under Gflops", quote(row[0]))
		}
		t := r.start(fmt.Sprintf("%s N=%s NB=%s P=%s Q=%s", row[1], row[2], row[3], row[4], row[5]))
		r.ranWith(t, version)
		for i, key := range []string{"variant", "N", "NB", "P", "Q"} {
			t.settings[key] = row[1+i]
		}
		for _, option := range options {
			t.details[option[1]] = strings.TrimSpace(option[2])
		}
		t.add(hplRate.secondary(), "", gflops*1e9)
	}
	return nil
}

// headlineBestHPL follows the custom by which a machine's figure is that of its best parameter set.
func headlineBestHPL(out Output) Output {
	sets := out.Metrics
	for i := range sets {
		sets[i].Of = record.Subject{Operation: sets[i].Of.Instance}
	}
	best := slices.MaxFunc(sets, func(a, b record.Metric) int { return cmp.Compare(a.Value, b.Value) })
	if len(sets) == 1 {
		sets = nil
	} else {
		out.Notes = append(out.Notes,
			fmt.Sprintf("The headline is the best of %d parameter sets: %s.", len(sets), best.Of.Operation))
	}
	best.Of = record.Subject{}
	best.Headline = true
	best.Samples = slices.Clone(best.Samples)
	out.Metrics = append([]record.Metric{best}, sets...)
	for key := range out.Settings {
		if strings.Contains(key, "=") { // one set's own, which its subject already gives
			delete(out.Settings, key)
		}
	}
	// The best set may differ between repeats of one sweep, so only what all the sets share must agree.
	out.Conditions = map[record.Subject]map[string]string{{}: out.Settings}
	return out
}
