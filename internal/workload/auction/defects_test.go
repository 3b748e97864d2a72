package auction_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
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
)

func isPoll(r *http.Request) bool { return r.URL.Query().Has("after") }

func at(path string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, path) && !isPoll(r) }
}

// tamper lets change see, alter and delay the replies to some requests.
func tamper(which func(*http.Request) bool, change func(*http.Request, []byte) []byte) defect {
	return func(w http.ResponseWriter, r *http.Request, sound http.Handler) {
		if !which(r) {
			sound.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		sound.ServeHTTP(reply, r)
		body := change(r, reply.Body.Bytes())
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	}
}

func delay(which func(*http.Request) bool, by func() time.Duration) defect {
	return tamper(which, func(r *http.Request, body []byte) []byte {
		select {
		case <-time.After(by()):
		case <-r.Context().Done():
		}
		return body
	})
}

func always(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

// fallingBehind is a server whose queue grows by 30 ms every second.
func fallingBehind() defect {
	var since atomic.Pointer[time.Time]
	return delay(func(r *http.Request) bool { return !isPoll(r) }, func() time.Duration {
		since.CompareAndSwap(nil, new(time.Now()))
		return time.Since(*since.Load()) * 3 / 100
	})
}

// failingOneIn refuses some polls, which have no limit of their own to miss.
func failingOneIn(n int64) defect {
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
func losingOneBid(r *rig) defect {
	var lost atomic.Bool
	return tamper(at("/bids"), func(_ *http.Request, body []byte) []byte {
		var outcome wire.Outcome
		if json.Unmarshal(body, &outcome) == nil && outcome.Result == wire.Accepted && !lost.Swap(true) {
			db, err := sql.Open("sqlite", filepath.Join(r.dir, app.DatabaseFile))
			if err == nil {
				defer db.Close()
				_, err = db.Exec("DELETE FROM bids WHERE id = ?", outcome.Bid)
			}
			if err != nil {
				r.t.Error(err)
			}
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
			defect defect
			rules  []record.Rule
			reason string
		}{
			{"nothing wrong", nil, nil, ""},
			{"an operation just within its limit", delay(at("/api/me"), always(1900*time.Millisecond)), nil, ""},
			{"a slow operation", delay(at("/api/me"), always(2500*time.Millisecond)), only(record.LimitRule), "GetUserProfile took 2.5"},
			{"late bid delivery", delay(isPoll, always(2500*time.Millisecond)), only(record.LimitRule), "BidDelivery took"},
			{"bids that are never delivered", delay(isPoll, always(time.Hour)), only(record.LimitRule), "BidDelivery took 10"},
			{"errors", failingOneIn(30), only(record.ErrorsRule), "gave status 500: out of order"},
			{"one wrong bit in each full image", tamper(image, flipped), both, "has the wrong checksum"},
			{"another's history", tamper(at("/me/bids"), stranger), both, "got the history of account 9"},
			{"a lost bid", losingOneBid(r), only(record.AuditRule), "The audit failed"},
			{"a growing backlog", fallingBehind(), only(record.BacklogRule), "A backlog was building"},
			{"a wrong mix", tamper(standing, overpricing), only(record.MixRule), "The mix is wrong: PlaceBid"},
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
