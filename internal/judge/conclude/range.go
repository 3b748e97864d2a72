package conclude

import (
	"math"
	"strings"

	"gonum.org/v1/gonum/stat"

	"tilemark/internal/judge/score"
	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

// addRanges gives a search's maximum, which is its first metric, and its scores the range in which another run
// would probably land. A real failure must lie above the maximum. Searches of earlier versions asked for no range.
func addRanges(s *record.Summary, above record.Step) {
	if s.Search.Plan.Confidence == 0 {
		return
	}
	config, steps := scopeOf(*s)
	maximum := s.Metrics[0].Value
	found := search.RangeOf(config, trialsOf(*s, steps), maximum, max(config.Resolution, above.Amount()/maximum-1))
	s.Search.Variation, s.Search.Readings = found.Variation, found.Readings
	s.Metrics[0].Range = record.Between(found.Low, found.High)

	// shares holds the ends of each score's range as shares of its value. Most scores grow with the load.
	byLoad := ends{found.Low / maximum, found.High / maximum}
	shares := map[string]ends{record.AppScore: byLoad, string(record.Users): byLoad, record.Throughput: byLoad}
	at, _ := s.Step(s.Search.MaximumStep)
	infra, measured := infraShares(steps, config.Confidence)
	if measured {
		shares[record.InfraScore] = infra
	} else {
		infra = byLoad // for the full score, it is taken to move as the machine's speed did
	}
	if full, ok := at.Metric(record.Score); ok {
		app, _ := at.Metric(record.AppScore)
		operations, _ := at.Metric(record.InfraScore)
		shares[record.Score] = ends{
			score.Full(app.Value*byLoad.low, operations.Value*infra.low) / full.Value,
			score.Full(app.Value*byLoad.high, operations.Value*infra.high) / full.Value,
		}
	}
	for i, m := range s.Metrics {
		share, known := shares[strings.TrimSuffix(m.Name, record.PerKilowatt)]
		if known && isScore(m.Name, config.Axis) {
			s.Metrics[i].Range = record.Between(record.Round(m.Value*share.low), record.Round(m.Value*share.high))
		}
	}
}

type ends struct{ low, high float64 }

// infraShares returns the range of the infrastructure score, which does not grow with the load,
// from how it differed between the steps that have one. It reports false for fewer than two.
func infraShares(steps []record.Step, confidence float64) (ends, bool) {
	var logs []float64
	for _, step := range steps {
		if m, ok := step.Metric(record.InfraScore); ok && m.Value > 0 {
			logs = append(logs, math.Log(m.Value))
		}
	}
	if len(logs) < 2 {
		return ends{}, false
	}
	factor := math.Exp(search.Prediction(stat.StdDev(logs, nil), len(logs), confidence))
	return ends{1 / factor, factor}, true
}
