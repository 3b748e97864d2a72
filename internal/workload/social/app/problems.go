package app

import (
	"net/http"

	"tilemark/internal/workload/kit/serve"
)

var (
	errNoTown   = serve.NotFound("there is no such town")
	errNoTag    = serve.NotFound("there is no such tag")
	errNoEvent  = serve.NotFound("there is no such event")
	errNoPerson = serve.NotFound("there is no such person")

	errLoginTaken = &serve.Problem{Status: http.StatusConflict, Text: "someone else has that login"}
	errBadForm    = serve.BadRequest("the body is not the expected form")
	errNoPhoto    = serve.BadRequest("a photo is needed")
)
