package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"tilemark/internal/record"
)

// storeOldRun writes a run as the first release did, whose gate looked only at the throughput.
// The variant "change" takes so many milliseconds, where "main" takes 50.
func (d *desk) storeOldRun(dir string, latency record.Millis) {
	s := record.Summary{
		Format: 1, Name: "old", Complete: true, Verdict: record.Pass, Setup: record.Setup{Version: "1.0"},
		Gate: &record.Gate{Verdict: record.Pass, Margin: 0.05}, Gated: true,
	}
	for i, variant := range []string{"main", "change"} {
		s.Variants = append(s.Variants, record.Variant{Name: variant, Setup: s.Setup})
		s.Metrics = append(s.Metrics, record.Metric{
			Name: record.Throughput, Of: record.Subject{Variant: variant, Users: 20}, Unit: record.OpsPerSecond,
			Better: record.Higher, Headline: true, Value: 20, Samples: []float64{20, 20, 20},
		})
		for repeat := 1; repeat <= 3; repeat++ {
			p50 := []record.Millis{50, latency}[i]
			s.Steps = append(s.Steps, record.Step{
				Purpose: record.Fixed, RepeatID: record.RepeatID{Variant: variant, Repeat: repeat}, Load: record.Load{Users: 20},
				Verdict: record.Pass, Operations: []record.Operation{{Name: "home", Due: 40, OK: 40, P50: &p50}},
			})
		}
	}
	text, err := json.Marshal(s)
	if err == nil {
		err = os.Mkdir(filepath.Join(d.dir, dir), 0o755)
	}
	if err != nil {
		d.t.Fatal(err)
	}
	d.write(filepath.Join(dir, "summary.json"), string(text))
}

func TestAnOldRunIsGatedOnItsOperations(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.storeOldRun("quick", 50)
	d.storeOldRun("slow", 500)
	d.start("compare", "quick", "quick").end(0, "no regression")
	d.start("compare", "quick", "slow").end(1, "900% higher p50 latency")
	d.start("report", "quick").end(0, "PASS old")
	d.start("report", "slow").end(0, "FAIL old", "has compared the variants again")
}
