package record

// System discloses a host or a guest. What could not be learnt is absent.
type System struct {
	// Facts are its hardware, firmware, kernel and settings, by name.
	Facts map[string]string `json:"facts,omitempty"`
	// Mitigations gives its kernel's word on each side channel.
	Mitigations map[string]string `json:"mitigations,omitempty"`
}

// PowerFact starts the name of each fact that is a power setting.
const PowerFact = "power: "

// Guest discloses the kernel of a role's nodes, where they have their own.
type Guest struct {
	Role string `json:"role"`
	System
}
