package report

import (
	"fmt"
	"math"

	"tilemark/internal/record"
)

// of makes the run one of the given instances, with no nodes yet but a driver.
func (s *synthetic) of(name string, instances ...record.Instance) {
	s.summary.Name, s.summary.Labels = name, nil
	s.summary.Setup.Instances, s.summary.Setup.Nodes = instances, []record.Node{{Name: "driver-1", Role: "driver", Host: "rack-7"}}
}

var storeInstance = record.Instance{Name: "store", Workload: "store", Version: 1, Stack: "embedded", Counts: "orders"}

func (s *synthetic) ofTiles() {
	instances := []record.Instance{{Name: "tile", Workload: "tile", Version: 1, Size: "small"}}
	for _, w := range modelTile {
		instances = append(instances, record.Instance{Name: w.name, Workload: w.name, Version: 1, Stack: "embedded"})
	}
	instances[2] = storeInstance
	s.of("tiles", instances...)
	s.summary.Notes = []string{"There is no full score: the local platform cannot migrate or clone nodes."}
}

// tiles runs a step on a platform that is full at the given capacity. Every third tile, from the second, is slower.
func (s *synthetic) tiles(purpose record.Purpose, tiles, capacity float64, window int) *record.Step {
	var instances []modelInstance
	slowdown := 1 / (1 - min(tiles/capacity, 0.94))
	for tile := 1; float64(tile-1) < tiles; tile++ {
		for _, w := range modelTile {
			m := modelInstance{w, fmt.Sprintf("tile-%d/%s", tile, w.name), fmt.Sprintf("%s-%d", w.name, tile), tile, 1, slowdown}
			if w.users > 0 {
				m.size = min(1, math.Round(5*(tiles-float64(tile-1)))/5)
			}
			if tile%3 != 2 {
				m.slowdown *= 0.7
			}
			instances = append(instances, m)
		}
	}
	step := s.deploy(record.StepPlan{Purpose: purpose, Load: record.Load{Tiles: tiles}}, window, instances)
	if step.Verdict == record.Pass {
		step.Metrics = append(step.Metrics, record.NewMetric(record.AppScore, step.Subject(), "tiles", record.Higher, tiles*(1-slowdown/2000)))
	}
	return step
}

func (s *synthetic) foundTiles(maximumStep, aboveStep int) {
	step, _ := s.summary.Step(maximumStep)
	s.summary.Search = &record.Search{Axis: record.Tiles, Resolution: 0.0833, MaximumStep: maximumStep, AboveStep: aboveStep}
	s.summary.Metrics = append([]record.Metric{record.NewMetric("max_tiles", record.Subject{}, "tiles", record.Higher, step.Tiles)}, step.Metrics...)
}

// scaleUp runs the store at each size, where it does less for each CPU or instance, and ever more slowly.
func (s *synthetic) scaleUp(scales ...record.Scale) {
	var smallest float64
	for _, scale := range scales {
		size, count := float64(scale.Size()), max(scale.Instances, 1)
		var instances []modelInstance
		for i := 1; i <= count; i++ {
			name := fmt.Sprintf("store-%d", i)
			m := modelInstance{modelStore, name, name, 0, size / float64(count), 1.5*size + float64(i)}
			m.perSecond *= math.Pow(size, -0.12)
			instances = append(instances, m)
		}
		step := s.deploy(record.StepPlan{Purpose: record.Fixed, Load: record.Load{Users: 30 * scale.Size()}, Scale: scale}, 20, instances)
		each := step.Metrics[0].Value / size
		if smallest == 0 {
			smallest = each
		}
		if step.Verdict == record.Pass {
			step.Metrics = append(step.Metrics, record.NewMetric(record.ScalingEfficiency, step.Subject(), record.Ratio, record.Higher, each/smallest))
		}
	}
}

// deploymentScenarios are the runs of tiles, sizes and bursts that have golden text reports.
var deploymentScenarios = map[string]func(*synthetic){
	"tiles": func(s *synthetic) {
		s.ofTiles()
		for _, tiles := range []float64{1, 2, 4, 3, 2.4, 2.6} {
			s.tiles(record.Probe, tiles, 2.7, 10)
		}
		s.tiles(record.Confirm, 2.4, 2.7, 60)
		s.foundTiles(7, 6)
	},
	"tile-levels": func(s *synthetic) {
		s.ofTiles()
		s.tiles(record.Fixed, 0.4, 2.7, 10)
		s.tiles(record.Fixed, 1, 2.7, 10)
	},
	"many-tiles": func(s *synthetic) {
		s.ofTiles()
		s.tiles(record.Probe, 45, 47, 6)
		s.tiles(record.Confirm, 41.2, 47, 6)
		s.foundTiles(2, 1)
	},
	"lone-store": func(s *synthetic) {
		s.of("store", storeInstance)
		s.deploy(record.StepPlan{Purpose: record.Fixed, Load: record.Load{Users: 30}}, 600, []modelInstance{{modelStore, "store", "store-1", 0, 1, 1}})
	},
	"scale-cpus": func(s *synthetic) {
		s.of("scale-up", storeInstance)
		s.scaleUp(record.Scale{CPUs: 1}, record.Scale{CPUs: 2}, record.Scale{CPUs: 4}, record.Scale{CPUs: 8}, record.Scale{CPUs: 16})
		s.summary.Verdict = record.Fail
	},
	"scale-instances": func(s *synthetic) {
		s.of("scale-up", storeInstance)
		s.scaleUp(record.Scale{Instances: 1}, record.Scale{Instances: 2}, record.Scale{Instances: 3})
	},
}
