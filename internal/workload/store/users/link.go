package users

import (
	"context"
	"time"

	"tilemark/internal/workload/store/wire"
)

// Transport is a way to reach the store's procedures.
type Transport interface{ newLink() link }

// link is one user's connection, opened when it is needed.
type link interface {
	connect(ctx context.Context, deadline time.Time) error
	// call returns a procedure's reply. A refusal is an error.
	call(
		ctx context.Context, deadline time.Time, front wire.Front, procedure wire.Procedure, message []byte,
	) (string, error)
	close()
}
