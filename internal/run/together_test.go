package run_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
)

const twoVariants = "variants=[{name: a}, {name: b}]"

// turnsOf lists the length of each step's turns, with a mark on those that are superseded.
func turnsOf(s record.Summary) string {
	var all []string
	for _, step := range s.Steps {
		all = append(all, step.Turns.Length().String()+map[bool]string{false: "!"}[step.Stands()])
	}
	return strings.Join(all, " ")
}

func expectNote(t *testing.T, s record.Summary, want string) {
	t.Helper()
	if !slices.ContainsFunc(s.Notes, func(note string) bool { return strings.Contains(note, want) }) {
		t.Errorf("no note says %q: %q", want, s.Notes)
	}
}

func TestWhenVariantsTakeShortTurns(t *testing.T) {
	for name, c := range map[string]struct {
		platform    *fake.Platform
		sets        []string
		turns, note string
	}{
		"by default":            {turns: "250ms 250ms"},
		"of some length":        {sets: []string{"interleave=2s"}, turns: "2s 2s"},
		"off":                   {sets: []string{"interleave=off"}, turns: "0s 0s", note: "since interleave is off"},
		"of too great a length": {sets: []string{"interleave=5s"}, turns: "0s 0s", note: "no window is long enough"},
		"without room":          {platform: &fake.Platform{Room: 1}, turns: "0s 0s", note: "there is no room for 2 at once"},
		"without room that a check shows": {
			platform: &fake.Platform{Addresses: 1}, turns: "0s 0s", note: "b could not be deployed beside the others (",
		},
		"with a setting of all hosts": {
			platform: &fake.Platform{Exclusive: "the power policy"}, turns: "0s 0s", note: "a needs the power policy to itself",
		},
		"with other timings": {
			sets: []string{"variants=[{name: a}, {name: b, set: {timing.measure: 9s}}]"}, turns: "0s 0s", note: "another timing",
		},
		"with a cold start": {
			platform: &fake.Platform{ColdFor: 100 * time.Millisecond}, turns: "250ms! 250ms! 1s 1s",
			note: "At 10 users, in turns of 250ms, the start of each turn made a look 35% slower. Later rounds took longer",
		},
		"with a long cold start": {
			platform: &fake.Platform{ColdFor: time.Minute}, sets: []string{"timing.measure=12s"},
			turns: "250ms! 250ms! 1s! 1s! 0s 0s", note: "in turns of 1s",
		},
	} {
		inSimulatedTime(t, name, func(t *testing.T) {
			if c.platform == nil {
				c.platform = &fake.Platform{}
			}
			sets := append([]string{"load={users: 10}", "repeat=1", brief, twoVariants}, c.sets...)
			s := newBench(t, c.platform, "store", sets...).passing()
			if got := turnsOf(s); got != c.turns {
				t.Errorf("the turns were %s", got)
			}
			if c.note != "" {
				expectNote(t, s, c.note)
			}
			if row := s.Comparisons[0]; row.BaselineRepeats != 1 || row.CandidateRepeats != 1 {
				t.Errorf("not just one round counts: %+v", row)
			}
		})
	}
}

func TestTurnsOfAGivenLengthThatChangeTheFiguresSettleNothing(t *testing.T) {
	inSimulatedTime(t, "cold", func(t *testing.T) {
		cold := &fake.Platform{ColdFor: time.Second}
		s := newBench(t, cold, "store", "load={users: 10}", "repeat=3", "interleave=250ms", brief, twoVariants).passing()
		for _, row := range s.Comparisons {
			if row.Headline && (row.Verdict != record.Inconclusive || !strings.Contains(row.Reason, "In turns of 250ms")) {
				t.Errorf("%+v", row)
			}
		}
		if s.Gate.Verdict != record.Invalid || len(s.Repeats) != 6 {
			t.Errorf("after %d repeats the gate is %+v", len(s.Repeats), s.Gate)
		}
	})
}

func TestJobsTakeTurnsOneAtATimeAndUntimedOnesRunWhole(t *testing.T) {
	inSimulatedTime(t, "micro", func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "micro", "workload.tests=[cpu, disk]", "repeat=1", brief, twoVariants)
		s := b.passing()
		if got := turnsOf(s); got != "0s 0s 1s 1s 1s 1s 1s 1s" {
			t.Errorf("the turns were %s", got)
		}
		var last time.Duration
		works := 0
		for _, call := range b.platform.Log() {
			if strings.HasSuffix(call.Text, ": work") {
				if works++; works > 1 && call.At-last < time.Second {
					t.Fatalf("a job began at %v, beside that of %v", call.At, last)
				}
				last = call.At
			}
		}
		// Each variant has one untimed job, and three with a warm-up and five turns.
		if throughput, _ := metricOf(s.Steps[2], record.Throughput); works != 2*(1+3*6) || throughput.Value != 1000 {
			t.Errorf("the tools ran %d times, and gave %v", works, throughput.Value)
		}
	})
}

func TestARoundThatWasInterruptedGoesOnWithWhatEachVariantLacks(t *testing.T) {
	for nth, want := range map[int64]string{3: "250ms 250ms 250ms 250ms", 4: "250ms 250ms 250ms 0s"} {
		inSimulatedTime(t, fmt.Sprint("audit ", nth), func(t *testing.T) {
			b := newBench(t, &fake.Platform{}, "store", "load={users: [10, 20]}", "repeat=1", brief, twoVariants)
			ctx, cancel := context.WithCancel(t.Context())
			var audits atomic.Int64
			b.platform.Before = func(call string) error {
				if strings.Contains(call, "audit") && audits.Add(1) == nth {
					cancel()
					return errors.New("interrupted")
				}
				return nil
			}
			if _, err := b.run(ctx); err == nil {
				t.Fatal("it was not interrupted")
			}
			b.expectNothingLeft()
			s, err := b.resume(t.Context())
			if got := turnsOf(s); err != nil || s.Verdict != record.Pass || got != want {
				t.Errorf("%s with the turns %s: %v", s.Verdict, got, err)
			}
			b.expectToVerify()
		})
	}
}

func TestRepeatAutoEndsWhenAllIsSettledOrItsBudgetIsSpent(t *testing.T) {
	inSimulatedTime(t, "settled", func(t *testing.T) {
		s := newBench(t, &fake.Platform{}, "store", "load={users: 10}", "repeat=auto", twoVariants).passing()
		if len(s.Repeats) != 6 || s.Design.Sequential.BudgetSpent || s.Gate.Verdict != record.Pass || s.Steps[0].Seconds != 8 {
			t.Errorf("%d repeats of %v s gave %+v", len(s.Repeats), s.Steps[0].Seconds, s.Gate)
		}
	})
	inSimulatedTime(t, "rounds lost to short turns", func(t *testing.T) {
		b := newBench(t, &fake.Platform{ColdFor: time.Second}, "store", "load={users: 10}", "repeat=auto", "budget=1s", twoVariants)
		if s := b.passing(); len(s.Repeats) != 6 || !s.Design.Sequential.BudgetSpent {
			t.Errorf("%d repeats gave %+v", len(s.Repeats), s.Design.Sequential)
		}
	})
	inSimulatedTime(t, "never settled", func(t *testing.T) {
		cold := &fake.Platform{ColdFor: time.Second}
		b := newBench(t, cold, "store", "load={users: 10}", "repeat=auto", "budget=4min", "interleave=250ms", twoVariants)
		began := time.Now()
		s := b.passing()
		if took := time.Since(began); took > 4*time.Minute || took < 3*time.Minute || !s.Design.Sequential.BudgetSpent {
			t.Errorf("it took %v, with %+v", took, s.Design.Sequential)
		}
	})
}

func TestAStepThatLostDataStandsWhateverItsTurnsDid(t *testing.T) {
	inSimulatedTime(t, "lossy", func(t *testing.T) {
		p := &fake.Platform{ColdFor: 100 * time.Millisecond, Lossy: true}
		b := newBench(t, p, "store", "load={users: 10}", "repeat=1", brief, twoVariants)
		s, err := b.run(t.Context())
		if got := turnsOf(s); err != nil || s.Verdict != record.Fail || got != "250ms 250ms! 1s 1s" {
			t.Errorf("%s with the turns %s: %v", s.Verdict, got, err)
		}
		b.expectToVerify()
	})
}

func TestOnlyAWantOfRoomIsForgivenOnceAStepHasRun(t *testing.T) {
	inSimulatedTime(t, "a crash", func(t *testing.T) {
		b := newBench(t, &fake.Platform{}, "store", "load={users: 10}", "repeat=2", brief, twoVariants)
		var loads atomic.Int64
		b.platform.Before = func(call string) error {
			if strings.Contains(call, "prepare") && loads.Add(1) == 4 {
				return errInjected
			}
			return nil
		}
		if _, err := b.run(t.Context()); err == nil || !strings.Contains(err.Error(), errInjected.Error()) {
			t.Errorf("it ended with %v", err)
		}
	})
	inSimulatedTime(t, "a second size", func(t *testing.T) {
		sets := []string{"scale={instances: [1, 2]}", "repeat=2", brief, twoVariants}
		s := newBench(t, &fake.Platform{Addresses: 3}, "scale-up", sets...).passing()
		if got := turnsOf(s); got != "250ms 250ms 0s 0s 0s 0s 0s 0s" {
			t.Errorf("the turns were %s", got)
		}
		expectNote(t, s, "After some short turns, the variants took whole turns")
	})
}

// Each of these interrupts a run at some audits, with turns that prove too short.
func TestInterruptsDoNotConfuseWhichTurnsCount(t *testing.T) {
	for name, c := range map[string]struct {
		sets   []string
		audits []int64
		want   record.Verdict
	}{
		"twice":          {[]string{"load={users: [10, 20]}"}, []int64{2, 4}, record.Pass},
		"a given length": {[]string{"load={users: 10}", "interleave=250ms"}, []int64{6}, record.Invalid},
	} {
		inSimulatedTime(t, name, func(t *testing.T) {
			cold := &fake.Platform{ColdFor: 100 * time.Millisecond}
			b := newBench(t, cold, "store", append(c.sets, "repeat=3", brief, twoVariants)...)
			var audits atomic.Int64
			var s record.Summary
			for run := b.run; !s.Complete; run = b.resume {
				ctx, cancel := context.WithCancel(t.Context())
				cold.Before = func(call string) error {
					if strings.Contains(call, "audit") && slices.Contains(c.audits, audits.Add(1)) {
						cancel()
						return errInjected
					}
					return nil
				}
				s, _ = run(ctx)
				cancel()
			}
			if s.Gate.Verdict != c.want || s.Comparisons[0].BaselineRepeats < 3 {
				t.Errorf("after the turns %s the gate is %+v", turnsOf(s), s.Gate)
			}
			b.expectToVerify()
		})
	}
}

func TestYourOwnServiceRecoversBeforeTheNextVariantsWholeWindow(t *testing.T) {
	inSimulatedTime(t, "http", func(t *testing.T) {
		sets := []string{"workload={kind: http, url: 'http://192.0.2.1/'}", "load={rate: 50}", "repeat=1", "interleave=5s"}
		b := newBench(t, &fake.Platform{}, "http", append(sets, brief, twoVariants)...)
		b.passing()
		var order []string
		for _, call := range b.platform.Log() {
			if _, what, _ := strings.Cut(call.Text, ": "); what == "start" || what == "settle" {
				order = append(order, what)
			}
		}
		if got := strings.Join(order, " "); !strings.HasPrefix(got, "start settle start") {
			t.Error(got)
		}
	})
}
