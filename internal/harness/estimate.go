package harness

import (
	"time"

	"tilemark/internal/search"
)

// usualOverhead is a guess at what a step takes beyond its load: data, arrival, drain and audit.
const usualOverhead = 6 * time.Second

// estimate returns about how long one repeat will take.
func (p *Plan) estimate() time.Duration {
	if p.Search == nil {
		return p.durationOf(p.stages(), usualOverhead)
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

func (p *Plan) durationOf(stages []stage, overhead time.Duration) (total time.Duration) {
	if p.batch() == nil {
		return p.duration(len(stages), 0, overhead)
	}
	for _, s := range stages {
		total += s.job.Takes
	}
	return total
}
