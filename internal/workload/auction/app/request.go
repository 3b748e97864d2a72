package app

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

const (
	// largestAmount keeps money exact in any client, and far from overflow.
	largestAmount wire.Cents = 1e12
	// lastPage is beyond any list, and keeps offsets far from overflow.
	lastPage = 1 << 40
)

// request comes from a logged-in account.
type request struct {
	*http.Request
	state   *stepState
	account wire.AccountID
}

func (a *App) authenticate(r *http.Request) (request, error) {
	state := a.state.Load()
	if state == nil {
		return request{}, serve.ErrUnavailable
	}
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	id, genuine := a.tokens.Check(token)
	account := wire.AccountID(id)
	if !bearer || !genuine || !state.hasAccount(account) {
		return request{}, serve.ErrNotLoggedIn
	}
	return request{Request: r, state: state, account: account}, nil
}

func (r request) read(read func(*sqldb.Conn) error) error { return r.state.db.Read(r.Context(), read) }
func (r request) write(job func(*sqldb.Tx) error) error   { return r.state.write(r.Context(), job) }

// liveAuction returns the id in the path, which must be that of a live auction.
func (r request) liveAuction() (wire.AuctionID, error) {
	id, err := serve.PathID(r.Request)
	auction := wire.AuctionID(id)
	if err == nil && r.state.room(auction) == nil && r.state.relay != nil {
		err = r.state.catchUp(r.Context()) // it may have been set up a moment ago, through another server
	}
	if err == nil && r.state.room(auction) == nil {
		err = errNotLive
	}
	return auction, err
}

func checkText(name, text string, longest int, needed bool) error {
	switch {
	case needed && strings.TrimSpace(text) == "" || len(text) > longest:
		shortest := 0
		if needed {
			shortest = 1
		}
		return serve.BadRequest(fmt.Sprintf("%s must have from %d to %d bytes", name, shortest, longest))
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return serve.BadRequest(name + " holds a character that cannot be stored")
	}
	return nil
}

func checkAmount(name string, amount wire.Cents) error {
	if amount < 1 || amount > largestAmount {
		return serve.BadRequest(name + " must be from 1 to " + strconv.FormatInt(int64(largestAmount), 10) + " cents")
	}
	return nil
}
