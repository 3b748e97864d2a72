package telemetry

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/record"
)

const cpuDir = "sys/devices/system/cpu/"

// plainFacts gives, for each fact, the patterns of the files whose texts it is. None holds a serial number.
var plainFacts = map[string][]string{
	"machine": {"sys/class/dmi/id/sys_vendor", "sys/class/dmi/id/product_name"},
	"board":   {"sys/class/dmi/id/board_vendor", "sys/class/dmi/id/board_name"},
	"firmware": {
		"sys/class/dmi/id/bios_vendor", "sys/class/dmi/id/bios_version", "sys/class/dmi/id/bios_date",
	},
	"disks":                                {"sys/block/*/device/model"},
	"NUMA nodes":                           {"sys/devices/system/node/online"},
	"SMT":                                  {cpuDir + "smt/control"},
	"kernel release":                       {"proc/sys/kernel/osrelease"},
	"kernel build":                         {"proc/sys/kernel/version"},
	"clock source":                         {"sys/devices/system/clocksource/*/current_clocksource"},
	"page merging":                         {"sys/kernel/mm/ksm/run"},
	record.PowerFact + "driver":            {cpuDir + "cpufreq/policy*/scaling_driver"},
	record.PowerFact + "governor":          {cpuDir + "cpufreq/policy*/scaling_governor"},
	record.PowerFact + "preference":        {cpuDir + "cpufreq/policy*/energy_performance_preference"},
	record.PowerFact + "highest kilohertz": {cpuDir + "cpufreq/policy*/scaling_max_freq"},
	record.PowerFact + "idle driver":       {cpuDir + "cpuidle/current_driver"},
}

// bootSettings finds the kernel's arguments that move results. The others can name disks and hold secrets.
var bootSettings = regexp.MustCompile(`^(mitigations|no(pti|smt|spectre.*|spec_.*)|spec.*|pti|mds|l1tf|tsx.*|` +
	`retbleed|srbds|mmio_stale_data|gather_data_sampling|` +
	`.*hugepage.*|isolcpus|nohz.*|rcu_nocbs|idle|.*max_cstate|.*_pstate|.*iommu|preempt|numa_balancing)(=|$)`)

// Disclose describes the machine whose /proc and /sys lie under root.
func Disclose(root string) record.System {
	f := newFiles(root)
	text := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(root, name)) // what is not there is not disclosed
		return strings.TrimSpace(string(content))
	}
	s := record.System{Facts: map[string]string{}}
	add := func(fact, value string) {
		switch {
		case value == "" || slices.Contains(strings.Split(s.Facts[fact], ", "), value):
		case s.Facts[fact] == "":
			s.Facts[fact] = value
		default:
			s.Facts[fact] += ", " + value
		}
	}
	for fact, patterns := range plainFacts {
		for _, pattern := range patterns {
			for _, name := range f.list(pattern) {
				add(fact, text(name))
			}
		}
	}
	first, _, _ := strings.Cut(text("proc/cpuinfo"), "\n\n")
	for line := range strings.Lines(first) {
		switch key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) {
		case "microcode":
			add("microcode", strings.TrimSpace(value))
		case "flags":
			add("under a hypervisor", yesOrNo(slices.Contains(strings.Fields(value), "hypervisor")))
		}
	}
	for argument := range strings.FieldsSeq(text("proc/cmdline")) {
		if bootSettings.MatchString(argument) {
			add("kernel arguments", argument)
		}
	}
	_, chosen, _ := strings.Cut(text("sys/kernel/mm/transparent_hugepage/enabled"), "[")
	chosen, _, _ = strings.Cut(chosen, "]")
	add("transparent huge pages", chosen)
	for _, pool := range f.list("sys/kernel/mm/hugepages/hugepages-*") {
		size := strings.TrimPrefix(path.Base(pool), "hugepages-")
		add("reserved huge pages", fmt.Sprintf("%s of %s", text(pool+"/nr_hugepages"), size))
	}
	if off, on := text(cpuDir+"intel_pstate/no_turbo"), text(cpuDir+"cpufreq/boost"); off+on != "" {
		add(record.PowerFact+"turbo", yesOrNo(off == "0" || off == "" && on == "1"))
	}
	for _, state := range f.list(cpuDir + "cpu[0-9]*/cpuidle/state*") {
		if text(state+"/disable") != "1" {
			add(record.PowerFact+"C-states", text(state+"/name"))
		}
	}
	for _, name := range f.list(cpuDir + "vulnerabilities/*") {
		if s.Mitigations == nil {
			s.Mitigations = map[string]string{}
		}
		s.Mitigations[path.Base(name)] = text(name)
	}
	return s
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
