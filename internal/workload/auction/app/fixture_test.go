package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/sqldb"
)

const testSeed = 7

// openApp opens an App that closes with the test. Unless the workload.Site says otherwise,
// it has a folder of its own, the quick profile, and no faults.
func openApp(tb testing.TB, c workload.Site) *App {
	tb.Helper()
	c.Seed, c.Profile = cmp.Or(c.Seed, testSeed), cmp.Or(c.Profile, record.Quick)
	if c.Dir == "" {
		c.Dir = tb.TempDir()
	}
	if c.Fault == nil {
		c.Fault = func(err error) { tb.Errorf("fault: %v", err) }
	}
	a, err := Open(c)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := a.Close(); err != nil {
			tb.Error(err)
		}
	})
	return a
}

func mustPrepare(tb testing.TB, a *App, users, step int) *App {
	tb.Helper()
	if err := a.Prepare(tb.Context(), record.Load{Users: users}, step); err != nil {
		tb.Fatal(err)
	}
	return a
}

// smallApp has two live auctions.
func smallApp(tb testing.TB) *App {
	tb.Helper()
	return mustPrepare(tb, openApp(tb, workload.Site{}), 30, 0)
}

// visitor calls the API, with a token if it has one.
type visitor struct {
	tb  testing.TB
	app *App
	wire.Session
}

func logIn(tb testing.TB, a *App, n int) visitor {
	tb.Helper()
	v := visitor{tb: tb, app: a}
	v.Session = post[wire.Session](v, "/api/login", wire.CredentialsOf(a.seed, n))
	return v
}

func (v visitor) send(ctx context.Context, method, target string, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if v.Token != "" {
		r.Header.Set("Authorization", "Bearer "+v.Token)
	}
	w := httptest.NewRecorder()
	v.app.ServeHTTP(w, r)
	return w
}

func (v visitor) fetch(target string) *httptest.ResponseRecorder {
	return v.send(v.tb.Context(), http.MethodGet, target, nil)
}

func decode[Reply any](tb testing.TB, w *httptest.ResponseRecorder) (reply Reply) {
	tb.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || w.Code != http.StatusOK {
		tb.Errorf("status %d, body %s, error %v", w.Code, w.Body, err)
	}
	return reply
}

func get[Reply any](v visitor, format string, args ...any) Reply {
	v.tb.Helper()
	return decode[Reply](v.tb, v.fetch(fmt.Sprintf(format, args...)))
}

func post[Reply, Body any](v visitor, target string, body Body) Reply {
	v.tb.Helper()
	data, err := json.Marshal(body)
	if err != nil {
		v.tb.Error(err)
	}
	return decode[Reply](v.tb, v.send(v.tb.Context(), http.MethodPost, target, data))
}

// standing returns that of auction 1, in which all the tests bid.
func (v visitor) standing() wire.Standing {
	v.tb.Helper()
	return get[wire.Standing](v, "/api/auctions/1/bid")
}

func (v visitor) await(after wire.Seq) wire.Standing {
	v.tb.Helper()
	return get[wire.Standing](v, "/api/auctions/1/bid?after=%d", after)
}

func (v visitor) offer(item wire.ItemID, amount wire.Cents) wire.Outcome {
	v.tb.Helper()
	return post[wire.Outcome](v, "/api/auctions/1/bids", wire.Offer{Item: item, Amount: amount})
}

// raise takes the lead, and returns the standing that it should have made and the write to audit.
func (v visitor) raise() (wire.Standing, record.Write) {
	v.tb.Helper()
	s := v.standing()
	s.Seq, s.State, s.Price, s.Leader = s.Seq+1, wire.Open, s.Price+100, v.Account
	outcome := v.offer(s.Item, s.Price)
	if outcome.Result != wire.Accepted || outcome.Seq != s.Seq {
		v.tb.Errorf("outcome %+v, want it accepted as standing %d", outcome, s.Seq)
	}
	return s, record.Write{Kind: wire.BidWrite, Key: int64(outcome.Bid), Owner: int64(v.Account), Value: int64(s.Price)}
}

func (v visitor) listItem() record.Write {
	v.tb.Helper()
	lot := post[wire.Lot](v, "/api/items", wire.NewItem{Title: "Lamp", Description: "It works.", Price: 12_50})
	return record.Write{Kind: wire.ItemWrite, Key: int64(lot.ID), Owner: int64(v.Account), Value: 12_50}
}

// tamper changes the database behind the site's back.
func tamper(tb testing.TB, a *App, s sqldb.Statement, args ...any) {
	tb.Helper()
	if err := a.db.Write(tb.Context(), func(tx *sqldb.Tx) error { return tx.Exec(s, args...) }); err != nil {
		tb.Fatal(err)
	}
}

func count(tb testing.TB, a *App, s sqldb.Statement, args ...any) (n int) {
	tb.Helper()
	if err := a.db.Read(tb.Context(), func(c *sqldb.Conn) error { return c.Row(s, args...).Scan(&n) }); err != nil {
		tb.Fatal(err)
	}
	return n
}

func findingsOf(tb testing.TB, a *App, writes ...record.Write) []string {
	tb.Helper()
	findings, err := a.Audit(tb.Context(), func(yield func(record.Write, error) bool) {
		for _, w := range writes {
			if !yield(w, nil) {
				return
			}
		}
	})
	if err != nil {
		tb.Fatal(err)
	}
	return findings
}

func expect[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func expectWithin[T cmp.Ordered](tb testing.TB, what string, got, low, high T) {
	tb.Helper()
	if got < low || got > high {
		tb.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}
