package qos

import (
	"fmt"
	"slices"

	"tilemark/internal/record"
)

const (
	// LeastTaken is the CPUs under which what others took is the scheduler's ordinary noise.
	LeastTaken = 0.05
	// steadyShare is the share of the CPU time that the run wanted, over a whole window,
	// that other programs must take to have shaped its figures.
	steadyShare = 0.1
	// burstShare is that share over a few seconds, which is enough to make a percentile miss.
	burstShare = 0.25
)

// checkSurroundings invalidates a step that other programs or an earlier step may have disturbed. A search's step
// that passed in spite of them stands, since the load was carried.
func (f *findings) checkSurroundings(e Evidence) {
	if slices.ContainsFunc(f.misses, miss.certain) {
		return
	}
	missed := len(f.misses) > 0
	if reasons := InterferenceReasons(e, missed); onlyDriversHeldUp(e) {
		f.lagReasons = append(reasons, f.lagReasons...)
	} else {
		f.invalidReasons = append(f.invalidReasons, reasons...)
	}
	if missed && !slices.ContainsFunc(f.misses, func(m miss) bool { return m.rejected }) {
		f.invalidReasons = append(f.invalidReasons, driverLinkReasons(e)...)
	}
	if missed || e.Plan.Purpose == record.Fixed {
		f.invalidReasons = append(f.invalidReasons, ConntrackReasons(e)...)
	}
	if e.Unsettled && (missed || e.Plan.Purpose == record.Fixed) {
		f.invalidReasons = append(f.invalidReasons,
			"The target had not recovered from an earlier step's overload when this one began, "+
				"so this step may show that backlog. "+
				"Put the lower loads first, or have the target drop requests whose clients have gone.")
	}
}

// ConntrackReasons returns a sentence for each kernel whose table of tracked connections filled.
func ConntrackReasons(e Evidence) (reasons []string) {
	for _, kernel := range e.Counted {
		if kernel.Values[record.TrackingFull] > 0 {
			reasons = append(reasons, fmt.Sprintf(
				"The table of tracked connections on %s was full, so its kernel dropped packets. "+
					"That is a limit of the setup: raise net.netfilter.nf_conntrack_max there.", kernel.Name))
		}
	}
	return reasons
}

// onlyDriversHeldUp reports whether the step has no nodes, and others took next to nothing from the user's service.
// They can then explain only what a late driver can, and none of the service's errors.
func onlyDriversHeldUp(e Evidence) bool {
	hasNodes := slices.ContainsFunc(e.Plan.Rules, func(rules record.Rules) bool { return !rules.Literal })
	return !hasNodes && !slices.ContainsFunc(e.Others, func(others record.Interference) bool {
		return others.FromService != nil && *others.FromService >= LeastTaken
	})
}

// InterferenceReasons returns a sentence for each host on which other programs took enough CPU time
// to explain a step's miss, or to have shaped the figures of a fixed load or a job.
func InterferenceReasons(e Evidence, missed bool) (reasons []string) {
	if e.Plan.Shared || !missed && e.Plan.Purpose != record.Fixed {
		return nil
	}
	consequence := "the figures are not the platform's alone"
	if missed {
		consequence = "the miss may be their doing"
	}
	for _, others := range e.Others {
		var taken string
		switch {
		case others.Share >= steadyShare && others.Taken >= LeastTaken:
			taken = fmt.Sprintf("%.0f%% of the CPU time that the run wanted", 100*others.Share)
		case missed && others.PeakShare >= burstShare:
			taken = fmt.Sprintf("%.0f%% of the CPU time that the run wanted for some seconds", 100*others.PeakShare)
		default:
			continue
		}
		reasons = append(reasons, fmt.Sprintf("Other programs on %s took %s, so %s: %s. "+
			"Stop them or, to measure beside them on purpose, set platform.shared: true.",
			others.Host, taken, consequence, others.Programs))
	}
	return reasons
}
