package app

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"tilemark/internal/workload/sqldb"
)

// handler answers a request, or returns an error having written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (a *App) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	route := func(method, pattern string, h handler) {
		mux.Handle(method+" "+pattern, a.serve(h))
		mux.Handle(pattern, a.serve(func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", method)
			return errWrongMethod
		}))
	}
	const get, post = http.MethodGet, http.MethodPost

	route(get, "/{$}", serveSite)
	route(get, "/assets/{name}", serveSite)
	route(get, "/images/{block}/{name}", a.serveImage)

	route(post, "/api/login", a.login)
	route(post, "/api/logout", api(a, logout))
	route(get, "/api/me", api(a, profile))
	route(get, "/api/me/bids", api(a, bidHistory))
	route(get, "/api/me/attendances", api(a, attendanceHistory))
	route(get, "/api/me/purchases", api(a, purchaseHistory))

	route(get, "/api/auctions", api(a, liveAuctions))
	route(get, "/api/auctions/{id}", api(a, auctionDetail))
	route(get, "/api/auctions/{id}/items", api(a, auctionItems))
	route(get, "/api/auctions/{id}/item", api(a, itemOnSale))
	route(get, "/api/items/{id}", api(a, itemDetail))
	route(post, "/api/items", api(a, addItem))

	route(post, "/api/auctions/{id}/attend", api(a, attend))
	route(get, "/api/auctions/{id}/bid", a.poll)
	route(post, "/api/auctions/{id}/bids", api(a, placeBid))

	mux.Handle("/", a.serve(func(http.ResponseWriter, *http.Request) error { return errNoRoute }))
	return mux
}

// ServeHTTP answers the routes that package wire lists.
func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p := r.URL.Path; !strings.HasPrefix(p, "/") || path.Clean(p) != p {
		writeProblem(w, errNoRoute) // the mux would redirect
		return
	}
	a.routes.ServeHTTP(w, r)
}

// serve turns a handler's error into a reply.
func (a *App) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		p, expected := errors.AsType[*problem](err)
		switch {
		case expected:
		case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.Is(err, sqldb.ErrClosed):
			p = errUnavailable
		default:
			a.faults.report(r.Pattern, err)
			p = errInternal
		}
		writeProblem(w, p)
	}
}

// api makes a handler of a function that answers a logged-in account in JSON.
func api[Reply any](a *App, answer func(request) (Reply, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		req, err := a.authenticate(r)
		if err != nil {
			return err
		}
		reply, err := answer(req)
		if err != nil {
			return err
		}
		return writeJSON(w, reply)
	}
}
