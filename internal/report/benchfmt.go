package report

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/perf/benchfmt"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
	"tilemark/internal/runfolder"
)

func writeBenchfmt(w io.Writer, run runfolder.Run) error {
	return newBenchmarks(w).write(run.Summary, "")
}

func compareBenchfmt(w io.Writer, pair Pair) error {
	b := newBenchmarks(w)
	return cmp.Or(b.write(pair.Base, pair.Baseline), b.write(pair.Other, pair.Candidate))
}

// benchmarks writes each sample as a line of Go's benchmark format.
// The variant and the run are keys that benchstat can make columns of.
type benchmarks struct {
	writer *benchfmt.Writer
	// directions holds the units whose direction has been stated.
	directions map[string]record.Direction
}

func newBenchmarks(w io.Writer) benchmarks {
	return benchmarks{benchfmt.NewWriter(w), map[string]record.Direction{}}
}

func (b benchmarks) write(s record.Summary, run string) error {
	var label record.Label
	if simulated(s) {
		label = record.Simulated
	}
	for _, m := range s.Metrics {
		unit, scale := benchWord(cmp.Or(string(m.Unit), "value"), ""), 1.0
		if m.Unit == record.Milliseconds {
			unit, scale = "sec", 1000
		}
		if stated, known := b.directions[unit]; known && stated != m.Better {
			unit = benchWord(m.Name, "/=") + "-" + unit // a unit can have only one direction
		}
		if _, known := b.directions[unit]; !known && (m.Better == record.Higher || m.Better == record.Lower) {
			b.directions[unit] = m.Better
			direction := &benchfmt.UnitMetadata{
				UnitMetadataKey: benchfmt.UnitMetadataKey{Unit: unit, Key: "better"},
				OrigUnit:        unit,
				Value:           string(m.Better),
			}
			if err := b.writer.Write(direction); err != nil {
				return err
			}
		}
		line := &benchfmt.Result{Name: benchfmt.Name(benchName(m)), Iters: 1}
		for _, config := range [][2]string{{"run", run}, {"variant", m.Of.Variant}, {"label", string(label)}} {
			if value := phrase.Line(config[1]); value != "" {
				line.Config = append(line.Config, benchfmt.Config{Key: config[0], Value: []byte(value), File: true})
			}
		}
		samples := m.Samples
		if len(samples) == 0 {
			samples = []float64{m.Value}
		}
		for _, sample := range samples {
			line.Values = []benchfmt.Value{{Value: sample / scale, Unit: unit}}
			if err := b.writer.Write(line); err != nil {
				return err
			}
		}
	}
	return nil
}

// benchName reads like "P99/users=100/operation=home".
func benchName(m record.Metric) string {
	letters := []rune(cmp.Or(benchWord(m.Name, "/="), "metric"))
	letters[0] = unicode.ToUpper(letters[0])
	name, of := string(letters), m.Of
	add := func(key, value string) {
		if value != "" && value != "0" {
			name += "/" + benchWord(key, "/=") + "=" + benchWord(value, "/-")
		}
	}
	add(string(of.Load().Axis()), exact(of.Load().Amount()))
	add("cpus", exact(float64(of.CPUs)))
	add("instances", exact(float64(of.Instances)))
	add("job", of.Job)
	add("block_size", exact(float64(of.BlockSize)))
	add("workers", exact(float64(of.Workers)))
	add("outstanding", exact(float64(of.Outstanding)))
	add("tenancy", of.Tenancy)
	add("instance", of.Instance)
	add("operation", of.Operation)
	add("after", of.After)
	add("covers", string(of.Covers))
	other := of.Other()
	for _, key := range slices.Sorted(maps.Keys(other)) {
		add(key, other[key])
	}
	return name
}

// benchWord replaces spaces, and the special characters, with underscores. Which are special depends on where the word
// stands: for example, a final "-4" would be read as a number of CPUs.
func benchWord(text, special string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(special, r) {
			return '_'
		}
		return r
	}, phrase.Line(text))
}
