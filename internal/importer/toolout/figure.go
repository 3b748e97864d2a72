package toolout

import (
	"slices"

	"tilemark/internal/record"
)

// kind is what a figure is, apart from its subject and value.
type kind struct {
	name     string
	unit     record.Unit
	better   record.Direction
	headline bool
	// zeroIsReal is false where tools write 0 for what they did not measure.
	zeroIsReal bool
}

// The kinds that several tools give.
var (
	throughput    = rate(record.Throughput, record.OpsPerSecond)
	bandwidth     = rate(record.Bandwidth, record.BytesPerSecond)
	bandwidthSent = rate("bandwidth_sent", record.BytesPerSecond).secondary()
	meanLatency   = latency(record.MeanLatency)
	p50           = latency("p50")
	p99           = latency("p99").main()
)

func rate(name string, unit record.Unit) kind {
	return kind{name: name, unit: unit, better: record.Higher, headline: true}
}

func latency(name string) kind {
	return kind{name: name, unit: record.Milliseconds, better: record.Lower}
}

// defect returns a kind of figure for which lower is better, and zero is a real value.
func defect(name string, unit record.Unit) kind {
	return kind{name: name, unit: unit, better: record.Lower, zeroIsReal: true}
}

func (k kind) main() kind {
	k.headline = true
	return k
}

func (k kind) secondary() kind {
	k.headline = false
	return k
}

type figure struct {
	kind
	operation string
	value     float64
}

// trial is one execution of one test.
type trial struct {
	// name is the Instance of its metrics.
	name string
	// Trials that differ in settings or details are different tests. Only settings are reported.
	settings, details map[string]string
	figures           []figure
}

func (t *trial) add(k kind, operation string, value float64) {
	if value != 0 || k.zeroIsReal {
		t.figures = append(t.figures, figure{k, printable(operation), value})
	}
}

// circumstances are the details that say where or for how long a test ran, and not what load it made.
// Files that differ only in these are repeats.
var circumstances = []string{
	"version", "title", "test", "group", "server", "client", "targets", "filename", "directory",
	"duration", "bytes", "runtime", "ramp_time", "time_based", "loops",
}

// loadConditions returns the settings and details that shape the load.
func (t *trial) loadConditions() map[string]string {
	conditions := map[string]string{}
	for _, facts := range []map[string]string{t.details, t.settings} {
		for key, value := range facts {
			if value != "" && !slices.Contains(circumstances, key) {
				conditions[printable(key)] = printable(value)
			}
		}
	}
	return conditions
}

func (t *trial) condition(key string) string {
	if value, ok := t.settings[key]; ok {
		return value
	}
	return t.details[key]
}
