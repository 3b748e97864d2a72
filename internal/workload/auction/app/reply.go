package app

import (
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"tilemark/internal/workload/auction/wire"
)

// problem is an error that is meant for the client.
type problem struct {
	status int
	text   string
}

func (p *problem) Error() string { return p.text }

var (
	errNotLoggedIn  = &problem{http.StatusUnauthorized, "log in first"}
	errWrongLogin   = &problem{http.StatusUnauthorized, "the login or the password is wrong"}
	errNoRoute      = &problem{http.StatusNotFound, "there is nothing at this address"}
	errNoAuction    = &problem{http.StatusNotFound, "there is no such auction"}
	errNotLive      = &problem{http.StatusNotFound, "there is no such live auction"}
	errNoItem       = &problem{http.StatusNotFound, "there is no such item"}
	errWrongMethod  = &problem{http.StatusMethodNotAllowed, "this address does not take that method"}
	errBodyTooLarge = &problem{http.StatusRequestEntityTooLarge, "the body is too large"}
	errInternal     = &problem{http.StatusInternalServerError, "the site failed; its log has the cause"}
	errUnavailable  = &problem{http.StatusServiceUnavailable, "the auctions are not open"}
)

func badRequest(text string) error { return &problem{http.StatusBadRequest, text} }

// orMissing replaces the error of a query that found no row.
func orMissing(err error, missing *problem) error {
	if errors.Is(err, sql.ErrNoRows) {
		return missing
	}
	return err
}

// content is the fixed headers of a kind of reply. All replies of the kind share the slices.
type content struct{ mediaType, caching []string }

var jsonContent = content{[]string{"application/json"}, []string{"no-store"}}

func (c content) writeHeader(w http.ResponseWriter, status int, length int64) {
	h := w.Header()
	h["Content-Type"] = c.mediaType
	h["Cache-Control"] = c.caching
	h["Content-Length"] = []string{strconv.FormatInt(length, 10)}
	w.WriteHeader(status)
}

func (c content) write(w http.ResponseWriter, status int, body []byte) {
	c.writeHeader(w, status, int64(len(body)))
	_, _ = w.Write(body) // a client that has left is no fault of the site
}

func writeJSON[Reply any](w http.ResponseWriter, reply Reply) error {
	body, err := json.Marshal(reply)
	if err == nil {
		jsonContent.write(w, http.StatusOK, body)
	}
	return err
}

func writeProblem(w http.ResponseWriter, p *problem) {
	if p.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := json.Marshal(wire.Problem{Error: p.text}) // a string always encodes
	jsonContent.write(w, p.status, body)
}
