package serve

import (
	"net/http"
	"path"
	"strings"
)

// Handler answers a request, or returns an error having written nothing.
type Handler func(http.ResponseWriter, *http.Request) error

// Router is an http.Handler that answers every error with a Problem.
type Router struct {
	mux    *http.ServeMux
	faults *Faults
}

// NewRouter returns a router without routes.
func NewRouter(faults *Faults) *Router {
	r := &Router{mux: http.NewServeMux(), faults: faults}
	r.handle("/", func(http.ResponseWriter, *http.Request) error { return ErrNoRoute })
	return r
}

// Route adds a pattern of http.ServeMux, which takes this one method.
func (r *Router) Route(method, pattern string, h Handler) {
	r.handle(method+" "+pattern, h)
	r.handle(pattern, func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", method)
		return errWrongMethod
	})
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
