package tile_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/judge/qos"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/tile"
)

func TestSizesAndPartialTiles(t *testing.T) {
	for _, c := range []struct {
		size  tile.Size
		tiles float64
		want  string
	}{
		{tile.Tiny, 0.2, "auction 10 store 1 social 8 mail 20 standby 1"},
		{tile.Small, 0.2, "auction 100 store 6 social 80 mail 200 standby 1"},
		{tile.Small, 1.6, "auction 500 store 30 social 400 mail 1000 standby 1 auction 300 store 18 social 240 mail 600 standby 1"},
		{tile.Medium, 1, "auction 2000 store 120 social 1600 mail 4000 standby 1"},
		{tile.Large, 1, "auction 8000 store 480 social 6400 mail 16000 standby 1"},
	} {
		var got []string
		for _, part := range (&tile.Settings{Size: c.size}).Parts(record.Load{Tiles: c.tiles}) {
			got = append(got, fmt.Sprint(part.Workload, " ", part.Load.Users))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%v %s tiles are %v", c.tiles, c.size, got)
		}
	}
	var cpus node.CPUs
	var memory node.Bytes
	for _, spec := range (&tile.Settings{Size: tile.Medium}).Describe().Nodes {
		cpus, memory = cpus+spec.CPUs, memory+spec.Memory
	}
	if cpus != 20 || memory != 13*node.GiB {
		t.Errorf("a medium tile has %v and %v", cpus, memory)
	}
}

// probe makes up the records of a 10 s probe of 40 tiles under their real rules. Of each operation, a share is
// late: lateness returns it as a multiple of what the limit allows. One operation in 2,000 fails.
func probe(r *rand.Rand, lateness func(record.Part) float64) record.Step {
	const window, followers = 10 * time.Second, 20
	e := qos.Evidence{Account: record.Account{Window: window}, Plan: record.StepPlan{Purpose: record.Probe, Load: record.Load{Tiles: 40}, Timing: record.Timing{Measure: window}}}
	draw := func(mean float64) int64 {
		if mean == 0 {
			return 0
		}
		return int64(distuv.Poisson{Lambda: mean, Src: r}.Rand())
	}
	for _, part := range (&tile.Settings{Size: tile.Small}).Parts(e.Plan.Load) {
		rules := part.Settings.(workload.Workload).Rules(part.Load)
		rules.Instance, rules.Part = fmt.Sprintf("tile-%d/%s", part.Tile, part.Workload), part.Part
		var w record.Window
		for _, op := range rules.Operations {
			mean, burst := op.Expected*window.Seconds(), int64(1)
			if op.Follows != "" {
				burst = followers // one late bid is late for all of them
			}
			tally := record.Tally{Operation: op.Name, Latency: record.Histogram{{Top: time.Millisecond, Count: burst * draw(mean)}}}
			for _, limit := range op.Limits {
				if late := draw(mean * limit.Percentile.Tail() * lateness(part.Part)); late > 0 {
					tally.Latency = append(tally.Latency, record.Bucket{Top: 2 * limit.Within, Count: burst * late})
				}
			}
			if failed := draw(mean / 2000); failed > 0 && part.Fraction > 0 {
				tally.Failures = []record.Failure{{Class: record.Reset, Count: failed}}
			}
			w.Tallies.Add(tally)
		}
		e.Plan.Rules, e.Instances = append(e.Plan.Rules, rules), append(e.Instances, qos.Instance{Records: w})
	}
	e.Audits = make([]record.Audit, len(e.Instances))
	return qos.Judge(e)
}

// healthy has a quarter of the late operations that the limits allow.
func healthy(record.Part) float64 { return 0.25 }

func TestFortyHealthyTilesPass(t *testing.T) {
	passed := 0
	for seed := range uint64(100) {
		step := probe(rand.New(rand.NewPCG(seed, 1)), healthy)
		if score, ok := step.Metric(record.AppScore); step.Verdict != record.Pass {
			t.Log(step.Reasons)
		} else if passed++; !ok || score.Value < 39.5 || score.Value >= 40 { // the store's late orders cost it 2.5%
			t.Fatalf("40 quick tiles score %+v", score)
		}
	}
	if t.Logf("%d of 100 probes passed", passed); passed < 95 {
		t.Fail()
	}
}

func TestOneSlowWorkloadFailsFortyTilesAndIsNamed(t *testing.T) {
	for _, workload := range []string{"auction", "store", "social", "mail"} {
		step := probe(rand.New(rand.NewPCG(1, 1)), func(part record.Part) float64 {
			if part.Tile == 17 && part.Workload == workload {
				return 10
			}
			return 0
		})
		name := "tile-17/" + workload
		if step.Verdict != record.Fail || step.Cause.Instance != name || !strings.HasPrefix(step.Reasons[0], name) {
			t.Fatalf("%s: %s, %q", name, step.Verdict, step.Reasons)
		}
		for _, instance := range step.Instances {
			if (instance.Verdict == record.Fail) != (instance.Name == name) {
				t.Errorf("%s is slow, and %s has the verdict %s", name, instance.Name, instance.Verdict)
			}
		}
		if _, scored := step.Metric(record.AppScore); scored {
			t.Errorf("%s: a failed step has a score", name)
		}
	}
}
