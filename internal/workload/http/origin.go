package http

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"tilemark/internal/study"
	"tilemark/internal/workload/http/script"
)

type tlsSettings struct {
	CA         study.Section `study:"ca_file"`
	Cert       study.Section `study:"cert_file"`
	Key        study.Section `study:"key_file"`
	ServerName string        `study:"server_name"`
	Insecure   bool          `study:"insecure"`
}

// mostOrigins bounds the further origins, since each user may hold a connection to each.
const mostOrigins = 8

// addOrigins gives the script the workload's own origin, the further ones, and the proxy.
func (c *compiler) addOrigins(own string) {
	c.addOrigin("", c.section.Key("url"), own)
	further := c.section.Key("origins")
	if len(c.given.Origins) > mostOrigins {
		further.Faultf("%s can have at most %d entries", further, mostOrigins)
	}
	for _, name := range further.Keys() {
		c.addOrigin(name, further.Key(name), c.given.Origins[name])
	}
	secure := slices.ContainsFunc(c.script.Origins, func(o script.Origin) bool { return o.TLS != nil })
	if at := c.section.Key("tls"); at.Exists() && !secure {
		at.Faultf("%s needs a url that starts with https://", at)
	}
	if at := c.section.Key("proxy"); at.Exists() {
		proxy, address := parseURL(at, c.given.Proxy)
		if proxy.Scheme == "https" || strings.Trim(proxy.Path, "/") != "" {
			at.Faultf("%s must look like http://proxy.example:3128", at)
		}
		c.script.Proxy = &script.Proxy{Address: address, Authorization: basicAuthorization(proxy)}
	}
}

func (c *compiler) addOrigin(name string, at study.Section, text string) {
	base, address := parseURL(at, text)
	origin := script.Origin{Address: address, Authority: base.Host}
	if base.Scheme == "https" {
		origin.TLS = c.tls(base.Hostname(), name == "")
	}
	c.script.Origins = append(c.script.Origins, origin)
	c.originNames, c.bases = append(c.originNames, name), append(c.bases, base)
}

// parseURL returns a URL with its host in ASCII, and its HOST:PORT.
func parseURL(at study.Section, text string) (*url.URL, string) {
	base, err := url.Parse(strings.TrimSpace(text))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		// The text is not quoted, since a password in it could not be found and hidden.
		at.Faultf("%s must look like http://127.0.0.1:8080 or https://shop.example/api", at)
		return new(url.URL), ""
	}
	port := cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
	host := base.Hostname()
	if ascii, err := idna.ToASCII(host); err == nil && ascii != host {
		host, base.Host = ascii, strings.Replace(base.Host, host, ascii, 1)
	}
	if n, err := strconv.Atoi(port); err != nil || n < 1 || n > 65535 {
		at.Faultf("the port of %s must be from 1 to 65535", at)
	} else if strings.Contains(host, ":") && !strings.HasPrefix(base.Host, "[") {
		at.Faultf("an IPv6 address in %s needs brackets, as in http://[::1]:8080", at)
	}
	return base, net.JoinHostPort(host, port)
}

// basicAuthorization returns the header's value for a URL's user, or "" if it has none.
func basicAuthorization(u *url.URL) string {
	if u.User == nil {
		return ""
	}
	password, _ := u.User.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
}

// tls returns the settings for a host. Only the workload's own origin gets the server's name and our certificate.
func (c *compiler) tls(host string, own bool) *script.TLS {
	section, given := c.section.Key("tls"), c.given.TLS
	t := &script.TLS{ServerName: host, Insecure: given.Insecure, CA: readPEM(given.CA)}
	if own {
		t.ServerName, t.Certificate, t.Key = cmp.Or(given.ServerName, host), readPEM(given.Cert), readPEM(given.Key)
	}
	if !given.Key.Exists() {
		t.Key = t.Certificate // one file may hold both
	} else if own && !given.Cert.Exists() {
		given.Key.Faultf(`%s needs "cert_file" beside it`, given.Key)
	}
	if _, err := t.Config(c.script.Protocol); err != nil && (t.Key != nil || t.Certificate == nil) {
		section.Faultf("%s cannot be used: %v", section, err)
	}
	return t
}

// originOf returns the index of the origin that an operation names.
func (c *compiler) originOf(at study.Section, name string) int {
	i := indexOfName(c.originNames, name)
	if i < 0 {
		at.Faultf(`there is no origin %q under "origins"%s`, name, study.Suggest(name, c.originNames[1:]))
	}
	return max(0, i)
}

// sharedHeaders returns those that an origin's operations start from. The workload's credentials go only to its own.
func (c *compiler) sharedHeaders(origin int) map[string]headerSetting {
	headers := map[string]headerSetting{}
	if credentials := basicAuthorization(c.bases[origin]); credentials != "" {
		headers["authorization"] = headerSetting{value: credentials}
	}
	for name, header := range c.common {
		if origin == 0 || name != "host" && !header.isPrivate(name) {
			headers[name] = header
		}
	}
	return headers
}
