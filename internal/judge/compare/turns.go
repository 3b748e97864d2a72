package compare

import (
	"fmt"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/record"
)

// inTurns adds what is known of the short turns in which a variant's figure was measured.
func (s standard) inTurns(findings []carryover.Finding, of record.Subject, variant string) standard {
	of.Variant, of.Instance, of.Operation, of.After = "", "", "", ""
	// A figure of a whole sweep rests on all its points.
	ofSweep := of.Job != "" && of.Workers == 0
	for _, f := range findings {
		if f.Superseded || f.Of != of && (!ofSweep || f.Of.Job != of.Job) {
			continue
		}
		s.doubt = max(s.doubt, f.Doubt[variant])
		if s.design != nil && s.design.Sequential != nil && !s.design.Sequential.BudgetSpent {
			s.doubt = max(s.doubt, f.Hint[variant])
		}
		if f.Cause != "" {
			s.spoilt = fmt.Sprintf("In turns of %v, %s. Give interleave a longer time, or turn it off.",
				f.Turn, f.Reason)
		}
	}
	return s
}
