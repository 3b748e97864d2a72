package users

import (
	"net/url"
	"slices"
	"strings"

	"tilemark/internal/driver"
	"tilemark/internal/driver/web"
	"tilemark/internal/record"
	"tilemark/internal/workload/http/script"
)

// location is a target within one of the script's origins.
type location struct {
	origin int
	target string
}

// location returns where the exchange goes.
func (u *user) location() location { return location{u.origin, u.exchange.Target} }

// url returns a location as its service sees it.
func (u *user) url(l location) *url.URL {
	at, err := url.ParseRequestURI(l.target)
	if err != nil {
		at = &url.URL{Path: "/"}
	}
	base := u.origins[l.origin].base
	at.Scheme, at.Host = base.Scheme, base.Host
	if l.origin == u.origin && u.exchange.Authority != "" {
		at.Host = u.exchange.Authority
	}
	return at
}

// follow sends the exchange where a link leads from a location, which must be within the script's origins.
// It returns the request's header, without its credentials if it now goes to another origin than they are for.
func (u *user) follow(from location, link string, header []web.Field) ([]web.Field, error) {
	here := u.url(from)
	there, err := here.Parse(link)
	if err != nil {
		return nil, driver.Failf(record.BadContent, "a link or redirect is no URL")
	}
	to := from.origin
	if !sameOrigin(there, here) {
		to = slices.IndexFunc(u.origins, func(o origin) bool { return sameOrigin(there, o.base) })
	}
	if to < 0 {
		return nil, driver.Failf(record.BadStatus, "a link or redirect leads out of the study's origin, to %s://%s; "+
			`to allow that, add it to "origins"`, there.Scheme, there.Host)
	}
	if to != u.origin {
		u.origin, u.exchange.Authority = to, ""
		header = slices.DeleteFunc(slices.Clone(header), func(f web.Field) bool { return u.credentials[f.Name] })
	}
	u.exchange.Target = string(script.AppendTarget(nil, there.RequestURI()))
	return header, nil
}

// credentialsOf returns the names of a script's headers that hold credentials.
func credentialsOf(s *script.Script) map[string]bool {
	names := map[string]bool{}
	for _, op := range s.Operations {
		for _, h := range op.Header {
			names[h.Name] = names[h.Name] || h.Private
		}
	}
	return names
}

func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		return strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && host(a) == host(b)
}
