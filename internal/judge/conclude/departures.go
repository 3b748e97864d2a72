package conclude

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tilemark/internal/record"
)

var departureLabels = []struct {
	label    record.Label
	sentence string
}{
	{record.QuickProfile, "The profile is quick, and not standard."},
	{record.ChangedTiming, "The study changes the profile's timing."},
	{record.ChangedWorkload, "The study changes the workload's users or data."},
	{record.OwnTile, "The study chooses the parts of its tile."},
	{record.ChangedLimits, "The study relaxes the limits."},
	{record.ChangedNodes, "The study changes the size of a tile's nodes."},
	{record.Emulated, "The guests' processors were emulated."},
	{record.Simulated, "The platform or its disk was a simulator."},
	{record.SharedPlatform, "The study measures beside other work."},
	{record.OtherRun, "Another run was live on the platform."},
	{record.DataInMemory, "A node's data lay in memory, and not on a disk."},
	{record.UnenforcedCeiling, "A node's ceiling was not enforced."},
	{record.NotSteady, "A job was measured before its rate was steady."},
	{record.NoDirectIO, "A job's I/O went through the file system's cache."},
	{record.WorkerBusy, "A job's own tool was short of CPU."},
	{record.Imported, "The figures were imported, and not measured by tilemark."},
}

// Departures lists the ways in which a run does not follow the standard rules.
func Departures(s record.Summary) (sentences []string) {
	if !s.Complete {
		sentences = append(sentences, "The run has not finished.")
	}
	for _, d := range departureLabels {
		if slices.Contains(s.Labels, d.label) {
			sentences = append(sentences, d.sentence)
		}
	}
	setups := []record.Setup{s.Setup}
	for _, v := range s.Variants {
		setups = append(setups, v.Setup)
	}
	for _, setup := range setups {
		for _, host := range setup.Hosts {
			sentences = append(sentences, unmitigated("Host "+host.Name, host.System)...)
		}
		for _, guest := range setup.Guests {
			sentences = append(sentences, unmitigated("The guest of "+guest.Role, &guest.System)...)
		}
	}
	return distinct(sentences)
}

// unmitigated returns a sentence if a system leaves side channels open, or does not say. A mitigation that
// the kernel calls partial, as in "Mitigation: Clear CPU buffers; SMT vulnerable", counts as open.
func unmitigated(who string, system *record.System) []string {
	if system == nil || len(system.Mitigations) == 0 {
		return []string{who + " does not say which side channels it mitigates."}
	}
	var open []string
	for _, name := range slices.Sorted(maps.Keys(system.Mitigations)) {
		if strings.Contains(strings.ToLower(system.Mitigations[name]), "vulnerable") {
			open = append(open, name)
		}
	}
	if open == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s leaves side channels unmitigated: %s.", who, strings.Join(open, ", "))}
}
