package users

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"tilemark/internal/driver/web"
)

// jar is one user's cookies, kept by the rules of RFC 6265, section 5. The
// standard library's jar holds servers to section 4, and so drops many real cookies.
type jar struct {
	// cookies is in the order in which they are sent: longer paths first, and then older cookies.
	cookies []cookie
	// updates counts the cookies that have been set, and size the bytes of those that are held.
	updates, size int
}

// A full jar drops what has expired, and then what was set longest ago.
const (
	mostCookies = 180
	largestJar  = 1 << 20
)

// site is where a request goes, as far as cookies tell places apart.
type site struct {
	// host is in lower case and has no port. path is escaped, as it is sent.
	host, path string
	secure     bool
}

func (u *user) site(e *web.Exchange) site {
	at := *u.origins[u.origin].base
	if e.Authority != "" {
		at.Host = e.Authority
	}
	s := site{host: strings.ToLower(at.Hostname())}
	s.path, _, _ = strings.Cut(e.Target, "?")
	s.secure = at.Scheme == "https" || isLoopback(s.host)
	return s
}

// isLoopback reports whether a host is one that curl and browsers trust with secure cookies even without TLS.
func isLoopback(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || host == "127.0.0.1" || host == "::1"
}

func (s site) isWithin(domain string) bool {
	if s.host == domain {
		return true
	}
	_, err := netip.ParseAddr(s.host)
	return err != nil && strings.HasSuffix(s.host, "."+domain)
}

func (s site) gets(c *cookie) bool {
	rest, below := strings.CutPrefix(s.path, c.path)
	return below && (rest == "" || rest[0] == '/' || strings.HasSuffix(c.path, "/")) &&
		(s.host == c.domain || !c.hostOnly && s.isWithin(c.domain)) && (s.secure || !c.secure)
}

func (j *jar) set(c cookie, now time.Time) {
	j.updates++
	c.update = j.updates
	at := slices.IndexFunc(j.cookies, func(held cookie) bool {
		return held.name == c.name && held.domain == c.domain && held.path == c.path
	})
	if at >= 0 {
		j.remove(at)
	} else {
		at = slices.IndexFunc(j.cookies, func(held cookie) bool { return len(held.path) < len(c.path) })
		if at < 0 {
			at = len(j.cookies)
		}
	}
	if c.expired(now) {
		return
	}
	j.cookies = slices.Insert(j.cookies, at, c)
	j.size += c.size
	for len(j.cookies) > mostCookies || j.size > largestJar {
		j.remove(j.evictionCandidate(now))
	}
}

func (j *jar) remove(i int) {
	j.size -= j.cookies[i].size
	j.cookies = slices.Delete(j.cookies, i, i+1)
}

func (j *jar) evictionCandidate(now time.Time) (oldest int) {
	for i := range j.cookies {
		if j.cookies[i].expired(now) {
			return i
		}
		if j.cookies[i].update < j.cookies[oldest].update {
			oldest = i
		}
	}
	return oldest
}

// addTo returns a header with the cookies for a site added to any of its own.
func (j *jar) addTo(header []web.Field, to site) []web.Field {
	var pairs strings.Builder
	now := time.Now()
	for i := range j.cookies {
		if c := &j.cookies[i]; to.gets(c) && !c.expired(now) {
			pairs.WriteString("; ")
			pairs.WriteString(c.name)
			pairs.WriteByte('=')
			pairs.WriteString(c.value)
		}
	}
	if pairs.Len() == 0 {
		return header
	}
	if i := slices.IndexFunc(header, func(f web.Field) bool { return f.Name == "cookie" }); i >= 0 {
		header = slices.Clone(header)
		header[i].Value += pairs.String()
		return header
	}
	return append(slices.Clip(header), web.Field{Name: "cookie", Value: pairs.String()[len("; "):]})
}

// valueOf returns the value of the cookie of a name that was set last. A nil jar has none.
func (j *jar) valueOf(name string) (value string, found bool) {
	if j == nil {
		return "", false
	}
	latest, now := 0, time.Now()
	for i := range j.cookies {
		if c := &j.cookies[i]; c.name == name && c.update > latest && !c.expired(now) {
			value, latest = c.value, c.update
		}
	}
	return value, latest > 0
}

// keepCookies takes those that the latest reply sets.
func (u *user) keepCookies() {
	e := &u.exchange
	for _, f := range e.Reply {
		if f.Name != "set-cookie" {
			continue
		}
		now := time.Now()
		if c, ok := parseCookie(f.Value, u.site(e), now); ok {
			if u.jar == nil {
				u.jar = new(jar)
			}
			u.jar.set(c, now)
		}
	}
}
