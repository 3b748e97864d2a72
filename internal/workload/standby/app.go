package standby

import (
	"context"
	"iter"
	"net/http"

	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
)

// app answers heartbeats. It stores nothing, so there is nothing to prepare or to audit.
type app struct{ *serve.Router }

func newApp(site workload.Site) app {
	router := serve.NewRouter(serve.NewFaults(site))
	router.Route(http.MethodGet, heartbeatPath, func(w http.ResponseWriter, r *http.Request) error {
		n, err := serve.Number(r, "n", 0)
		if err != nil {
			return err
		}
		return serve.WriteJSON(w, n)
	})
	return app{router}
}

func (app) Prepare(context.Context, record.Load, int) error { return nil }

func (app) Audit(context.Context, iter.Seq2[record.Write, error]) ([]string, error) { return nil, nil }

func (app) Close() error { return nil }
