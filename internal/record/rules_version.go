package record

import "cmp"

// RulesVersion numbers the rules by which steps are judged. Verdicts, and the figures
// that rest on them, compare only between results that were judged by the same rules.
type RulesVersion int

// CurrentRules is the version that this program judges by. Raise it with any
// change that could give the same records another verdict or another figure.
const CurrentRules RulesVersion = 2

// JudgedBy returns the version of the rules behind a result. The first version did not write its number.
func (s Summary) JudgedBy() RulesVersion { return cmp.Or(s.Rules, 1) }
