package harness

import (
	"time"

	"tilemark/internal/search"
)

// usualOverhead is a guess at what a step takes beyond its load: data, arrival, drain and audit.
const usualOverhead = 6 * time.Second

// Estimate returns about how long the whole run will take.
func (p *Plan) Estimate() time.Duration {
	if p.Search == nil {
		return p.duration(len(p.levels()), 0, usualOverhead)
	}
	// Most searches also repeat a probe or two, and lose a confirmation.
	first := search.Next(*p.Search, nil)
	return p.duration(first.Probes+2, first.Confirmations+1, usualOverhead)
}

// duration returns the time that so many ordinary and confirming steps take.
func (p *Plan) duration(steps, confirmations int, overhead time.Duration) time.Duration {
	t := p.Study.Timing
	return time.Duration(steps)*(t.Total()+overhead) + time.Duration(confirmations)*(t.Lead()+t.Confirm+overhead)
}
