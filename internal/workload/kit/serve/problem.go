package serve

import (
	"context"
	"database/sql"
	"errors"
	"net/http"

	"tilemark/internal/workload/kit/sqldb"
)

// Problem is an error that is meant for the client. Its JSON form is the body of an error reply.
type Problem struct {
	Status int    `json:"-"`
	Text   string `json:"error"`
}

func (p *Problem) Error() string { return p.Text }

// The problems that every application has.
var (
	ErrNotLoggedIn  = &Problem{http.StatusUnauthorized, "log in first"}
	ErrWrongLogin   = &Problem{http.StatusUnauthorized, "the login or the password is wrong"}
	ErrNoRoute      = NotFound("there is nothing at this address")
	ErrBodyTooLarge = &Problem{http.StatusRequestEntityTooLarge, "the body is too large"}
	ErrUnavailable  = &Problem{http.StatusServiceUnavailable, "the site is not open"}

	errWrongMethod = &Problem{http.StatusMethodNotAllowed, "this address does not take that method"}
	errInternal    = &Problem{http.StatusInternalServerError, "the site failed; its log has the cause"}
)

// BadRequest returns a problem of status 400.
func BadRequest(text string) error { return &Problem{http.StatusBadRequest, text} }

// NotFound returns a problem of status 404.
func NotFound(text string) *Problem { return &Problem{http.StatusNotFound, text} }

// OrMissing replaces the error of a query that found no row.
func OrMissing(err error, missing *Problem) error {
	if errors.Is(err, sql.ErrNoRows) {
		return missing
	}
	return err
}

// Problem returns what a client is told of an error, and reports it if it is the application's own.
func (f *Faults) Problem(during string, err error) *Problem {
	if p, expected := errors.AsType[*Problem](err); expected {
		return p
	}
	if errors.Is(err, sqldb.ErrBadText) {
		return &Problem{http.StatusBadRequest, sqldb.ErrBadText.Error()}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, sqldb.ErrClosed) {
		return ErrUnavailable
	}
	f.Report(during, err)
	return errInternal
}
