package record

import "fmt"

// Search is where a search stands. The maximum itself is a metric, named by the axis.
type Search struct {
	Axis Axis `json:"axis"`
	// Resolution is the profile's or, if that is wider, the final gap above the maximum, as a fraction of it.
	Resolution float64 `json:"resolution,omitempty"`
	// Variation is how far the machine's highest speed in the search was above its lowest, as a fraction.
	Variation *float64 `json:"variation,omitempty"`
	// Readings counts the steps that ran near enough to the capacity to show that speed.
	Readings int `json:"readings,omitempty"`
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
	// Confidence is that of the maximum's range. It is zero in the runs of earlier versions, which have no ranges.
	Confidence float64 `json:"confidence,omitempty"`
}

// Curve is the search of a run's first repeat, and the maximum that it found.
type Curve struct {
	Search  Search `json:"search"`
	Maximum Load   `json:"maximum"`
	Range
	AtLeast bool `json:"at_least,omitempty"`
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
