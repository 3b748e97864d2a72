package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// label is a circumstance of the result, and what it means.
func notesSection(in *input) section { return newSection("Notes", wide, reasonsOf(in.notes)) }

func labelsSection(in *input) section { return newSection("Labels", wide, labelsOf(in.summary)) }

const departuresTitle = "Departures from the standard rules"

// departuresSection is only for the standard profile. The labels say enough about a quick run.
func departuresSection(in *input) section {
	if in.summary.Setup.Profile != record.Standard {
		return section{}
	}
	return newSection(departuresTitle, wide, reasonsOf(in.summary.Departures))
}

// footer says which results can be compared with this one.
func footer(s record.Summary) string {
	equal := "workload version, stack"
	if len(tiledKeySteps(s)) > 0 {
		equal += ", tile size"
	}
	return "Made by tilemark. Results compare only at equal " + equal + " and profile, " +
		"and never with other benchmarks' scores."
}

// labelsOf lists the labels of the run, and of the steps that decided it, each with its meaning.
func labelsOf(s record.Summary) factList {
	all := slices.Clone(s.Labels)
	for _, step := range keySteps(s) {
		all = append(all, step.Labels...)
	}
	var labels factList
	for i, l := range all {
		if slices.Index(all, l) == i {
			labels = append(labels, fact{phrase.Line(string(l)), l.Meaning()})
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
