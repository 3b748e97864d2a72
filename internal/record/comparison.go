package record

// Finding is what a comparison says of one metric.
type Finding string

// The findings.
const (
	Better       Finding = "better"
	Worse        Finding = "worse"
	Same         Finding = "same"
	Inconclusive Finding = "inconclusive"
)

// Row compares one metric of a candidate with the baseline's.
type Row struct {
	Metric   string    `json:"metric"`
	Of       Subject   `json:"of"`
	Unit     Unit      `json:"unit"`
	Better   Direction `json:"better"`
	Headline bool      `json:"headline"`
	// Watched marks a figure that is no headline, but stops the gate if it is plainly worse.
	Watched bool `json:"watched,omitempty"`
	// Baseline and Candidate are the means of so many repeats. They are geometric in a row
	// with a Change, and arithmetic in any other.
	Baseline         float64 `json:"baseline"`
	Candidate        float64 `json:"candidate"`
	BaselineRepeats  int     `json:"baseline_repeats"`
	CandidateRepeats int     `json:"candidate_repeats"`
	// Change is that of the geometric mean, and Low and High its 95% interval, as fractions of the baseline.
	Change  *float64 `json:"change,omitempty"`
	Low     *float64 `json:"low,omitempty"`
	High    *float64 `json:"high,omitempty"`
	Verdict Finding  `json:"verdict"`
	// Reason is a sentence on why the row is inconclusive, or on what else its reader should know.
	Reason string `json:"reason,omitempty"`
	// RepeatsNeeded would probably settle an inconclusive row.
	RepeatsNeeded int `json:"repeats_needed,omitempty"`
	// Regression marks a row that fails the gate.
	Regression bool `json:"regression,omitempty"`
	// Unsettled marks a row that does not fail the gate, but keeps it from passing.
	Unsettled bool `json:"unsettled,omitempty"`
}

// Gate is what a comparison means for a pipeline. Its verdict is invalid if the comparison cannot tell.
type Gate struct {
	Verdict Verdict  `json:"verdict"`
	Margin  float64  `json:"margin"`
	Reasons []string `json:"reasons"`
}

// Difference is one way in which a candidate's environment was not the baseline's.
type Difference struct {
	Variant   string `json:"variant,omitempty"`
	What      string `json:"what"`
	Baseline  string `json:"baseline"`
	Candidate string `json:"candidate"`
	// Varied is true if the study asks for it. Any other difference in a study is a warning.
	Varied bool `json:"varied,omitempty"`
}

// Comparison is the result of "tilemark compare".
type Comparison struct {
	Format      int          `json:"format"`
	Baseline    string       `json:"baseline"`
	Candidate   string       `json:"candidate"`
	Gate        Gate         `json:"gate"`
	Rows        []Row        `json:"rows"`
	Differences []Difference `json:"differences"`
}

// Sensitivity is how fine a difference in one metric a machine can show, learnt from equal variants.
type Sensitivity struct {
	Metric string  `json:"metric"`
	Of     Subject `json:"of"`
	// Noise is the standard deviation between repeats, as a fraction.
	Noise float64 `json:"noise"`
	// Resolves is the smallest change that so many Repeats a side would find 19 times in 20.
	Repeats  int     `json:"repeats"`
	Resolves float64 `json:"resolves"`
	Needs    []Need  `json:"needs"`
}

// Need is the repeats a side that it takes to resolve a change. They are absent if no sensible number would.
type Need struct {
	Change  float64 `json:"change"`
	Repeats int     `json:"repeats,omitempty"`
}
