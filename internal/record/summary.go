package record

import "time"

// Format is the version of the run folder that this program writes.
const Format = 1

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
	// Design is absent from a run without variants.
	Design *Design `json:"design,omitempty"`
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
