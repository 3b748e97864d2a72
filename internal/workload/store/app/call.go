package app

import (
	"context"
	"encoding/json"
	"fmt"

	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
	"tilemark/internal/workload/store/wire"
)

var procedures = [...]func(request, []byte) ([]byte, error){
	wire.LogIn:          inJSON(request.logIn),
	wire.Register:       inJSON(request.register),
	wire.SearchProducts: inJSON(request.search),
	wire.ReadReviews:    inJSON(request.readReviews),
	wire.WriteReview:    inJSON(request.writeReview),
	wire.Purchase:       inJSON(request.purchase),
}

var (
	errNoProcedure = serve.NotFound("there is no such procedure")
	errNoProduct   = serve.NotFound("there is no such product")
)

// Call implements Database.
func (a *App) Call(ctx context.Context, call Call) ([]byte, error) {
	if int(call.Procedure) >= len(procedures) {
		return nil, errNoProcedure
	}
	open := a.shop.Load()
	if open == nil {
		return nil, serve.ErrUnavailable
	}
	return procedures[call.Procedure](request{ctx, a, open, call.Front}, call.Message)
}

func inJSON[Message, Reply any](procedure func(request, Message) (Reply, error)) func(request, []byte) ([]byte, error) {
	return func(r request, text []byte) ([]byte, error) {
		var message Message
		if err := json.Unmarshal(text, &message); err != nil {
			return nil, serve.BadRequest("the message is not the expected JSON: " + err.Error())
		}
		reply, err := procedure(r, message)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// request is one call under way.
type request struct {
	ctx   context.Context
	app   *App
	shop  *shop
	front wire.Front
}

func (r request) read(read func(*sqldb.Conn) error) error { return r.app.db.Read(r.ctx, read) }

// write runs a job unless Prepare has been called since the call began, as it would then spoil the next step's data.
func (r request) write(job func(*sqldb.Tx) error) error {
	return r.app.db.Write(r.ctx, func(tx *sqldb.Tx) error {
		if r.app.shop.Load() != r.shop {
			return serve.ErrUnavailable
		}
		return job(tx)
	})
}

func checkCount(name string, n, most int) error {
	if n < 1 || n > most {
		return serve.BadRequest(fmt.Sprintf("%s must be from 1 to %d", name, most))
	}
	return nil
}

// These lengths keep every reply within a frame, even if all of it must be escaped.
const longestName, longestText = 100, 1000

func checkText(name, text string, longest int) error {
	if text == "" || len(text) > longest {
		return serve.BadRequest(fmt.Sprintf("%s must have from 1 to %d bytes", name, longest))
	}
	return nil
}
