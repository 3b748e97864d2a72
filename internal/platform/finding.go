package platform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Severity is the weight of a Finding.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning" // a run can go ahead, and its result carries the finding
	Blocker Severity = "problem" // a run cannot go ahead
)

// Topic is what a Finding is about.
type Topic string

// The topics that the controller acts on. A platform may add others.
const (
	CPU         Topic = "cpu"
	Memory      Topic = "memory"
	Disk        Topic = "disk"
	Descriptors       = Topic(record.DescriptorsResource)
	// Addresses are those that a network has for nodes, and Volumes those that a host can attach.
	Addresses Topic = "addresses"
	Volumes   Topic = "volumes"
	// System is whether the platform can be reached and used at all.
	System Topic = "system"
	// Leftovers are those of dead runs. They have no bearing on a result.
	Leftovers Topic = "leftovers"
)

// CommandIndent stands before each command in a finding's text.
const CommandIndent = "           "

// Finding is the outcome of one check.
type Finding struct {
	Topic    Topic
	Severity Severity
	// Message is a sentence on what was found, and Remedy one on what to do, where there is something to do.
	Message, Remedy string
	// Commands carry out the remedy. Each is one line that a user can paste into a shell on the controller's machine.
	Commands []string
	// Label marks the result of a run that goes ahead in spite of a warning, if that departs from the standard rules.
	Label record.Label
}

// WithLabel returns the finding with a label for the result.
func (f Finding) WithLabel(label record.Label) Finding {
	f.Label = label
	return f
}

// WithCommands returns the finding with more commands to paste.
func (f Finding) WithCommands(commands ...string) Finding {
	f.Commands = slices.Concat(f.Commands, commands)
	return f
}

// String joins the finding's sentences, and gives each command an indented line of its own.
func (f Finding) String() string {
	text := f.Message
	if f.Remedy != "" {
		text += " " + f.Remedy
	}
	return strings.Join(append([]string{text}, f.Commands...), "\n"+CommandIndent)
}

// OKf returns a finding that all is well.
func OKf(topic Topic, format string, args ...any) Finding {
	return Finding{Topic: topic, Severity: OK, Message: fmt.Sprintf(format, args...)}
}

// Warn returns a finding that a result is to carry.
func Warn(topic Topic, message, remedy string) Finding {
	return Finding{Topic: topic, Severity: Warning, Message: message, Remedy: remedy}
}

// Block returns a finding that stops a run.
func Block(topic Topic, message, remedy string) Finding {
	return Finding{Topic: topic, Severity: Blocker, Message: message, Remedy: remedy}
}

// OnHost says which of several hosts the findings are about.
func OnHost(host string, findings []Finding) []Finding {
	for i := range findings {
		findings[i].Message = host + ": " + findings[i].Message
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
		message := fmt.Sprintf("Another run is live here (%s), and runs disturb each other's results.",
			resources[i].Run)
		const remedy = "Run one at a time for a result to rely on."
		findings = append(findings, Warn(System, message, remedy).WithLabel(record.OtherRun))
	}
	if i := slices.IndexFunc(resources, func(r Resource) bool { return !r.Live }); i >= 0 {
		message := fmt.Sprintf("A run that is no longer live has left things behind (%s).", resources[i].Run)
		findings = append(findings, Warn(Leftovers, message, "Remove them with `tilemark clean`, naming the study."))
	}
	return findings
}
