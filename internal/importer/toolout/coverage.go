package toolout

import "regexp"

var (
	partName = regexp.MustCompile(`(?i)cpu|processor|memory|dimm|dram|gpu|hgx|sxm|accelerator|fpga|pcie|nvme|` +
		`riser|backplane|sub-?system|` + wordOf(`fans?|mem|proc|dpu|nic|ubb|oam|hdd|ssd|drives?|disks?|vrm?`))
	supplyName = regexp.MustCompile(`(?i)supply|supplies|` + wordOf(`psus?|ps`))
)

// wordOf matches any of the words where no letter stands beside it.
func wordOf(words string) string { return `(^|[^a-z])(` + words + `)($|[^a-z])` }

// NamesPart reports whether the name of a sensor, a chassis or a metric speaks of one part of a server.
func NamesPart(name string) bool { return partName.MatchString(name) }

// NamesSupply reports whether such a name speaks of a power supply, of which a server may have several.
func NamesSupply(name string) bool { return supplyName.MatchString(name) }

// CoverageError refuses watts that may not be a whole server's.
type CoverageError struct {
	what string
	// Output is for a caller whose user has said what the watts cover.
	Output Output
}

func (e *CoverageError) Error() string { return e.what + " is not known to measure the whole server" }
