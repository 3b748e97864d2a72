package run

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/record"
)

// carryOver has a resumed repeat go on with its earlier summary, so that nothing is lost which only a deployment or
// a step could tell.
func (j *repeatJournal) carryOver(earlier record.Summary) {
	version := j.summary.Setup.Version
	s := earlier
	s.Format, s.Rules, s.Setup.Version = record.Format, record.CurrentRules, version
	s.Labels = slices.Clone(s.Labels)
	s.Notes = slices.Clone(s.Notes)
	// In a run of several repeats, these lists are also those of the variant's setup.
	s.Setup.Hosts = slices.Clone(s.Setup.Hosts)
	s.Setup.Nodes = slices.Clone(s.Setup.Nodes)
	s.Setup.Guests = slices.Clone(s.Setup.Guests)
	j.summary = s
	if earlier.Search != nil {
		j.ceiling = earlier.Search.Ceiling
	}
	j.label(record.Resumed)
	j.noteChanges("tilemark", map[string]string{"its version": earlier.Setup.Version},
		map[string]string{"its version": version})
}

func sameHardware(a, b record.Host) bool { return a.CPUModel == b.CPUModel && a.CPUs == b.CPUs }

const otherHardware = "its steps were measured on other hardware, or with another number of CPUs"

// hostFacts names what a platform says of a host, beside its hardware.
func hostFacts(host record.Host) map[string]string {
	return map[string]string{
		"name": host.Name, "kernel": host.Kernel, "engine": host.Engine,
		"memory in GiB": strconv.FormatInt((host.Memory+1<<29)>>30, 10),
	}
}

func systemFacts(system record.System) map[string]string {
	return merged(system.Facts, system.Mitigations)
}

// noteChanges says how something differs from what the result discloses of it, which is how it first was.
func (j *repeatJournal) noteChanges(what string, then, now map[string]string) {
	var changes []string
	for _, fact := range slices.Sorted(maps.Keys(merged(then, now))) {
		if then[fact] != now[fact] {
			was, is := cmp.Or(then[fact], "unknown"), cmp.Or(now[fact], "unknown")
			changes = append(changes, fmt.Sprintf("%s was %s, and is %s", fact, was, is))
		}
	}
	if changes != nil {
		j.Note(fmt.Sprintf("When the run was resumed, %s had changed: %s.", what, strings.Join(changes, "; ")))
	}
}
