package app

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/sqldb"
)

const (
	largestBody = 16 << 10
	// largestAmount keeps money exact in any client, and far from overflow.
	largestAmount wire.Cents = 1e12
	// lastPage is beyond any list, and keeps offsets far from overflow.
	lastPage = 1 << 40
)

// request comes from a logged-in account.
type request struct {
	*http.Request
	floor   *floor
	account wire.AccountID
}

func (a *App) authenticate(r *http.Request) (request, error) {
	f := a.floor.Load()
	if f == nil {
		return request{}, errUnavailable
	}
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	account, genuine := a.tokens.check(token)
	if !bearer || !genuine || !f.hasAccount(account) {
		return request{}, errNotLoggedIn
	}
	return request{Request: r, floor: f, account: account}, nil
}

func (r request) read(read func(*sqldb.Conn) error) error { return r.floor.db.Read(r.Context(), read) }
func (r request) write(job func(*sqldb.Tx) error) error   { return r.floor.write(r.Context(), job) }

// id returns the id in the path.
func (r request) id() (int64, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil || id < 1 {
		return 0, badRequest("the id must be a positive whole number")
	}
	return id, nil
}

// liveAuction returns the id in the path, which must be that of a live auction.
func (r request) liveAuction() (wire.AuctionID, error) {
	id, err := r.id()
	if err == nil && !r.floor.isLive(wire.AuctionID(id)) {
		err = errNotLive
	}
	return wire.AuctionID(id), err
}

// number returns a parameter of the query, which cannot be negative.
func (r request) number(name string, absent int64) (int64, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return 0, badRequest("the query is not well formed")
	}
	if !query.Has(name) {
		return absent, nil
	}
	n, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil || n < 0 {
		return 0, badRequest(name + " must be a whole number, 0 or more")
	}
	return n, nil
}

// readBody decodes a request's JSON.
func readBody[Body wire.Credentials | wire.Offer | wire.NewItem](r *http.Request) (body Body, err error) {
	data, err := io.ReadAll(io.LimitReader(r.Body, largestBody+1))
	if err != nil {
		return body, badRequest("the body could not be read")
	}
	if len(data) > largestBody {
		return body, errBodyTooLarge
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return body, badRequest("the body is not the expected JSON: " + err.Error())
	}
	return body, nil
}

func checkAmount(name string, amount wire.Cents) error {
	if amount < 1 || amount > largestAmount {
		return badRequest(name + " must be from 1 to " + strconv.FormatInt(int64(largestAmount), 10) + " cents")
	}
	return nil
}
