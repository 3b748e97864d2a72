package record

import "time"

// Account is what the controller observed of a step, beside its records.
// The step's result is drawn from its account, its records and its plan, and from nothing else.
type Account struct {
	Started time.Time `json:"started"`
	// Window is the length of the window, which is shorter than planned if it was cut.
	Window  time.Duration `json:"window_ns"`
	Aborted bool          `json:"aborted,omitempty"`
	// StartUp is the time from the power-on of nodes that all started for this step until their users could begin.
	StartUp time.Duration `json:"start_up_ns,omitempty"`
	// Unsettled is true if the target had not worked off the requests of an earlier step when this one began.
	Unsettled bool `json:"unsettled,omitempty"`
	// Audits is in the order of the plan's rules.
	Audits []Audit `json:"audits,omitempty"`
	// NodeFailures are sentences on nodes that died under the load.
	NodeFailures []string `json:"deaths,omitempty"`
	// InvalidReasons are sentences on faults of our own, such as a lost driver, which make the step invalid.
	InvalidReasons []string         `json:"doubts,omitempty"`
	Usage          []Usage          `json:"usage,omitempty"`
	Infra          []InfraOperation `json:"infra,omitempty"`
	Events         []Event          `json:"events,omitempty"`
	Moves          []Move           `json:"moves,omitempty"`
	// Figures are those of a job's tools, and any that an action adds. They become metrics of the step.
	Figures []Metric `json:"figures,omitempty"`
	// Labels are the circumstances that those tools showed.
	Labels []Label `json:"labels,omitempty"`
	// WarmupRates is a job's throughput in each round before its window.
	WarmupRates []float64 `json:"warmup_rates,omitempty"`
	// TurnRates is a job's main rate in each of its short turns, or nil for a turn that gave none.
	TurnRates []*float64 `json:"turn_rates,omitempty"`
	// ServiceOutOfTurn is the work that the user's own service did during the others' short turns, as a share of what
	// it could do in its own. It is nil if none of its processes could be seen.
	ServiceOutOfTurn *float64 `json:"service_out_of_turn,omitempty"`
	// Power is nil without meters. Idle is the metering with no load, after a repeat's last step.
	Power *Metering `json:"power,omitempty"`
	Idle  *Metering `json:"idle,omitempty"`
}

// Audit is what an application found in its data after a step.
type Audit struct {
	// Findings holds a sentence for each kind of fault.
	Findings []string `json:"findings,omitempty"`
	// Lost counts the acknowledged writes that were not found. It is nil if there was no audit.
	Lost *int64 `json:"lost,omitempty"`
	// Queued is how long acknowledged work waited in the application, at p95.
	Queued time.Duration `json:"queue_p95_ns,omitempty"`
}
