package compare

import (
	"fmt"
	"strings"

	"tilemark/internal/record"
)

// rulesDiffer reports whether two results were judged by different rules. An import was not judged at all.
func rulesDiffer(base, candidate Side) bool {
	return !imported(base) && !imported(candidate) && base.JudgedBy() != candidate.JudgedBy()
}

// addRules says so if the sides were judged by different rules, and withdraws the rows that rest on verdicts.
func (e *evidence) addRules(base, candidate Side, rows []row) {
	if !rulesDiffer(base, candidate) {
		return
	}
	e.remarks = append(e.remarks, fmt.Sprintf("%s and %s were judged by different rules, versions %d and %d. "+
		"Measurements compare, but maxima, scores and missed limits do not: for those, run the older one again.",
		base.Name, candidate.Name, base.JudgedBy(), candidate.JudgedBy()))
	for i, r := range rows {
		if restsOnVerdicts(r.Metric) || r.Headline && searched(base.Summary) && r.Of.Load().Amount() == 0 {
			r.Low, r.High, r.RepeatsNeeded = nil, nil, 0
			r.Verdict, r.Reason = record.Inconclusive, "It rests on verdicts, and those were given by different rules."
			rows[i] = row{Row: r.Row, p: 1}
		}
	}
}

// restsOnVerdicts reports whether a metric's value, or its presence, depends on what was judged to pass.
func restsOnVerdicts(name string) bool {
	switch strings.TrimSuffix(name, record.PerKilowatt) {
	case record.Users.MaximumName(), record.Rate.MaximumName(), record.Tiles.MaximumName(), record.MaxThroughput,
		record.AppScore, record.InfraScore, record.Score, record.Elasticity, record.Recovery:
		return true
	}
	return false
}
