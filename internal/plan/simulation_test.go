package plan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/judge/compare"
	"tilemark/internal/judge/conclude"
	"tilemark/internal/plan"
	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
)

const tick = 5 * time.Millisecond

// machine is one CPU whose speed drifts, and on which a neighbour comes and goes. Two variants share it.
type machine struct {
	random *rand.Rand
	// restless is the most that the neighbour takes.
	restless float64
	// The second variant does extra more work for each operation, and does it some time after it has replied.
	extra float64
	after time.Duration
	// cold is how long the second variant runs at half its speed after the first has had the CPU.
	cold time.Duration

	drift, taken float64
}

// speed returns the operations that the machine can do in the next tick.
func (m *machine) speed() float64 {
	m.drift += 0.001*m.random.NormFloat64() - m.drift/20000
	if m.random.Float64() < 1.0/300 {
		m.taken = m.restless * m.random.Float64()
	}
	if m.random.Float64() < 1.0/4000 {
		return 0
	}
	return 1000 * math.Exp(m.drift) * (1 - m.taken) * (1 + 0.05*m.random.NormFloat64())
}

// measure runs both variants' users back to back, and returns their steps.
func (m *machine) measure(round plan.Round, timing record.Timing) (steps [2]record.Step) {
	var turns [2]*record.Interleaving
	length := 2 * timing.Total()
	if short := round.Repeats[0].Short; short != nil && short[0] != nil {
		for place := range turns {
			turns[place] = &record.Interleaving{Place: place, Of: 2, Turn: short[0].Turn, Seed: m.random.Uint64()}
			turns[place].Seed = turns[0].Seed
		}
		length = time.Duration(turns[0].TurnsIn(timing.Total())) * turns[0].Cycle()
	}
	// Each deployment is a little different.
	luck := [2]float64{1 + 0.002*m.random.NormFloat64(), 1 + 0.002*m.random.NormFloat64()}
	putOff := make([]float64, (length+m.after)/tick+2)
	var done, ticks [2]float64
	halves := [2]map[int]*record.HalfTurn{{}, {}}
	var lastOfFirst time.Duration
	for now := time.Duration(0); now < length; now += tick {
		place, at, measured := int(now/timing.Total()), now%timing.Total(), true
		if turns[0] != nil {
			place = map[bool]int{false: 1}[turns[0].Owns(int(now/turns[0].Slot()))]
			load, _ := turns[place].LoadAtWall(now)
			at, measured = turns[place].StepAtLoad(load)
		}
		operations := max(0, m.speed()-putOff[now/tick]) * luck[place]
		switch {
		case round.Repeats[place].Variant == "a":
			lastOfFirst = now
		case now-lastOfFirst < m.cold:
			operations /= 2
		case m.after == 0:
			operations /= 1 + m.extra
		default:
			putOff[(now+m.after)/tick] += m.extra * operations
		}
		if !measured || at < timing.Lead() || at >= timing.Total() {
			continue
		}
		done[place] += operations
		ticks[place]++
		if turns[place] != nil {
			n := int(2 * at / turns[place].Turn)
			if halves[place][n] == nil {
				halves[place][n] = &record.HalfTurn{Half: n}
			}
			halves[place][n].Count += int64(operations)
			halves[place][n].Latency += tick
		}
	}
	for place, turn := range round.Repeats {
		s := record.Step{Purpose: record.Fixed, RepeatID: turn.RepeatID, Load: record.Load{Users: 8}, Verdict: record.Pass}
		s.Seconds = timing.Measure.Seconds()
		throughput := record.NewMetric(record.Throughput, s.Subject(), record.OpsPerSecond, record.Higher, done[place]/ticks[place])
		throughput.Headline = true
		s.Metrics = []record.Metric{throughput}
		if turns[place] != nil {
			var all []record.HalfTurn
			for _, half := range halves[place] {
				all = append(all, *half)
			}
			s.Turns = &record.Turns{Seconds: turns[place].Turn.Seconds(), Effects: carryover.OfUsers(turns[place], all)}
		}
		steps[place] = s
	}
	return steps
}

// study runs the rounds that the planner asks for.
func (m machine) study(e *plan.Experiment) record.Summary {
	timing := record.Timing{Warmup: 3 * time.Second, Measure: 8 * time.Second}
	s := record.Summary{Design: e.Design(), Variants: []record.Variant{{Name: "a"}, {Name: "b"}}}
	for number := 1; ; number++ {
		round, wanted := e.Round(e.Arms, number, s)
		if !wanted {
			break
		}
		for _, step := range m.measure(round, timing) {
			step.Number = len(s.Steps) + 1
			s.Steps = append(s.Steps, step)
			s.Repeats = append(s.Repeats, record.Repeat{RepeatID: step.RepeatID, Complete: true, Verdict: record.Pass, Metrics: step.Metrics})
		}
		if sequential := s.Design.Sequential; sequential != nil {
			sequential.Seconds += 30
			conclude.Rounds(&s, float64(e.Margin))
		}
	}
	if sequential := s.Design.Sequential; sequential != nil {
		sequential.BudgetSpent = !compare.Settled(s)
	}
	s.Complete = true
	conclude.Rounds(&s, float64(e.Margin))
	return s
}

// outcomes is what became of many studies, as shares of them.
type outcomes struct {
	verdicts                   map[record.Finding]float64
	covered, lengthened, width float64
	rounds                     float64
}

func (o outcomes) String() string {
	return fmt.Sprintf("same %.3f, worse %.3f, better %.3f, covered %.3f, lengthened %.3f, ±%.2f%% after %.1f rounds",
		o.verdicts[record.Same], o.verdicts[record.Worse], o.verdicts[record.Better], o.covered, o.lengthened, 100*o.width, o.rounds)
}

func simulate(t *testing.T, m machine, keys string, studies int) outcomes {
	t.Helper()
	e, err := compile(&fake.Platform{}, "workload: store\nload: {users: 8}\nvariants: [{name: a}, {name: b}]\n"+
		"timing: {ramp: 1s, warmup: 2s, measure: 8s}\n"+keys)
	if err != nil {
		t.Fatal(err)
	}
	m.random = rand.New(rand.NewPCG(3, 4))
	o, share := outcomes{verdicts: map[record.Finding]float64{}}, 1/float64(studies)
	for range studies {
		s := m.study(e)
		row := s.Comparisons[0]
		o.verdicts[row.Verdict] += share
		o.rounds += share * float64(len(s.Repeats)) / 2
		if row.Low == nil { // the budget has left it too few rounds
			continue
		}
		o.width += share * (*row.High - *row.Low) / 2
		if truth := 1/(1+m.extra) - 1; *row.Low <= truth && truth <= *row.High {
			o.covered += share
		}
		if s.Steps[len(s.Steps)-1].Turns.Length() != 250*time.Millisecond {
			o.lengthened += share
		}
	}
	t.Logf("%q: %v", keys, o)
	return o
}

// The margin is so narrow that "same" hides no false alarm. judge/compare has the same test with many more studies.
func TestEqualVariantsInShortTurnsAreSeldomCalledDifferent(t *testing.T) {
	for _, keys := range []string{"repeat: 6", "repeat: auto\nbudget: 5min"} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			o := simulate(t, machine{restless: 0.4}, keys+"\nmargin: 0.1%", 150)
			if o.verdicts[record.Better]+o.verdicts[record.Worse] > 0.07 || o.lengthened > 0.03 {
				t.Error(o)
			}
		})
	}
}

func TestShortTurnsFindASmallLossThatWholeOnesMiss(t *testing.T) {
	t.Parallel()
	m, keys := machine{restless: 0.4, extra: 0.02}, "margin: 1%\nrepeat: 12"
	short, whole := simulate(t, m, keys, 40), simulate(t, m, keys+"\ninterleave: off", 40)
	if short.verdicts[record.Worse] < 0.9 || short.covered < 0.85 || whole.verdicts[record.Worse] > 0.2 {
		t.Errorf("in short turns %v; in whole ones %v", short, whole)
	}
}

func TestWorkThatIsPutOffIsNeverCalledBetterOrTheSame(t *testing.T) {
	const ms = time.Millisecond
	for _, after := range []time.Duration{50 * ms, 200 * ms, 330 * ms, 500 * ms, 1000 * ms, 2000 * ms} {
		t.Run(after.String(), func(t *testing.T) {
			t.Parallel()
			for _, restless := range []float64{0, 0.4} {
				for _, keys := range []string{"repeat: 6", "repeat: auto\nbudget: 6min"} {
					o := simulate(t, machine{restless: restless, extra: 0.1, after: after}, keys, 20)
					if o.verdicts[record.Better]+o.verdicts[record.Same] > 0 {
						t.Errorf("beside a neighbour that takes up to %v: %v", restless, o)
					}
				}
			}
		})
	}
}

func TestAColdCacheIsNotCalledSlowness(t *testing.T) {
	t.Parallel()
	if o := simulate(t, machine{restless: 0.4, cold: 150 * time.Millisecond}, "margin: 1%", 100); o.verdicts[record.Worse] > 0.06 {
		t.Error(o)
	}
}
