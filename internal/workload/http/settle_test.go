package http_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/workloadtest"
)

// queueing serves /slow at 20 requests a second, in order, and works off those whose clients have gone too. All else is instant.
func queueing() http.HandlerFunc {
	var mu sync.Mutex
	var free time.Time
	return func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/slow" {
			return
		}
		mu.Lock()
		if free.Before(time.Now()) {
			free = time.Now()
		}
		free = free.Add(50 * time.Millisecond)
		done := free
		mu.Unlock()
		select {
		case <-time.After(time.Until(done)):
		case <-r.Context().Done():
		}
	}
}

// afterOverload drives 100 requests a second, waits up to patience for the service to recover, and then drives 10.
func afterOverload(t *testing.T, keys string, handler http.HandlerFunc, patience time.Duration) (settled bool, next record.Step) {
	w, document := configure(t, shop("timeout: 2s\n  "+keys, "{rate: 1}", "20s"), nil)
	population, err := w.Populate(workload.Target{Dial: inMemory(t, handler)})
	if err != nil || document.Err() != nil {
		t.Fatal(err, document.Err())
	}
	defer population.Close()
	step := func(number int, load record.Load) record.Step {
		plan := record.StepPlan{Number: number, Purpose: record.Fixed, Load: load, Timing: document.Study.Timing.Timing, Rules: []record.Rules{w.Rules(load)}}
		return workloadtest.Drive(t, population, plan).Judge(nil)
	}
	if first := step(1, record.Load{Rate: 100}); first.Verdict == record.Pass {
		t.Fatal("the first step was no overload")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	settled = population.(driver.Settler).Settle(ctx)
	return settled, step(2, record.Load{Rate: 10})
}

func TestAStepWaitsForTheLastOnesBacklog(t *testing.T) {
	for name, keys := range map[string]string{
		"one operation":             "operations: [{path: /slow}]",
		"only writes":               "operations: [{path: /slow, method: POST, body: x}]",
		"a quick one with no queue": "operations: [{name: quick, path: /}, {name: slow, path: /slow, method: POST, body: x}]",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				settled, next := afterOverload(t, keys, queueing(), 2*time.Minute)
				if !settled || next.Verdict != record.Pass {
					t.Errorf("settled: %v, and then %s %q", settled, next.Verdict, next.Reasons)
				}
			})
		})
	}
}

func TestAServiceThatDoesNotRecoverInTimeIsSaidNotTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settled, next := afterOverload(t, "operations: [{path: /slow}]", queueing(), 10*time.Second)
		if settled || next.Verdict == record.Pass {
			t.Errorf("settled: %v, and then %s", settled, next.Verdict)
		}
	})
}

func TestAServiceThatNeverAnsweredHasNoBacklogToWaitFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		if settled, _ := afterOverload(t, "operations: [{path: /}]", hang, time.Second); !settled {
			t.Error("its next step would be invalid, and should fail")
		}
	})
}

func TestAnOperationThatHasBecomeSlowByNatureIsNoBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		growing := func(_ http.ResponseWriter, r *http.Request) {
			var takes time.Duration
			if at := time.Since(start); at > 10*time.Second {
				takes = 1500 * time.Millisecond
			} else if at > 5*time.Second {
				takes = time.Minute
			}
			select {
			case <-time.After(takes):
			case <-r.Context().Done():
			}
		}
		if settled, next := afterOverload(t, "operations: [{path: /}]", growing, 10*time.Second); !settled || next.Verdict != record.Pass {
			t.Errorf("settled: %v, and then %s %q", settled, next.Verdict, next.Reasons)
		}
	})
}
