package platform

import (
	"context"
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Severity is the weight of a Finding.
type Severity string

// The severities.
const (
	Fine    Severity = "ok"
	Warning Severity = "warning" // a run can go ahead, and its result carries the finding
	Blocker Severity = "problem" // a run cannot go ahead
)

// Topic is what a Finding is about.
type Topic string

// The topics that the harness acts on. A platform may add others.
const (
	CPU         Topic = "cpu"
	Memory      Topic = "memory"
	Disk        Topic = "disk"
	Descriptors       = Topic(record.DescriptorsResource)
	// System is whether the platform can be reached and used at all.
	System Topic = "system"
	// Leftovers are those of dead runs. They have no bearing on a result.
	Leftovers Topic = "leftovers"
)

// Finding is the outcome of one check.
type Finding struct {
	Topic    Topic
	Severity Severity
	// Seen is a sentence on what was found, and Mend one on what to do, where there is something to do.
	Seen, Mend string
	// Label marks the result of a run that goes ahead in spite of a warning, if that departs from the standard rules.
	Label record.Label
}

// Departing returns the finding with a label for the result.
func (f Finding) Departing(label record.Label) Finding {
	f.Label = label
	return f
}

// String joins the finding's sentences.
func (f Finding) String() string {
	if f.Mend == "" {
		return f.Seen
	}
	return f.Seen + " " + f.Mend
}

// Finef returns a finding that all is well.
func Finef(topic Topic, format string, args ...any) Finding {
	return Finding{Topic: topic, Severity: Fine, Seen: fmt.Sprintf(format, args...)}
}

// Warn returns a finding that a result is to carry.
func Warn(topic Topic, seen, mend string) Finding {
	return Finding{Topic: topic, Severity: Warning, Seen: seen, Mend: mend}
}

// Block returns a finding that stops a run.
func Block(topic Topic, seen, mend string) Finding {
	return Finding{Topic: topic, Severity: Blocker, Seen: seen, Mend: mend}
}

// OnHost says which of several hosts the findings are about.
func OnHost(host string, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Seen = host + ": " + findings[i].Seen
	}
	return findings
}

// CheckOtherRuns looks, before a run, for other live runs and for what dead ones left.
func CheckOtherRuns(ctx context.Context, p Platform, run node.RunID) (findings []Finding) {
	if run != "" {
		return nil
	}
	resources, _ := p.List(ctx) // a host that does not answer has a finding of its own
	if i := slices.IndexFunc(resources, func(r Resource) bool { return r.Live }); i >= 0 {
		findings = append(findings, Warn(System, fmt.Sprintf("Another run is live here (%s), and runs disturb each other's results.", resources[i].Run),
			"Run one at a time for a result to rely on.").Departing(record.OtherRun))
	}
	if i := slices.IndexFunc(resources, func(r Resource) bool { return !r.Live }); i >= 0 {
		findings = append(findings, Warn(Leftovers, fmt.Sprintf("A run that is no longer live has left things behind (%s).", resources[i].Run),
			"Remove them with `tilemark clean`, naming the study."))
	}
	return findings
}
