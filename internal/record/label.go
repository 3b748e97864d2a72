package record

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
	OwnTile             Label = "own-tile"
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
		QuickProfile: "Short steps and a tenth of the stored data: a first look. " +
			"Publish results of the standard profile.",
		DriverSharedMachine: "The load came from the machine under test, and took some of its resources.",
		DriverBusy:          "The driver had no CPU to spare, so a higher load needs more CPU for it.",
		FewSamples: "A limit or the rule on errors allowed fewer than 10 bad samples, " +
			"so chance may have decided it. Longer steps say more.",
		NotSteady: "A job's rate was never seen to be steady in its warm-up, " +
			"so it may not be what the storage sustains.",
		NoDirectIO:    "The file system did not honour direct I/O, so the figures are partly those of memory.",
		WorkerBusy:    "A job's tool had no CPU to spare, so the storage may be faster than the figures say.",
		ChangedTiming: "The study sets its own timing in place of the profile's.",
		ChangedNodes: "The study sets the CPUs or memory of a tile's nodes, " +
			"so its score does not compare with those of standard tiles.",
		ChangedWorkload: "The study changes what the workload's users do, or its data, " +
			"so its result compares only with those of the same settings.",
		OwnTile: "The study chooses the parts of its tile, " +
			"so its score compares only with those of the same parts.",
		ChangedLimits: "The study relaxes the workloads' limits, so its result does not compare with any other.",
		Emulated: "The guests' processors were emulated. " +
			"The result shows that the platform works, and says nothing of its speed.",
		Simulated: "The platform or its disk was a simulator, so the figures are those of no real system.",
		SharedPlatform: "The study measures beside other work on purpose, " +
			"so whatever that took is part of the result.",
		OtherRun:          "Another run of tilemark was live on the platform, and runs disturb each other.",
		DataInMemory:      "A node's data lay on a file system in memory, where flushes cost nothing.",
		UnenforcedCeiling: "A node's ceiling was not enforced, so it may have used more than the study says.",
		Resumed:           "The run was interrupted, and went on later with new nodes.",
		Imported:          "The figures were read from other tools' output. How they were measured is not known.",
	}[l]
}
