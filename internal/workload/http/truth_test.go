package http_test

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
)

func hold(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

// everyLoad runs a test at 200 operations a second, as a rate and as users, over both protocols.
func everyLoad(t *testing.T, test func(t *testing.T, study func(keys, window string) string)) {
	for _, load := range []string{"{rate: 200}", "{users: 20}"} {
		for _, protocol := range []string{"http1", "http2"} {
			t.Run(load+protocol, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					test(t, func(keys, window string) string {
						return shop("protocol: "+protocol+"\n  cycle: 100ms\n  "+keys, load, window)
					})
				})
			})
		}
	}
}

func TestAFreezeShowsAtP99(t *testing.T) {
	everyLoad(t, func(t *testing.T, study func(string, string) string) {
		thaw := time.Now().Add(10 * time.Second)
		step := run(t, study("operations: [{limit: {p99: 1s, p50: 1ms}}]", "20s"), nil, inMemory(t, func(_ http.ResponseWriter, r *http.Request) {
			if left := time.Until(thaw); left < 2*time.Second {
				hold(r, left)
			}
		}))
		op := step.Operations[0]
		if math.Abs(float64(*op.P99)/1800-1) > 0.02 || op.OK != 4000 || op.Limits[0].Verdict != record.Pass || step.Verdict != record.Fail {
			t.Errorf("%s with a p99 of %v: %+v", step.Verdict, op.P99, op)
		}
	})
}

func TestRepliesHeldPastTheTimeoutFailAP99Limit(t *testing.T) {
	everyLoad(t, func(t *testing.T, study func(string, string) string) {
		var requests atomic.Int64
		step := run(t, study("timeout: 90ms\n  operations: [{limit: {p99: 50ms}}]", "10s"), nil, inMemory(t, func(_ http.ResponseWriter, r *http.Request) {
			if requests.Add(1)%50 == 0 {
				hold(r, time.Minute)
			}
		}))
		op := step.Operations[0]
		if op.Verdict != record.Fail || op.Failed != 40 || op.Failures[0].Class != record.TimedOut || math.Abs(float64(*op.P99)-90) > 1 {
			t.Errorf("%+v", op)
		}
	})
}

func TestCountsEqualTheServersOwn(t *testing.T) {
	everyLoad(t, func(t *testing.T, study func(string, string) string) {
		var requests atomic.Int64
		step := run(t, study("operations: [{expect: {contains: fine}}]", "9s"), nil, inMemory(t, func(w http.ResponseWriter, _ *http.Request) {
			switch requests.Add(1) % 30 {
			case 0:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 10:
				panic(http.ErrAbortHandler)
			case 20:
				_, _ = w.Write([]byte("fin"))
			default:
				_, _ = w.Write([]byte("fine"))
			}
		}))
		op := step.Operations[0]
		slices.SortFunc(op.Failures, func(a, b record.Failure) int { return strings.Compare(string(a.Class), string(b.Class)) })
		want := []record.FailureClass{record.BadContent, record.Reset, record.BadStatus}
		each := func(f record.Failure, class record.FailureClass) bool {
			return f.Class == class && f.Count == 60 && f.Example != ""
		}
		if requests.Load() != 1800 || op.OK != 1620 || !slices.EqualFunc(op.Failures, want, each) {
			t.Errorf("the server saw %d: %+v", requests.Load(), op)
		}
	})
}

func TestADrippingServerFailsOnTime(t *testing.T) {
	everyLoad(t, func(t *testing.T, study func(string, string) string) {
		began := time.Now()
		step := run(t, study("timeout: 1s", "3s"), nil, inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; hold(r, 300*time.Millisecond) {
				_, _ = w.Write([]byte("."))
				w.(http.Flusher).Flush()
			}
		}))
		if op := step.Operations[0]; step.Verdict != record.Fail || op.Failed != 600 || time.Since(began) > 5*time.Second {
			t.Errorf("%s after %v: %+v", step.Verdict, time.Since(began), op)
		}
	})
}

func TestWeightsGiveTheShares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := run(t, shop("operations: [{path: /a, weight: 3}, {path: /b}]", "{rate: 500}", "10s"), nil, inMemory(t, func(http.ResponseWriter, *http.Request) {}))
		if a := step.Operations[0]; a.Name != "GET /a" || a.IntendedShare != 0.75 || math.Abs(*a.Share-0.75) > 0.02 {
			t.Errorf("%+v has a share of %v", a, *a.Share)
		}
	})
}

// A server goes on working off requests whose clients have given up. That must not fail the next step.
func TestAnOverloadDoesNotSpoilTheNextStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		free := time.Now()
		dial := inMemory(t, func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			wait := max(0, time.Until(free)) + 10*time.Millisecond
			free = time.Now().Add(wait)
			mu.Unlock()
			hold(r, wait)
		})
		step := run(t, shop("timeout: 3s\n  operations: [{limit: {p99: 100ms}}]", "{rate: [200, 50]}", "3s"), nil, dial)
		if step.Verdict != record.Pass {
			t.Errorf("%s: %q", step.Verdict, step.Reasons)
		}
	})
}
