package users

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload/http/script"
)

// operation is a script's operation, with all that can be worked out once.
type operation struct {
	*script.Operation
	needs    []int
	captures []capture
	// request is complete if the operation is fixed, and otherwise lacks what holds variables.
	request web.Exchange
	fixed   bool
	// readsBody is true if a reply's body is looked at, and parsesBody if all of it is needed at once.
	readsBody, parsesBody bool
}

func prepare(s *script.Operation) (operation, error) {
	op := operation{Operation: s, needs: s.Needs(), parsesBody: len(s.Fields) > 0}
	op.fixed = !slices.ContainsFunc(s.Templates(), func(t *script.Template) bool { return !t.IsFixed() })
	op.request = web.Exchange{Method: s.Method, Authority: s.Host, Keep: []string{"set-cookie"}}
	keep := func(name string) {
		if !slices.Contains(op.request.Keep, name) {
			op.request.Keep = append(op.request.Keep, name)
		}
	}
	for _, c := range s.Captures {
		compiled, err := compile(c)
		if err != nil {
			return op, err
		}
		op.captures = append(op.captures, compiled)
		op.parsesBody = op.parsesBody || c.From.ReadsBody()
		if c.From == script.InHeader {
			keep(c.Name)
		}
	}
	op.readsBody = op.parsesBody || len(s.Contains) > 0
	if op.readsBody {
		keep(web.ContentEncoding)
	}
	if s.Redirects {
		keep("location")
	}
	if op.fixed {
		op.render(&op.request, nil)
	}
	return op, nil
}

func (op *operation) render(e *web.Exchange, value func(*script.Part) string) {
	e.Target = string(op.Target.Append(nil, value))
	e.Header = make([]web.Field, len(op.Header))
	for i, h := range op.Header {
		e.Header[i] = web.Field{Name: h.Name, Value: strings.TrimSpace(string(h.Value.Append(nil, value)))}
	}
	if len(op.Body) == 1 && op.Body.IsFixed() {
		e.Body = op.Body[0].Text // which may be large, and is not copied
	} else {
		e.Body = op.Charset.Encode(op.Body.Append(nil, value))
	}
}

const mostRedirects = 10

// perform does an operation's request and any redirects, and checks the last reply.
func (u *user) perform(ctx context.Context, deadline time.Time, op *operation) (err error) {
	e := &u.exchange
	reply := e.Reply[:0] // its memory is reused
	*e = op.request
	e.Reply, u.origin = reply, op.Origin
	var body *bodyCheck
	defer func() {
		body.release()
		e.Sink, e.Body, e.Header = nil, nil, nil // an idle user holds none of them
	}()
	e.Largest = u.script.LargestReply
	if !op.fixed {
		if err := u.fillIn(op); err != nil {
			return err
		}
	}
	for header, hops := e.Header, 0; ; hops++ {
		if op.readsBody {
			body.release()
			body = u.newBodyCheck(op)
			e.Sink = body
		}
		e.Header = header
		if u.jar != nil {
			e.Header = u.jar.addTo(header, u.site(e))
		}
		if err := u.send(ctx, deadline); err != nil {
			return err
		}
		u.keepCookies()
		if !op.Redirects || !isRedirect(e.Status) || slices.Contains(op.Statuses, e.Status) {
			if op.readsBody {
				u.replied = time.Now()
			}
			return u.check(op, body)
		}
		if hops == mostRedirects {
			return driver.Failf(record.BadStatus, "more than %d redirects", mostRedirects)
		}
		if header, err = u.redirect(header); err != nil {
			return err
		}
	}
}

// fillIn gives the exchange the parts of a request that hold variables.
func (u *user) fillIn(op *operation) (err error) {
	for _, part := range op.Target {
		if part.Escape == script.Path && part.Source == script.Captured && u.captured[part.Index].text == "" {
			return driver.Failf(record.BadContent, "%s was captured empty, which would make this a different path",
				part.Name)
		}
	}
	e := &u.exchange
	op.render(e, u.value)
	if op.Target[0].Escape == script.Link {
		e.Header, err = u.follow(u.captured[op.Target[0].Index].from, e.Target, e.Header)
	}
	return err
}

func (u *user) send(ctx context.Context, deadline time.Time) error {
	if u.trace != nil {
		return u.sendTraced(ctx, deadline)
	}
	return u.clientOf(u.origin).Do(ctx, deadline, &u.exchange)
}

func isRedirect(status int) bool {
	return status >= http.StatusMovedPermanently && status <= http.StatusSeeOther ||
		status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// redirect turns the exchange into the request that its reply asks for, and returns that request's header.
func (u *user) redirect(header []web.Field) ([]web.Field, error) {
	e := &u.exchange
	link, ok := e.Field("location")
	if !ok {
		return nil, driver.Failf(record.BadStatus, "status %d without a Location", e.Status)
	}
	if e.Method != http.MethodGet && e.Method != http.MethodHead {
		becomesGet := e.Status == http.StatusSeeOther ||
			e.Method == http.MethodPost && e.Status < http.StatusTemporaryRedirect
		if !becomesGet {
			return nil, driver.Failf(record.BadStatus,
				"status %d asks for the %s again, and it is never sent twice", e.Status, e.Method)
		}
		e.Method, e.Body = http.MethodGet, nil
		header = slices.DeleteFunc(slices.Clone(header), func(f web.Field) bool {
			return strings.HasPrefix(f.Name, "content-")
		})
	}
	return u.follow(u.location(), link, header)
}
