package workload

import (
	"slices"
	"strconv"
	"time"

	"tilemark/internal/record"
)

// MainRate returns the first headline of which more is better, or nil if there is none.
func (f Figures) MainRate() *float64 {
	for _, m := range f.Metrics {
		if m.Headline && m.Better == record.Higher {
			return new(record.Round(m.Value))
		}
	}
	return nil
}

// JoinTurns returns the figures of a job from those of its turns, which were equally long.
// A figure that some turn lacks is left out, and so is a percentile whose latencies are not known.
func JoinTurns(turns []Figures) (whole Figures) {
	var metrics []record.Metric
	for _, turn := range turns {
		metrics = append(metrics, turn.Metrics...)
		whole.Notes = append(whole.Notes, turn.Notes...)
		for _, label := range turn.Labels {
			if !slices.Contains(whole.Labels, label) {
				whole.Labels = append(whole.Labels, label)
			}
		}
	}
	for _, m := range record.Join(metrics) {
		if value, known := overTurns(m, turns); known {
			m.Value, m.Samples = value, []float64{value}
			whole.Metrics = append(whole.Metrics, m)
		}
	}
	return whole
}

// overTurns takes a metric that has a sample from each turn in which it occurred.
func overTurns(m record.Metric, turns []Figures) (value float64, known bool) {
	var merged record.Histogram
	var counts []float64
	for _, turn := range turns {
		if latencies := turn.Latencies[SourceOf(m.Of)]; len(latencies) > 0 {
			merged = merged.Merge(latencies)
			counts = append(counts, float64(latencies.Count()))
		}
	}
	switch timed := m.Unit == record.Milliseconds && len(counts) == len(m.Samples); {
	case record.IsPercentile(m.Name):
		rank, _ := strconv.ParseFloat(m.Name[1:], 64) // IsPercentile has checked it
		latency, _ := merged.At(record.Percentile(rank))
		return float64(latency) / float64(time.Millisecond), timed
	case m.Name == record.MeanLatency && timed:
		for i, sample := range m.Samples {
			value += sample * counts[i] / float64(merged.Count())
		}
		return value, true
	case m.Unit == record.Count:
		return m.Value * float64(len(m.Samples)), len(m.Samples) == len(turns)
	}
	return m.Value, len(m.Samples) == len(turns)
}

// Source is whose latencies some figures are of.
type Source struct{ Instance, Operation string }

// SourceOf returns that of a figure.
func SourceOf(of record.Subject) Source { return Source{of.Instance, of.Operation} }

// AddLatencies notes the latencies behind the percentiles of a source.
func (f *Figures) AddLatencies(of Source, latencies record.Histogram) {
	if f.Latencies == nil {
		f.Latencies = map[Source]record.Histogram{}
	}
	f.Latencies[of] = latencies
}
