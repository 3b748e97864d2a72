package auction_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/app"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/workloadtest"
)

func isPoll(r *http.Request) bool { return r.URL.Query().Has("after") }

func at(path string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, path) && !isPoll(r) }
}

func always(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

// fallingBehind is a server whose queue grows by 30 ms every second.
func fallingBehind() workloadtest.Defect {
	var since atomic.Pointer[time.Time]
	return workloadtest.Delay(func(r *http.Request) bool { return !isPoll(r) }, func() time.Duration {
		since.CompareAndSwap(nil, new(time.Now()))
		return time.Since(*since.Load()) * 3 / 100
	})
}

// failingOneIn refuses some polls, which have no limit of their own to miss.
func failingOneIn(n int64) workloadtest.Defect {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, sound http.Handler) {
		if isPoll(r) && count.Add(1)%n == 0 {
			http.Error(w, "out of order", http.StatusInternalServerError)
			return
		}
		sound.ServeHTTP(w, r)
	}
}

// losingOneBid deletes the first bid that it has acknowledged.
func losingOneBid(t *testing.T, r *rig) workloadtest.Defect {
	var lost atomic.Bool
	return workloadtest.Tamper(at("/bids"), func(_ *http.Request, body []byte) []byte {
		var outcome wire.Outcome
		if json.Unmarshal(body, &outcome) == nil && outcome.Result == wire.Accepted && !lost.Swap(true) {
			workloadtest.Plant(t, filepath.Join(r.Dir, app.DatabaseFile), "DELETE FROM bids WHERE id = ?", outcome.Bid)
		}
		return body
	})
}

// overpricing puts most auctions beyond anyone's means, so too few users bid.
func overpricing(_ *http.Request, body []byte) []byte {
	var standing wire.Standing
	if json.Unmarshal(body, &standing) != nil || standing.Auction%4 == 0 {
		return body
	}
	standing.Price += wire.Ceiling
	body, _ = json.Marshal(standing)
	return body
}

func TestEveryRuleCatchesABrokenApplication(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		image := func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/images/") }
		flipped := func(_ *http.Request, body []byte) []byte {
			if len(body) > 500_000 {
				body[len(body)/2] ^= 1
			}
			return body
		}
		stranger := func(_ *http.Request, body []byte) []byte {
			return bytes.ReplaceAll(body, []byte(`"account":`), []byte(`"account":9`))
		}
		standing := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/bid") }
		only := func(rule record.Rule) []record.Rule { return []record.Rule{rule} }
		both := []record.Rule{record.ErrorsRule, record.LimitRule}
		for _, c := range []struct {
			name   string
			defect workloadtest.Defect
			rules  []record.Rule
			reason string
		}{
			{"nothing wrong", nil, nil, ""},
			{"an operation just within its limit", workloadtest.Delay(at("/api/me"), always(1900*time.Millisecond)), nil, ""},
			{"a slow operation", workloadtest.Delay(at("/api/me"), always(2500*time.Millisecond)), only(record.LimitRule), "GetUserProfile took 2.5"},
			{"late bid delivery", workloadtest.Delay(isPoll, always(2500*time.Millisecond)), only(record.LimitRule), "BidDelivery took"},
			{"bids that are never delivered", workloadtest.Delay(isPoll, always(time.Hour)), only(record.LimitRule), "BidDelivery took 10"},
			{"errors", failingOneIn(30), only(record.ErrorsRule), "gave status 500: out of order"},
			{"one wrong bit in each full image", workloadtest.Tamper(image, flipped), both, "has the wrong checksum"},
			{"another's history", workloadtest.Tamper(at("/me/bids"), stranger), both, "got the history of account 9"},
			{"a lost bid", losingOneBid(t, r), only(record.AuditRule), "The audit failed"},
			{"a growing backlog", fallingBehind(), only(record.BacklogRule), "A backlog was building"},
			{"a wrong mix", workloadtest.Tamper(standing, overpricing), only(record.MixRule), "The mix is wrong: PlaceBid"},
			{"nothing wrong again", nil, nil, ""},
		} {
			step := r.step(300, 20*time.Second, c.defect)
			if c.rules == nil {
				if step.Verdict != record.Pass {
					t.Errorf("%s: %s %q", c.name, step.Verdict, step.Reasons)
				}
			} else if step.Verdict != record.Fail || !slices.Equal(step.Cause.Rules, c.rules) || !strings.Contains(step.Reasons[0], c.reason) {
				t.Errorf("%s: %s by %+v: %q; want %v and %q", c.name, step.Verdict, step.Cause, step.Reasons, c.rules, c.reason)
			}
		}
	})
}
