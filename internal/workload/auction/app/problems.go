package app

import "tilemark/internal/workload/kit/serve"

var (
	errNoAuction = serve.NotFound("there is no such auction")
	errNotLive   = serve.NotFound("there is no such live auction")
	errNoItem    = serve.NotFound("there is no such item")
)
