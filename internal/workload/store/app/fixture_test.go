package app

import (
	"cmp"
	"encoding/json"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

// fixture is an App that closes with its test.
type fixture struct {
	*App
	t *testing.T
}

// open has a folder of its own, the quick profile and seed 7, unless the site says otherwise.
func open(t *testing.T, site workload.Site, sizing Sizing) fixture {
	t.Helper()
	site.Seed, site.Profile, site.Dir = cmp.Or(site.Seed, 7), cmp.Or(site.Profile, record.Quick), cmp.Or(site.Dir, t.TempDir())
	a, err := Open(site, sizing)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { expect(t, "Close", a.Close(), nil) })
	return fixture{a, t}
}

func prepared(t *testing.T, users int) fixture {
	t.Helper()
	return open(t, workload.Site{}, Sizing{}).prepare(users)
}

func (f fixture) prepare(users int) fixture {
	f.t.Helper()
	if err := f.Prepare(f.t.Context(), record.Load{Users: users}, 1); err != nil {
		f.t.Fatal(err)
	}
	return f
}

// ask makes a call that must succeed.
func ask[Reply, Message any](f fixture, procedure wire.Procedure, message Message) (reply Reply) {
	f.t.Helper()
	text, err := json.Marshal(message)
	if err == nil {
		text, err = f.Call(f.t.Context(), Call{wire.FourInFive, procedure, text})
	}
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	expect(f.t, procedure.String(), err, nil)
	return reply
}

func (f fixture) credentials(n int) wire.Credentials {
	return wire.Catalog{Seed: f.site.Seed}.Credentials(n)
}

func (f fixture) logIn(n int) wire.Session { return ask[wire.Session](f, wire.LogIn, f.credentials(n)) }

func (f fixture) buy(s wire.Session, lines ...wire.Line) wire.Receipt {
	return ask[wire.Receipt](f, wire.Purchase, wire.Basket{Token: s.Token, Lines: lines})
}

// shopOnce registers, reviews product 5, and buys 2 of it and 1 of product 6. It returns the writes to audit.
func (f fixture) shopOnce() []record.Write {
	s := ask[wire.Session](f, wire.Register, wire.NewCustomer{
		Credentials: wire.Credentials{Login: "ann", Password: "sesame"}, Name: "Ann", Address: "1 Mill Lane", Phone: 12, Card: 34,
	})
	review := ask[wire.Review](f, wire.WriteReview, wire.NewReview{Token: s.Token, Product: 5, Stars: 4, Text: "Good."})
	receipt := f.buy(s, wire.Line{Product: 5, Units: 2}, wire.Line{Product: 6, Units: 1})
	return []record.Write{
		{Kind: wire.CustomerWrite, Key: int64(s.Customer), Owner: 12, Value: 34},
		{Kind: wire.ReviewWrite, Key: int64(review.ID), Owner: int64(s.Customer), Value: 5},
		{Kind: wire.OrderWrite, Key: int64(receipt.Order), Owner: int64(s.Customer), Value: int64(receipt.Total)},
	}
}

// tamper changes the database behind the store's back.
func (f fixture) tamper(s sqldb.Statement) {
	f.t.Helper()
	expect(f.t, string(s), f.db.Write(f.t.Context(), func(tx *sqldb.Tx) error { return tx.Exec(s) }), nil)
}

func (f fixture) number(s sqldb.Statement, args ...any) (n int) {
	f.t.Helper()
	expect(f.t, string(s), f.db.Read(f.t.Context(), func(c *sqldb.Conn) error { return c.Row(s, args...).Scan(&n) }), nil)
	return n
}

func (f fixture) findings(writes ...record.Write) []string {
	f.t.Helper()
	findings, err := f.Audit(f.t.Context(), func(yield func(record.Write, error) bool) {
		for _, w := range writes {
			if !yield(w, nil) {
				return
			}
		}
	})
	expect(f.t, "Audit", err, nil)
	return findings
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func expectWithin[T cmp.Ordered](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("loading and ordering take long under the race detector")
	}
}
