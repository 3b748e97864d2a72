package users

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path"
	"slices"
	"strings"

	"tilemark/internal/driver/web"
)

// jar is one user's cookies. Like a browser's, it drops the oldest when it is full.
type jar struct {
	cookies *cookiejar.Jar
	held    []heldCookie
}

// heldCookie is what tells one cookie from another.
type heldCookie struct{ name, domain, path string }

const mostCookies = 180

func newJar() *jar {
	cookies, _ := cookiejar.New(nil) // which cannot fail
	return &jar{cookies: cookies}
}

func (j *jar) set(from *url.URL, cookie *http.Cookie) {
	if !strings.HasPrefix(cookie.Path, "/") {
		cookie.Path = path.Dir("/" + strings.TrimPrefix(from.Path, "/"))
	}
	held := heldCookie{cookie.Name, cookie.Domain, cookie.Path}
	j.held = append(slices.DeleteFunc(j.held, func(h heldCookie) bool { return h == held }), held)
	changes := []*http.Cookie{cookie}
	if oldest := j.held[0]; len(j.held) > mostCookies {
		changes = append(changes, &http.Cookie{Name: oldest.name, Domain: oldest.domain, Path: oldest.path, MaxAge: -1})
		j.held = slices.Delete(j.held, 0, 1)
	}
	j.cookies.SetCookies(from, changes)
}

// addTo returns a header with the cookies for a URL added to any of its own.
func (j *jar) addTo(header []web.Field, to *url.URL) []web.Field {
	var pairs []string
	for _, cookie := range j.cookies.Cookies(to) {
		if cookie.Quoted {
			cookie.Value = `"` + cookie.Value + `"`
		}
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	if len(pairs) == 0 {
		return header
	}
	header = slices.Clone(header)
	if i := slices.IndexFunc(header, func(f web.Field) bool { return f.Name == "cookie" }); i >= 0 {
		header[i].Value += "; " + strings.Join(pairs, "; ")
		return header
	}
	return append(header, web.Field{Name: "cookie", Value: strings.Join(pairs, "; ")})
}

// keepCookies takes those that the latest reply sets.
func (u *user) keepCookies() {
	e := &u.exchange
	for _, f := range e.Reply {
		if f.Name != "set-cookie" {
			continue
		}
		if cookie, err := http.ParseSetCookie(f.Value); err == nil {
			if u.jar == nil {
				u.jar = newJar()
			}
			u.jar.set(u.url(e, e.Target), cookie)
		}
	}
}
