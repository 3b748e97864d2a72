package record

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
	// Build is a digest of the files that the study gives an application of the user's.
	Build string `json:"build,omitempty"`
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
	// Image names an image of the user's from which it was started, and ImageID is the platform's digest of that.
	Image   string `json:"image,omitempty"`
	ImageID string `json:"image_id,omitempty"`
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
