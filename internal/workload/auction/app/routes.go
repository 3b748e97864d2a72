package app

import (
	"net/http"

	"tilemark/internal/workload/kit/serve"
)

func (a *App) newRouter() *serve.Router {
	router := serve.NewRouter(a.faults)
	route := router.Route
	const get, post = http.MethodGet, http.MethodPost

	route(get, "/{$}", serveSite)
	route(get, "/assets/{name}", serveSite)
	route(get, "/openapi.json", serveSite)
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
	route(get, "/api/search", api(a, search))

	route(get, "/api/me/items", api(a, listedItems))
	route(post, "/api/items", api(a, addItem))
	route(post, "/api/items/{id}/picture", api(a, addPicture))
	route(post, "/api/auctions", api(a, setUpAuction))

	route(post, "/api/auctions/{id}/attend", api(a, attend))
	route(get, "/api/auctions/{id}/bid", a.poll)
	route(post, "/api/auctions/{id}/bids", api(a, placeBid))
	return router
}

// api makes a handler of a function that answers a logged-in account in JSON.
func api[Reply any](a *App, answer func(request) (Reply, error)) serve.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		req, err := a.authenticate(r)
		if err != nil {
			return err
		}
		reply, err := answer(req)
		if err != nil {
			return err
		}
		return serve.WriteJSON(w, reply)
	}
}
