package app

import (
	"encoding/json"
	"net/http"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/store/wire"
)

// frontEnds is the web tier.
type frontEnds struct {
	Database
	*serve.Router
}

// FrontEnds puts the three front ends before a database, each under a path of its own.
func FrontEnds(site workload.Site, database Database) serve.Application {
	web := frontEnds{database, serve.NewRouter(serve.NewFaults(site))}
	for front := wire.Steady; front <= wire.ThreeInFive; front++ {
		for procedure := range wire.Procedure(len(procedures)) {
			web.Route(http.MethodPost, front.Path(procedure), web.handler(front, procedure))
		}
	}
	return web
}

func (f frontEnds) handler(front wire.Front, procedure wire.Procedure) serve.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		message, err := serve.ReadJSON[json.RawMessage](r)
		if err != nil {
			return err
		}
		reply, err := f.Call(r.Context(), Call{front, procedure, message})
		if err == nil {
			serve.JSON.Write(w, http.StatusOK, reply)
		}
		return err
	}
}
