package app

import (
	"net/http"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/social/wire"
)

func (a *App) newRouter() *serve.Router {
	router := serve.NewRouter(a.faults)
	route := router.Route
	const get, post, town = http.MethodGet, http.MethodPost, "/towns/{id}"

	route(get, "/site.css", serveStylesheet)
	route(get, "/images/{id}/{name}", a.serveImage)

	route(get, "/{$}", a.page(func(r request) (view, error) { return r.frontPage(firstTown) }))
	route(get, town, a.page(byID(request.frontPage)))
	route(get, town+"/tags/{tag}", a.page(byID(request.searchPage)))
	route(get, wire.EventPrefix+"{id}", a.page(byID(request.eventPage)))
	route(get, wire.PersonPrefix+"{id}", a.page(byID(request.personPage)))

	route(post, wire.LoginPath, a.page(request.logIn))
	route(post, "/logout", a.page(request.logOut))
	route(get, town+wire.PersonForm.Page, a.page(byID(request.personForm)))
	route(post, town+wire.PersonForm.Action, a.page(byID(request.addPerson)))
	route(get, town+wire.EventForm.Page, a.page(byID(request.eventForm)))
	route(post, town+wire.EventForm.Action, a.page(byID(request.addEvent)))
	return router
}

// firstTown is shown to a visitor who names none.
const firstTown wire.TownID = 1

// request is a request for a page.
type request struct {
	*http.Request
	app   *App
	reply http.ResponseWriter
	// viewer is who the session's cookie names, or 0.
	viewer personID
}

// page makes a handler of a function that chooses what to show. A problem is a page too.
func (a *App) page(answer func(request) (view, error)) serve.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !a.open.Load() {
			return serve.ErrUnavailable
		}
		v, err := answer(request{Request: r, app: a, reply: w, viewer: a.viewerOf(r)})
		if err != nil {
			problem := a.faults.Problem(r.Pattern, err)
			return render(w, problem.Status, problemView{frame{Title: http.StatusText(problem.Status)}, problem.Text})
		}
		return render(w, http.StatusOK, v)
	}
}

// byID passes on the id in the path.
func byID[ID ~int64](answer func(request, ID) (view, error)) func(request) (view, error) {
	return func(r request) (view, error) {
		id, err := serve.PathID(r.Request)
		if err != nil {
			return nil, err
		}
		return answer(r, ID(id))
	}
}
