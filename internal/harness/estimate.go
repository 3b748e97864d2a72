package harness

import (
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/search"
)

// usualOverhead is a guess at what a step takes beyond its load: data, arrival, drain and audit.
const usualOverhead = 6 * time.Second

// estimate returns about how long one repeat will take. Of a curve, only the first repeat searches.
func (p *Plan) estimate(first bool) time.Duration {
	curve, overhead := len(p.Study.Load.Curve), usualOverhead
	if !p.hasNodes() {
		overhead = time.Second // there is no data to load or to audit
	}
	switch {
	case p.Search == nil:
		return p.durationOf(p.stages(), overhead) + p.idleTiming().Total()
	case curve > 0 && !first:
		return p.duration(0, curve, overhead) + p.idleTiming().Total()
	}
	// Most searches also repeat a probe or two, and lose a confirmation.
	start := search.Next(*p.Search, nil)
	return p.duration(start.Probes+2, start.Confirmations+1+curve, overhead) + p.idleTiming().Total()
}

// duration returns the time that so many ordinary and confirming steps take.
func (p *Plan) duration(steps, confirmations int, overhead time.Duration) time.Duration {
	return time.Duration(steps)*(p.usualLength(record.Probe)+overhead) + time.Duration(confirmations)*(p.usualLength(record.Confirm)+overhead)
}

func (p *Plan) durationOf(stages []stage, overhead time.Duration) (total time.Duration) {
	if p.Search != nil {
		return p.duration(0, len(stages), overhead)
	} else if p.batch() == nil {
		return p.duration(len(stages), 0, overhead)
	}
	for _, s := range stages {
		total += s.job.Takes
	}
	return total
}

// longestStep returns the time for which a step's load may last, and so its data grow.
func (p *Plan) longestStep() time.Duration {
	length := max(p.usualLength(record.Probe), p.usualLength(record.Confirm))
	if _, able := p.tested.(platform.Operator); able && p.Study.Load.Axis() == record.Tiles && !p.Study.Infra.Skip {
		length += p.overtime()
	}
	return length
}
