// Package browse is what the simulated users of the web applications share:
// requests made as a browser makes them, with every reply checked.
package browse

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Origin returns a target's web application.
func Origin(target workload.Target) (*web.Origin, error) {
	site, secure, err := target.Find(workload.HTTPS)
	if err != nil {
		return nil, err
	}
	secure.NextProtos = web.HTTP2.Offers()
	verifyOnce(secure)
	return &web.Origin{
		Address:   site.Address,
		Authority: string(site.Node),
		Dial:      target.Dial,
		Protocol:  web.HTTP2,
		TLS:       secure,
	}, nil
}

// Requester holds what the requests of one operation share: the client that makes them, and their deadline.
type Requester struct {
	Context  context.Context
	Deadline time.Time
	Client   *web.Client
	// Header goes with every request but those for images.
	Header []web.Field
}

// largestReply is far above any page or JSON reply of the applications.
const largestReply = 256 << 10

// Request is an exchange whose reply is kept. Get and Post also have the reply decoded.
type Request struct {
	web.Exchange
	// Content holds the reply's body.
	Content   web.Buffer
	mediaType string
	decode    func([]byte) error
}

// Fetch returns a GET.
func Fetch(target string) *Request {
	r := &Request{
		Exchange: web.Exchange{Method: http.MethodGet, Target: target},
		Content:  web.Buffer{Limit: largestReply},
	}
	r.Sink = &r.Content
	return r
}

// Submit returns a POST.
func Submit(target, mediaType string, body []byte) *Request {
	r := Fetch(target)
	r.Method, r.mediaType, r.Body = http.MethodPost, mediaType, body
	return r
}

// Get returns a GET whose reply is JSON.
func Get[Reply any](target string, into *Reply) *Request { return decoding(Fetch(target), into) }

// Post returns a POST in JSON. The message must be of a type that always encodes.
func Post[Message, Reply any](target string, message Message, into *Reply) *Request {
	body, _ := json.Marshal(message)
	return decoding(Submit(target, "application/json", body), into)
}

func decoding[Reply any](r *Request, into *Reply) *Request {
	r.decode = func(body []byte) error { return json.Unmarshal(body, into) }
	return r
}

// Send makes the requests at once, as a browser would. Each must be answered with status 200.
func (req Requester) Send(requests ...*Request) error {
	exchanges := make([]*web.Exchange, len(requests))
	for i, r := range requests {
		r.Header = req.Header
		exchanges[i] = &r.Exchange
		if r.mediaType != "" {
			r.Header = append(slices.Clip(r.Header), web.Field{Name: "content-type", Value: r.mediaType})
		}
	}
	if err := req.Client.Do(req.Context, req.Deadline, exchanges...); err != nil {
		return err
	}
	for _, r := range requests {
		if r.Status != http.StatusOK {
			return driver.Failf(record.BadStatus, "%s %s gave status %d: %.100s",
				r.Method, r.Target, r.Status, r.Content.Bytes())
		}
		if r.decode != nil {
			if err := r.decode(r.Content.Bytes()); err != nil {
				return driver.Wrong("%s %s: %v", r.Method, r.Target, err)
			}
		}
	}
	return nil
}
