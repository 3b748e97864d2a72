package work

import (
	"slices"

	"tilemark/internal/live/progress"
	"tilemark/internal/record"
)

// pace is the live throughput: the successes in the latest record of each driver and instance.
type pace struct {
	sources map[[2]string]float64
	// failed counts all failures so far.
	failed progress.Failed
}

func (p *pace) add(second record.Second, rules record.Rules) {
	var ok int64
	for _, op := range rules.Operations {
		if op.Class.InMix() {
			ok += second.Measured.Of(op.Name).OK() + second.Unmeasured.Of(op.Name).OK()
		}
	}
	for _, tally := range slices.Concat(second.Unmeasured, second.Measured) {
		for _, f := range tally.Failures {
			p.failed = progress.Failed{Count: p.failed.Count + f.Count, Operation: tally.Operation, Example: f.Example}
		}
	}
	if p.sources == nil {
		p.sources = map[[2]string]float64{}
	}
	p.sources[[2]string{second.Driver, second.Instance}] = float64(ok)
}

// latest returns nil until so many sources have been heard.
func (p *pace) latest(sources int) *float64 {
	if len(p.sources) == 0 || len(p.sources) < sources {
		return nil
	}
	var sum float64
	for _, ok := range p.sources {
		sum += ok
	}
	return &sum
}
