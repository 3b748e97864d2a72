package power

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

const serviceRoot = "/redfish/v1/"

type link struct {
	Path string `json:"@odata.id"`
}

// bmc is a login to a Redfish service.
type bmc struct {
	*site
	// With no token, a login that is in place uses basic authentication.
	loggedIn       bool
	token, session string
	// After a refusal, logins wait ever longer, since a BMC locks an account that keeps failing.
	refusal error
	retryAt time.Time
	backoff time.Duration
}

// call takes only the path of a link, so that the credentials go to no other host.
func (b *bmc) call(ctx context.Context, method, link string, header http.Header, body []byte) (reply, error) {
	target, err := url.Parse(link)
	if err != nil {
		return reply{}, explain(err)
	}
	header.Set("Accept", "application/json")
	header.Set("OData-Version", "4.0")
	to := url.URL{
		Scheme: b.url.Scheme, Host: b.url.Host,
		Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery,
	}
	return b.send(ctx, method, to, header, body)
}

func (b *bmc) authHeader() http.Header {
	if b.token == "" {
		return b.basic()
	}
	return http.Header{"X-Auth-Token": {b.token}}
}

// get logs in again, once, if the session has been dropped. Some BMCs say that with the status 403.
func (b *bmc) get(ctx context.Context, link string) (reply, error) {
	return b.getUntil(ctx, link, func(r reply) bool { return !r.denied() })
}

// explore is get for a resource that the user may have no right to see, which is no fault of the login.
func (b *bmc) explore(ctx context.Context, link string) (reply, error) {
	return b.getUntil(ctx, link, func(r reply) bool { return r.status != http.StatusUnauthorized })
}

func (b *bmc) getUntil(ctx context.Context, link string, admitted func(reply) bool) (reply, error) {
	for {
		fresh := !b.loggedIn
		if fresh {
			if err := b.login(ctx); err != nil {
				return reply{}, err
			}
		}
		answer, err := b.call(ctx, http.MethodGet, link, b.authHeader(), nil)
		if err != nil {
			return reply{}, err
		}
		if admitted(answer) {
			b.backoff = 0
			return answer, nil
		}
		// A session that is refused may still take up one of the BMC's few places.
		_ = b.endSession(ctx)
		if fresh {
			b.refusal, b.retryAt = answer.refusal(link), time.Now().Add(b.backoff)
			b.backoff = min(2*b.backoff+time.Second, time.Minute)
			return reply{}, b.refusal
		}
	}
}

// login falls back on basic authentication if the BMC gives no session.
func (b *bmc) login(ctx context.Context) error {
	if time.Now().Before(b.retryAt) {
		return b.refusal
	}
	if b.user == "" {
		b.loggedIn = true
		return nil
	}
	answer, err := b.call(ctx, http.MethodGet, serviceRoot, http.Header{}, nil)
	if err != nil {
		return err
	}
	var root struct{ Links struct{ Sessions link } }
	_ = json.Unmarshal(answer.body, &root) // a root that is not public leaves the usual place

	// A login may take longer than a reading may, and one that was abandoned could never be closed.
	ctx, cancel := withTimeout(context.WithoutCancel(ctx), openTimeout)
	defer cancel()
	body, _ := json.Marshal(struct{ UserName, Password string }{b.user, b.password}) // strings always encode
	sessions := cmp.Or(root.Links.Sessions.Path, serviceRoot+"SessionService/Sessions")
	answer, err = b.call(ctx, http.MethodPost, sessions, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return err
	}
	b.loggedIn = true
	if answer.ok() {
		var session link
		_ = json.Unmarshal(answer.body, &session) // the header is enough
		b.token = answer.header.Get("X-Auth-Token")
		b.session = cmp.Or(answer.header.Get("Location"), session.Path)
	}
	return nil
}

func (b *bmc) endSession(ctx context.Context) error {
	session, authHeader := b.session, b.authHeader()
	b.loggedIn, b.token, b.session = false, "", ""
	if session == "" {
		return nil
	}
	answer, err := b.call(ctx, http.MethodDelete, session, authHeader, nil)
	gone := answer.status == http.StatusUnauthorized || answer.status == http.StatusNotFound
	if err != nil || answer.ok() || gone {
		return err
	}
	return answer.refusal(session)
}

func (b *bmc) logout(ctx context.Context) error {
	defer b.client.CloseIdleConnections()
	return b.endSession(ctx)
}
