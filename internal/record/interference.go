package record

import (
	"fmt"
	"strings"
)

// Interference is what other programs did on one host during a step. Its figures are means over the window.
type Interference struct {
	Host string `json:"host"`
	// CPUs is how many they kept busy.
	CPUs float64 `json:"cpus"`
	// Taken is how many of those the run's processes waited for, and Share is that as a part of all that they wanted.
	Taken float64 `json:"taken_cpus"`
	Share float64 `json:"taken_share"`
	// FromService is how many they took from the user's own service. It is absent if the study has none.
	FromService *float64 `json:"taken_from_service,omitempty"`
	// PeakShare is the highest Share over a few seconds, in the window or just before it.
	PeakShare float64 `json:"peak_taken_share"`
	// Programs are the busiest of them, the busiest first. Their CPUs include the seconds just before the window.
	Programs Programs `json:"programs,omitempty"`
	// Service lists likewise the programs that were taken to be the user's own service, and so do not count as others.
	Service Programs `json:"service,omitempty"`
}

// Program is all processes of one name, with the children that they have waited for.
type Program struct {
	Name string  `json:"name"`
	CPUs float64 `json:"cpus"`
}

// Programs is a list of programs.
type Programs []Program

// String reads like `"make" (1.50 CPUs), "ffmpeg" (0.40 CPUs)`.
func (programs Programs) String() string {
	names := make([]string, len(programs))
	for n, p := range programs {
		names[n] = fmt.Sprintf("%q (%.2f CPUs)", p.Name, p.CPUs)
	}
	return strings.Join(names, ", ")
}

// AgentPrefix starts the process name of every agent. A part of its run's ID follows.
const AgentPrefix = "tilemark-"
