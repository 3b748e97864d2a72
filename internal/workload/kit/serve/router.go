package serve

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// Handler answers a request, or returns an error having written nothing.
type Handler func(http.ResponseWriter, *http.Request) error

// Router is an http.Handler that answers every error with a Problem.
type Router struct {
	mux    *http.ServeMux
	faults *Faults
	// allowed holds each pattern's methods.
	allowed map[string][]string
}

// NewRouter returns a router without routes.
func NewRouter(faults *Faults) *Router {
	r := &Router{mux: http.NewServeMux(), faults: faults, allowed: map[string][]string{}}
	r.handle("/", func(http.ResponseWriter, *http.Request) error { return ErrNoRoute })
	return r
}

// Route adds a pattern of http.ServeMux, for one method.
func (r *Router) Route(method, pattern string, h Handler) {
	r.handle(method+" "+pattern, h)
	r.allowed[pattern] = append(r.allowed[pattern], method)
	if len(r.allowed[pattern]) > 1 {
		return
	}
	r.handle(pattern, func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", strings.Join(r.allowed[pattern], ", "))
		return errWrongMethod
	})
}

// Routes lists the routes, in the form "GET /api/items/{id}".
func (r *Router) Routes() (routes []string) {
	for pattern, methods := range r.allowed {
		for _, method := range methods {
			routes = append(routes, method+" "+pattern)
		}
	}
	return slices.Sorted(slices.Values(routes))
}

func (r *Router) handle(pattern string, h Handler) {
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
		if err := h(w, request); err != nil {
			writeProblem(w, r.faults.Problem(pattern, err))
		}
	})
}

func (r *Router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if p := request.URL.Path; !strings.HasPrefix(p, "/") || path.Clean(p) != p {
		writeProblem(w, ErrNoRoute) // the mux would redirect
		return
	}
	r.mux.ServeHTTP(w, request)
}
