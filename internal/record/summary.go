package record

import (
	"fmt"
	"time"
)

// Format is the version of the run folder that this program writes.
const Format = 1

// Label marks a result with a circumstance that its reader should know of.
type Label string

// The labels.
const (
	QuickProfile        Label = "quick-profile"
	DriverSharedMachine Label = "driver-shared-machine"
	DriverBusy          Label = "driver-busy"
	FewSamples          Label = "few-samples"
	NotSteady           Label = "not-steady"
	NoDirectIO          Label = "no-direct-io"
	WorkerBusy          Label = "worker-busy"
	ChangedTiming       Label = "changed-timing"
	ChangedNodes        Label = "changed-nodes"
	ChangedWorkload     Label = "changed-workload"
	ChangedLimits       Label = "changed-limits"
	Emulated            Label = "emulated"
	Simulated           Label = "simulated"
	SharedPlatform      Label = "shared-platform"
	OtherRun            Label = "other-run"
	DataInMemory        Label = "data-in-memory"
	UnenforcedCeiling   Label = "unenforced-ceiling"
	Resumed             Label = "resumed"
	Imported            Label = "imported"
)

// Meaning explains the label in a sentence. It is empty for a label from a later version.
func (l Label) Meaning() string {
	return map[Label]string{
		QuickProfile:        "Short steps and a tenth of the stored data: a first look. Publish results of the standard profile.",
		DriverSharedMachine: "The load came from the machine under test, and took some of its resources.",
		DriverBusy:          "The driver had no CPU to spare, so a higher load needs more CPU for it.",
		FewSamples:          "A limit or the rule on errors allowed fewer than 10 bad samples, so chance may have decided it. Longer steps say more.",
		NotSteady:           "A job's rate was never seen to be steady in its warm-up, so it may not be what the storage sustains.",
		NoDirectIO:          "The file system did not honour direct I/O, so the figures are partly those of memory.",
		WorkerBusy:          "A job's tool had no CPU to spare, so the storage may be faster than the figures say.",
		ChangedTiming:       "The study sets its own timing in place of the profile's.",
		ChangedNodes:        "The study sets the CPUs or memory of a tile's nodes, so its score does not compare with those of standard tiles.",
		ChangedWorkload:     "The study changes what the workload's users do, or its data, so its result compares only with those of the same settings.",
		ChangedLimits:       "The study relaxes the workloads' limits, so its result does not compare with any other.",
		Emulated:            "The guests' processors were emulated. The result shows that the platform works, and says nothing of its speed.",
		Simulated:           "The platform or its disk was a simulator, so the figures are those of no real system.",
		SharedPlatform:      "The study measures beside other work on purpose, so whatever that took is part of the result.",
		OtherRun:            "Another run of tilemark was live on the platform, and runs disturb each other.",
		DataInMemory:        "A node's data lay on a file system in memory, where flushes cost nothing.",
		UnenforcedCeiling:   "A node's ceiling was not enforced, so it may have used more than the study says.",
		Resumed:             "The run was interrupted, and went on later with new nodes.",
		Imported:            "The figures were read from other tools' output. How they were measured is not known.",
	}[l]
}

// Summary is the result of a run: the content of summary.json.
type Summary struct {
	Format   int     `json:"format"`
	Name     string  `json:"name"`
	Complete bool    `json:"complete"`
	Verdict  Verdict `json:"verdict"`
	// Rules is absent from an import, which is not judged. Read it with JudgedBy.
	Rules RulesVersion `json:"rules,omitempty"`
	// Reasons are sentences that explain a verdict other than a plain pass.
	Reasons []string `json:"reasons"`
	Labels  []Label  `json:"labels"`
	// Notes are sentences on how to read the result, or how to get a better one.
	Notes   []string `json:"notes,omitempty"`
	Metrics []Metric `json:"metrics"`
	Search  *Search  `json:"search,omitempty"`
	// Curve takes the place of Search once that has found the maximum of which the other steps' loads are shares.
	Curve *Curve `json:"curve,omitempty"`
	// Departures are sentences on each way in which the run does not follow the standard rules.
	Departures []string `json:"departures,omitempty"`
	// Comparisons, Gate and Differences hold each variant against the first.
	Comparisons []Row        `json:"comparisons,omitempty"`
	Gate        *Gate        `json:"gate,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	// Gated is true if the gate decides the exit code, and not the verdict.
	Gated bool `json:"gated,omitempty"`
	// Calibration is there if the variants are all the same.
	Calibration []Sensitivity `json:"calibration,omitempty"`
	// Setup is the first variant's.
	Setup    Setup     `json:"setup"`
	Variants []Variant `json:"variants,omitempty"`
	// Repeats is in the order in which they ran. A study that runs once has none.
	Repeats []Repeat `json:"repeats,omitempty"`
	// Started is when the run first began, and Updated when this summary was written.
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
	Steps   []Step    `json:"steps"`
}

// Step returns the finished step with the given number.
func (s Summary) Step(number int) (Step, bool) {
	for _, step := range s.Steps {
		if step.Number == number {
			return step, true
		}
	}
	return Step{}, false
}

// Search is where a search stands. The maximum itself is a metric, named by the axis.
type Search struct {
	Axis Axis `json:"axis"`
	// Resolution is the profile's or, if that is wider, the final gap above the maximum, as a fraction of it.
	Resolution float64 `json:"resolution,omitempty"`
	// MaximumStep is the number of the median confirming step at the maximum, once there is one.
	MaximumStep int `json:"maximum_step,omitempty"`
	// AboveStep is the number of the step at the lowest load that did not pass, if any.
	AboveStep int `json:"above_step,omitempty"`
	// Ceiling is set once the search has run out of room.
	Ceiling *Ceiling `json:"ceiling,omitempty"`
	// Plan is what the study and the profile asked of it.
	Plan SearchPlan `json:"plan,omitzero"`
}

// SearchPlan is the range and the rigour of a search. Start is the first load, and Highest is zero for no bound.
// Resolution is the fraction to which the bracket is narrowed; tiles have none, and are narrowed to a fifth of one.
type SearchPlan struct {
	Start         float64 `json:"start"`
	Lowest        float64 `json:"lowest"`
	Highest       float64 `json:"highest,omitempty"`
	Resolution    float64 `json:"resolution,omitempty"`
	Confirmations int     `json:"confirmations"`
}

// Curve is the search of a run's first repeat, and the maximum that it found.
type Curve struct {
	Search  Search `json:"search"`
	Maximum Load   `json:"maximum"`
	AtLeast bool   `json:"at_least,omitempty"`
	// Verdict and Reasons are the search's own.
	Verdict Verdict  `json:"verdict"`
	Reasons []string `json:"reasons,omitempty"`
}

// Ceiling is the highest load that a search has room for.
type Ceiling struct {
	Load Load `json:"load"`
	// Resource names what runs out beyond it, such as "memory", and Reason says so in sentences.
	Resource string `json:"resource"`
	Reason   string `json:"reason"`
}

func (c Ceiling) String() string {
	return fmt.Sprintf("There is room for about %v, so the search can go no higher. Beyond that: %s", c.Load, c.Reason)
}

// Setup says what was measured, on what. Results compare only where it agrees.
type Setup struct {
	// Version, Profile, Seed and Platform are absent from an import.
	Version  string  `json:"tilemark_version,omitempty"`
	Profile  Profile `json:"profile,omitempty"`
	Seed     *uint64 `json:"seed,omitempty"`
	Platform string  `json:"platform,omitempty"`
	// Relax is the factor on the limits, if the study changes them.
	Relax     float64    `json:"relax,omitempty"`
	Instances []Instance `json:"instances"`
	Hosts     []Host     `json:"hosts,omitempty"`
	Nodes     []Node     `json:"nodes,omitempty"`
	Guests    []Guest    `json:"guests,omitempty"`
	// Packages gives the version of each in the appliance, if the nodes started from that.
	Packages map[string]string `json:"packages,omitempty"`
	// Tools gives the version of each other program whose figures the result has, and ToolSettings what moves those.
	Tools        map[string]string `json:"tools,omitempty"`
	ToolSettings map[string]string `json:"tool_settings,omitempty"`
}

// Instance names a deployed workload. Tiles have one for the tile, and then one for each of its parts.
type Instance struct {
	Name     string `json:"name"`
	Workload string `json:"workload"`
	Version  int    `json:"version"`
	Stack    string `json:"stack,omitempty"`
	// Settings names those that move its results.
	Settings string `json:"settings,omitempty"`
	// Size is a tile's.
	Size string `json:"size,omitempty"`
	// Counts is what the workload's throughput is stated in for each minute, such as "orders", if it has such a custom.
	Counts string `json:"counts,omitempty"`
}

// Host describes one machine of the platform. What could not be learnt is left empty.
type Host struct {
	Name     string `json:"name"`
	CPUModel string `json:"cpu_model,omitempty"`
	CPUs     int    `json:"cpus,omitempty"`
	Memory   int64  `json:"memory_bytes,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
	// Address is what the study calls it, and Engine the hypervisor or container engine with its version.
	Address string  `json:"address,omitempty"`
	Engine  string  `json:"engine,omitempty"`
	System  *System `json:"system,omitempty"`
	// Simulated is true if there is no such machine.
	Simulated bool `json:"simulated,omitempty"`
}

// Node describes one node or driver, as it was created.
type Node struct {
	Name   string  `json:"name"`
	Role   string  `json:"role"`
	Host   string  `json:"host,omitempty"`
	CPUs   float64 `json:"cpus,omitempty"`
	Memory int64   `json:"memory_bytes,omitempty"`
	// Held says how the platform keeps the node to its share, such as "cgroup v2 quota, on CPU 3".
	Held string `json:"held,omitempty"`
	// Pinned is true if it runs on only some of its host's CPUs, and Yields if at a lower priority than the drivers.
	Pinned   bool `json:"pinned,omitempty"`
	Yields   bool `json:"yields,omitempty"`
	Emulated bool `json:"emulated,omitempty"`
	// Placement is absent unless the node had CPUs of its own.
	Placement *Placement `json:"placement,omitempty"`
	// Simulated is true if its disk's timing is a model's.
	Simulated bool `json:"simulated,omitempty"`
	// Settings are those of the platform that bear on the node's speed, as they took effect, by their keys in a study.
	Settings map[string]string `json:"settings,omitempty"`
}
