package users

import (
	"context"
	"time"

	"tilemark/internal/driver/web"
	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/browse"
	"tilemark/internal/workload/store/wire"
)

// Web returns the transport that goes through a target's front ends.
func Web(target workload.Target) (Transport, error) {
	origin, err := browse.Origin(target)
	if err != nil {
		return nil, err
	}
	// A user has one request under way at a time, and HTTP/2 would only add to the cost at both ends.
	origin.Protocol, origin.TLS.NextProtos = web.HTTP1, web.HTTP1.Offers()
	return webTransport{origin}, nil
}

type webTransport struct{ origin *web.Origin }

func (t webTransport) newLink() link { return webLink{web.NewClient(t.origin)} }

type webLink struct{ client *web.Client }

func (l webLink) connect(ctx context.Context, deadline time.Time) error {
	return l.client.Connect(ctx, deadline)
}

func (l webLink) call(
	ctx context.Context, deadline time.Time, front wire.Front, procedure wire.Procedure, message []byte,
) (string, error) {
	request := browse.Submit(front.Path(procedure), "application/json", message)
	if err := (browse.Requester{Context: ctx, Deadline: deadline, Client: l.client}).Send(request); err != nil {
		return "", err
	}
	return string(request.Content.Bytes()), nil
}

func (l webLink) close() { l.client.Close() }
