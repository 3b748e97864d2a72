package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// label is a circumstance of the result, and what it means.
type label struct{ Name, Meaning string }

// labelsOf lists the labels of the run, and of the steps that decided it.
func labelsOf(s record.Summary) []label {
	all := slices.Clone(s.Labels)
	for _, step := range keySteps(s) {
		all = append(all, step.Labels...)
	}
	var labels []label
	for i, l := range all {
		if slices.Index(all, l) == i {
			labels = append(labels, label{phrase.Line(string(l)), l.Meaning()})
		}
	}
	return labels
}

// simulated is the one label that goes with the figures into every format.
func simulated(s record.Summary) bool { return slices.Contains(s.Labels, record.Simulated) }

// unreadableNote is the note for a part of the folder that could not be read.
func unreadableNote(err error) string {
	return "This report leaves out what could not be read: " + err.Error()
}
