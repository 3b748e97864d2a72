package workload

import (
	"fmt"
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestAJobsTurnsGiveTheFiguresOfOneLongRun(t *testing.T) {
	turn := func(count int64, latency time.Duration, more ...record.Metric) (f Figures) {
		add := func(name, operation string, unit record.Unit, value float64) {
			f.Metrics = append(f.Metrics, record.NewMetric(name, record.Subject{Operation: operation}, unit, record.Lower, value))
		}
		ms := float64(latency.Milliseconds())
		add(record.Throughput, "", record.OpsPerSecond, float64(count))
		add(record.MeanLatency, "", record.Milliseconds, ms)
		add("p50", "", record.Milliseconds, ms)
		add("p99", "", record.Milliseconds, ms)
		add("retransmits", "", record.Count, 3)
		add("p99", "without a histogram", record.Milliseconds, ms)
		f.AddLatencies(Source{}, record.Histogram{{Top: latency, Count: count}})
		f.Metrics = append(f.Metrics, more...)
		return f
	}
	once := record.NewMetric("host_cpu", record.Subject{}, record.Ratio, record.Lower, 1)
	var got string
	for _, m := range JoinTurns([]Figures{turn(900, time.Millisecond, once), turn(100, 9*time.Millisecond)}).Metrics {
		got += fmt.Sprintf("%s %.4g %v; ", m.Name, m.Value, len(m.Samples))
	}
	if got != "throughput 500 1; mean_latency 1.8 1; p50 1 1; p99 9 1; retransmits 6 1; " {
		t.Error(got)
	}
}
